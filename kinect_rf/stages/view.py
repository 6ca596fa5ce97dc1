"""A depth image with its pinhole intrinsics, and downsampling to the resolution of training."""

from typing import NamedTuple

import numpy as np

from kinect_rf.jit import compile_kernel

type Intrinsics = tuple[float, float, float, float]

MIN_FOCAL_PX = 245  # much finer pixels add nothing to the features


class DepthView(NamedTuple):
    depth_mm: np.ndarray
    """C-ordered uint16. Read-only, as numba would compile each kernel again for writable arrays."""
    intrinsics: Intrinsics
    step: int = 1
    """Input pixels per pixel of this view."""

    @classmethod
    def from_image(cls, depth_mm: np.ndarray, intrinsics: Intrinsics, step: int = 1) -> "DepthView":
        """Wrap a C-ordered uint16 image without copying it."""
        read_only = depth_mm.view()
        read_only.setflags(write=False)
        return cls(read_only, intrinsics, step)

    def downsample(self) -> "DepthView":
        """Return every n-th pixel, so that the image stays in the cache while probes sample it."""
        step = get_downsampling_step(self.intrinsics)
        if step == 1:
            return self
        fx, fy, cx, cy = self.intrinsics
        intrinsics = fx / step, fy / step, cx / step, cy / step
        return DepthView.from_image(downsample_depth(self.depth_mm, step), intrinsics, step)


def get_downsampling_step(intrinsics: Intrinsics) -> int:
    """Return the largest step in pixels that keeps a focal length of MIN_FOCAL_PX."""
    return max(int(min(intrinsics[0], intrinsics[1]) / MIN_FOCAL_PX), 1)


@compile_kernel()
def downsample_depth(depth_mm: np.ndarray, step: int) -> np.ndarray:
    """Return `depth_mm[::step, ::step]` as a contiguous array."""
    height, width = depth_mm.shape
    output = np.empty((-(-height // step), -(-width // step)), np.uint16)
    for row in range(len(output)):
        source, target = depth_mm[row * step], output[row]
        if step == 2:  # a constant stride vectorizes
            for column in range(len(target)):
                target[column] = source[np.uint64(2 * column)]
        else:
            for column in range(len(target)):
                target[column] = source[np.uint64(step * column)]
    return output
