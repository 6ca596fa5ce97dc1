"""Find bodies without their heads, and regress poses."""

from collections.abc import Iterable

import numpy as np

from kinect_rf.detection.hands import Hand
from kinect_rf.forest import Model
from kinect_rf.jit import compile_kernel
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.stages.body import BODY_PREFILTER, BODY_VOTES, SCAN_STRIDE
from kinect_rf.stages.hands import HAND_OFFSET_REGRESSOR
from kinect_rf.stages.heads import Head
from kinect_rf.stages.pose import create_head_pose, move_arm
from kinect_rf.stages.segmentation import RIGHT
from kinect_rf.stages.stage import Stage
from kinect_rf.stages.view import DepthView

_LEFT_WRIST, _LEFT_HAND = JOINT_INDEX["left_wrist"], JOINT_INDEX["left_hand"]
HAND_JOINTS = slice(_LEFT_HAND, _LEFT_HAND + 2)
HAND_SHIFT_GAIN, WRIST_SHIFT_GAIN = 0.8, 0.55
_HAND_SIGNS_BY_FACING = np.array([[1, -1], [-1, 1]], np.float32)


def find_body_modes(model: Model, view: DepthView, scan: np.ndarray) -> np.ndarray:
    """Return the (modes, 5) modes of the anchor votes."""
    queries = np.ascontiguousarray(scan[::SCAN_STRIDE])
    return BODY_VOTES.infer(model, view, BODY_PREFILTER.infer(model, view, queries))


def create_initial_pose(head: Head, hands: Iterable[Hand]) -> np.ndarray:
    """Return the mean pose under `head`, with its arms moved to the `hands`."""
    pose_mm = create_head_pose(head.skull_mm, head.is_back_facing)
    for hand in hands:
        move_arm(pose_mm, hand.side == RIGHT, hand.palm_mm)
    return pose_mm


def run_cascade(
    stages: Iterable[Stage], model: Model, view: DepthView, pose_mm: np.ndarray
) -> np.ndarray:
    """Return `pose_mm` after each of the `stages` has refined it."""
    for stage in stages:
        pose_mm = stage.infer(model, view, pose_mm)
    return pose_mm


def centre_hands(
    model: Model, view: DepthView, pose_mm: np.ndarray, back_facing_logit: float
) -> None:
    """Move both hands of `pose_mm` towards their palms, which the hand stages locate more exactly."""
    head = Head(pose_mm[0], 0.0, back_facing_logit)
    signs = _HAND_SIGNS_BY_FACING[int(head.is_back_facing)]
    shift_hands(
        pose_mm, HAND_OFFSET_REGRESSOR.infer(model, view, head, pose_mm[HAND_JOINTS], signs)
    )


@compile_kernel()
def shift_hands(pose_mm: np.ndarray, shifts_mm: np.ndarray) -> None:
    """Add a fraction of the (2, 3) `shifts_mm` to the left and right hands and wrists."""
    for side in range(2):
        for axis in range(3):
            pose_mm[_LEFT_HAND + side, axis] += HAND_SHIFT_GAIN * shifts_mm[side, axis]
            pose_mm[_LEFT_WRIST + side, axis] += WRIST_SHIFT_GAIN * shifts_mm[side, axis]
