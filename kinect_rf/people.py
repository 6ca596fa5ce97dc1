"""Detection results: parts, people and label images."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from kinect_rf.geometry import Bounds, Box, Plane, Point, Quaternion, Ray
from kinect_rf.skeleton import NO_SKELETON, Skeleton

PART_NAMES = ("head", "left_hand", "right_hand")


@dataclass(frozen=True)
class Part:
    """A head or a hand."""

    box: Box
    """(x0, y0, x1, y1) in pixels; `image[y0:y1, x0:x1]` contains the part."""
    xyz: Point
    """The centre of the skull or of the palm, in metres, in the optical frame. A mask model,
    which has no 3D, gives None."""
    score: float
    """From 0 to 1."""
    bounds: Bounds | None = None
    """(x0, y0, z0, x1, y1, z1) in metres: the bounding box of the whole part, visible or not."""
    spread: Point | None = None
    """The standard deviation of the error in each coordinate of `xyz`, in metres."""
    orientation: Quaternion | None = None
    """Of a head: (x, y, z, w), with the x axis out of the face and the z axis up."""

    def get_cuboid(self) -> tuple[Point, Point]:
        """Return the centre and the size of `bounds`, in metres."""
        x0, y0, z0, x1, y1, z1 = self.bounds or self.xyz * 2
        return ((x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2), (x1 - x0, y1 - y0, z1 - z0)


class TrackState(NamedTuple):
    """The filtered state of a pelvis, in the frame of `camera_pose`, or else the optical frame."""

    position: Point
    """In metres."""
    velocity: Point
    """In metres per second."""
    position_variance: float
    """Of each coordinate, in square metres."""
    velocity_variance: float


@dataclass(frozen=True)
class Person:
    """Left and right are the person's own. A part that is not visible is None."""

    head: Part | None
    left_hand: Part | None = None
    right_hand: Part | None = None
    id: int | None = None
    """Set by `Pipeline` and `Tracker`."""
    box: Box | None = None
    """(x0, y0, x1, y1) in pixels, around the visible body."""
    score: float = 1.0
    """The probability that this is a person."""
    joints: Skeleton = NO_SKELETON
    velocity: Point | None = None
    """Of the pelvis, in metres per second along the optical axes. Set by `Pipeline`, as are the
    fields below."""
    state: TrackState | None = None
    posture: str | None = None
    """"standing", "sitting", "crouching" or "lying"."""
    gestures: Mapping[str, float] = field(default_factory=dict, hash=False)
    """The score of each gesture in progress."""
    pointing: Ray | None = None

    def map_parts(self, transform: Callable[[Part], Part]) -> "Person":
        """Return the same person with `transform` applied to each visible part."""
        return replace(self, **{name: transform(part) for name, part in self.parts()})  # type: ignore[arg-type]

    def parts(self) -> Iterator[tuple[str, Part]]:
        """Yield the name and value of each visible part."""
        for name in PART_NAMES:
            if (part := getattr(self, name)) is not None:
                yield name, part


class LabelImages(Protocol):
    """Per-pixel uint8 images of the input's size. Each may be computed on first access."""

    @property
    def labels(self) -> np.ndarray: ...

    @property
    def instances(self) -> np.ndarray: ...

    @property
    def body_parts(self) -> np.ndarray: ...


class StoredLabelImages(NamedTuple):
    labels: np.ndarray
    instances: np.ndarray
    body_parts: np.ndarray

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> "StoredLabelImages":
        """Wrap the labels of one person, with no body parts."""
        return cls(labels, (labels != 0).view(np.uint8), np.zeros_like(labels))


@dataclass(frozen=True)
class Result:
    """The detections in one frame."""

    images: LabelImages | None
    """None after `Pipeline.process(..., labels=False)`."""
    people: list[Person]
    """Everyone whose head is visible, nearest first."""
    headless: list[Person] = field(default_factory=list)
    """Everyone else, nearest first."""
    occluded: list[Person] = field(default_factory=list)
    """Tracks that are not visible in this frame, at their predicted positions."""
    floor: Plane | None = None
    """In the optical frame, with its normal pointing up."""

    @property
    def everyone(self) -> list[Person]:
        """`people`, then `headless`."""
        return self.people + self.headless

    @property
    def labels(self) -> np.ndarray:
        """The values in `kinect_rf.labels`."""
        return self._get_images().labels

    @property
    def instances(self) -> np.ndarray:
        """0 for nobody, and k for the k-th of `everyone`."""
        return self._get_images().instances

    @property
    def body_parts(self) -> np.ndarray:
        """Indices into `kinect_rf.labels.BODY_PART_NAMES`."""
        return self._get_images().body_parts

    def remove_people(self, depth_mm: np.ndarray) -> np.ndarray:
        """Return a copy of this frame's uint16 `depth_mm` with 0 on people and at their edges."""
        from kinect_rf.masking import remove_masked_surfaces  # the driver need not load OpenCV

        return remove_masked_surfaces(depth_mm, self.labels)

    def _get_images(self) -> LabelImages:
        if self.images is None:
            raise AttributeError("this result has no label images: call process(..., labels=True)")
        return self.images
