"""Check that an arm of a pose lies on observed surfaces, from the shoulder to the hand."""

import numpy as np

from kinect_rf.jit import compile_kernel
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.stages.pose import MIN_JOINT_DEPTH_MM
from kinect_rf.stages.sampling import read_depth
from kinect_rf.stages.view import Intrinsics

SAMPLE_RADIUS_MM, DEPTH_TOLERANCE_MM = 35, 100
# The lower half of the upper arm, and the forearm: two left joints and the fraction between them.
SAMPLES = np.array(
    [
        (JOINT_INDEX[f"left_{start}"], JOINT_INDEX[f"left_{end}"], step / 7)
        for start, end, steps in (("shoulder", "elbow", range(4, 7)), ("elbow", "wrist", range(8)))
        for step in steps
    ]
)


@compile_kernel()
def count_arm_gaps(
    depth_mm: np.ndarray, intrinsics: Intrinsics, pose_mm: np.ndarray, is_right: bool
) -> int:
    """Return how many points along the arm are in free space: nothing is at or before them.

    A hand on an object beside a person has such a gap; an occluded or cropped arm has none.
    """
    (fx, fy, cx, cy), (height, width), gap_count = intrinsics, depth_mm.shape, 0
    for index in range(len(SAMPLES)):
        start, end = int(SAMPLES[index, 0]) + is_right, int(SAMPLES[index, 1]) + is_right
        fraction = SAMPLES[index, 2]
        x = pose_mm[start, 0] + fraction * (pose_mm[end, 0] - pose_mm[start, 0])
        y = pose_mm[start, 1] + fraction * (pose_mm[end, 1] - pose_mm[start, 1])
        z = max(
            pose_mm[start, 2] + fraction * (pose_mm[end, 2] - pose_mm[start, 2]), MIN_JOINT_DEPTH_MM
        )
        u, v = int(x / z * fx + cx + 0.5), int(y / z * fy + cy + 0.5)
        radius = max(int(SAMPLE_RADIUS_MM * fx / z), 1)
        if not (radius <= u < width - radius and radius <= v < height - radius):
            continue
        is_gap = True
        for row in (v, v - radius, v + radius):
            for column in (u, u - radius, u + radius):
                is_gap &= not 0 < read_depth(depth_mm, column, row) < z + DEPTH_TOLERANCE_MM
        gap_count += is_gap
    return gap_count
