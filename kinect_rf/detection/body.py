"""The detector's estimate of one person, in millimetres in the upright view."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinect_rf.detection.arms import count_arm_gaps
from kinect_rf.forest import Model
from kinect_rf.jit import compile_kernel
from kinect_rf.people import PART_NAMES
from kinect_rf.skeleton import JOINT_INDEX
from kinect_rf.stages import sampling
from kinect_rf.stages.heads import Head
from kinect_rf.stages.pose import JOINT_CLASSIFIER
from kinect_rf.stages.segmentation import HEAD, RIGHT
from kinect_rf.stages.view import DepthView

PART_JOINTS = tuple(JOINT_INDEX[name] for name in PART_NAMES)
"""Indexed by `segmentation.HEAD`, `LEFT` and `RIGHT`."""
ACCURATE, VISIBLE = 0, 1  # the columns of `Body.joint_probabilities`
OVERLAP_RADIUS_MM, MAX_OVERLAP_FRACTION = 170.0, 0.45
SAME_PELVIS_MM, _PELVIS = 250, JOINT_INDEX["pelvis"]
HYSTERESIS_RATIO = 0.25
_LEFT_SHOULDER, _RIGHT_SHOULDER = JOINT_INDEX["left_shoulder"], JOINT_INDEX["right_shoulder"]


class PartEstimate(NamedTuple):
    score: float
    is_voted: bool
    """Whether the Hough votes located it, rather than the pose alone."""


@dataclass(slots=True)
class Body:
    pose_mm: np.ndarray
    joint_probabilities: np.ndarray
    """(joints, 2)."""
    score: float
    parts: list[PartEstimate | None]
    """The head and hands, as in PART_JOINTS, each at its joint; None if it is not visible."""
    back_facing_logit: float

    @property
    def head(self) -> Head:
        """The input of the head and hand stages."""
        return Head(self.pose_mm[0], 0.0, self.back_facing_logit)

    @property
    def depth_mm(self) -> float:
        """The depth of the head or, without one, of the visible joints."""
        if self.parts[HEAD]:
            return self.pose_mm.item(0, 2)
        weights = self.joint_probabilities[:, VISIBLE] + 1e-3
        return float(self.pose_mm[:, 2] @ weights / weights.sum())

    def overlaps(self, other: "Body") -> bool:
        """Whether this is a duplicate of `other`: it shares its pelvis, or most visible joints."""
        distance_mm = math.dist(self.pose_mm[_PELVIS].tolist(), other.pose_mm[_PELVIS].tolist())
        weights = self.joint_probabilities[:, VISIBLE]
        return distance_mm < SAME_PELVIS_MM or (
            distance_mm < sampling.HEIGHT_MM
            and compute_overlap(self.pose_mm, weights, other.pose_mm) > MAX_OVERLAP_FRACTION
        )


def create_body(
    model: Model, view: DepthView, pose_mm: np.ndarray, score: float, previous: Body | None = None
) -> Body:
    """Classify the joints of a pose, and derive its head, hands and facing from them.

    A part that was visible in the `previous` frame needs less evidence.
    """
    probabilities = JOINT_CLASSIFIER.infer(model, view, pose_mm)
    thresholds, parts = JOINT_CLASSIFIER.get_thresholds(model), list[PartEstimate | None]()
    for part, joint in enumerate(PART_JOINTS):
        accurate, visible = probabilities[joint].tolist()
        ratio = HYSTERESIS_RATIO if previous and previous.parts[part] else 1
        if part == HEAD:
            is_reported = accurate * visible >= ratio * thresholds["min_head_probability"]
        else:
            is_reported = (
                visible >= ratio * thresholds["min_hand_visibility"]
                and accurate >= ratio * thresholds["min_hand_accuracy"]
                and (ratio < 1 or is_arm_connected(model, view, pose_mm, part))
            )
        parts.append(
            PartEstimate(score if part == HEAD else accurate, False) if is_reported else None
        )
    return Body(pose_mm, probabilities, score, parts, estimate_back_facing_logit(pose_mm))


def is_arm_connected(model: Model, view: DepthView, pose_mm: np.ndarray, side: int) -> bool:
    """Whether the LEFT or RIGHT arm leads from the shoulder to the hand without crossing free space."""
    gap_count = count_arm_gaps(view.depth_mm, view.intrinsics, pose_mm, side == RIGHT)
    return gap_count <= JOINT_CLASSIFIER.get_thresholds(model)["max_arm_gaps"]


@compile_kernel()
def estimate_back_facing_logit(pose_mm: np.ndarray) -> float:
    """Approximate the facing classifier from the shoulders' direction across the line of sight."""
    dx = pose_mm[_LEFT_SHOULDER, 0] - pose_mm[_RIGHT_SHOULDER, 0]
    dz = pose_mm[_LEFT_SHOULDER, 2] - pose_mm[_RIGHT_SHOULDER, 2]
    x, z = pose_mm[0, 0], pose_mm[0, 2]
    facing = (dx * z - dz * x) / (np.hypot(dx, dz) * np.hypot(x, z) + 1)
    return -5 * (facing + 0.3)


@compile_kernel()
def compute_overlap(points_mm: np.ndarray, weights: np.ndarray, pose_mm: np.ndarray) -> float:
    """Return the weighted fraction of the points that are within OVERLAP_RADIUS_MM of a joint."""
    is_distant, covered, total = (
        find_distant_points(points_mm, pose_mm, OVERLAP_RADIUS_MM),
        0.0,
        1e-6,
    )
    for row in range(len(points_mm)):
        covered, total = covered + weights[row] * (not is_distant[row]), total + weights[row]
    return covered / total


@compile_kernel()
def find_distant_points(points_mm: np.ndarray, pose_mm: np.ndarray, radius_mm: float) -> np.ndarray:
    """Return the mask of the rows (x, y, z, ...) that are at least `radius_mm` from every joint."""
    mask = np.ones(len(points_mm), np.bool_)
    for row in range(len(points_mm)):
        for joint in range(len(pose_mm)):
            squared_mm = 0.0
            for axis in range(3):
                squared_mm += (pose_mm[joint, axis] - points_mm[row, axis]) ** 2
            mask[row] &= squared_mm >= radius_mm**2
    return mask
