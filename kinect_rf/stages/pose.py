"""The stages of cascaded pose regression. A pose is a (joints, 3) float32 array in millimetres.

Each group of trees probes the depth around the current estimate of one joint, and every leaf holds
an offset for all joints. A negative focal length fx selects the mirror image of the frame.
"""

from collections.abc import Sequence

import numpy as np

from kinect_rf.forest.queries import CONTEXT, ContextFeature, ContextLayout, write_feature
from kinect_rf.jit import compile_kernel
from kinect_rf.skeleton import JOINT_COUNT, JOINT_INDEX, JOINT_NAMES, MIRRORED_JOINTS
from kinect_rf.stages.body import BODY_CLASSIFIER, compute_anchors
from kinect_rf.stages.hands import HAND_VISIBILITY_CLASSIFIER
from kinect_rf.stages.person import PERSON_CLASSIFIER
from kinect_rf.stages.sampling import write_location
from kinect_rf.stages.stage import GroupedStage, Stage, encode_binary_targets
from kinect_rf.stages.view import DepthView, Intrinsics

MIN_JOINT_DEPTH_MM = 200  # a joint that is nearer, or behind the camera, is probed as if here
ACCURATE_WITHIN_MM = 100
ANCHOR_START_RADIUS_MM = 150

# The pelvis is covered by the hips; the joints that move most have a second group.
_REPEATED_JOINTS = [
    name for name in JOINT_NAMES if name.endswith(("elbow", "hand", "knee", "ankle"))
]
GROUP_JOINTS = np.array(
    [JOINT_INDEX[name] for name in (*JOINT_NAMES, *_REPEATED_JOINTS) if name != "pelvis"]
)
"""The joint of each group of trees."""

# Of the group's own joint: its depth, and the tangents of its angles from the optical axis.
RANGE, ELEVATION = ContextFeature(0, 1 / 8), ContextFeature(1, 500.0)
AZIMUTH = ContextFeature(2, 500.0, -1)
_FIRST_OFFSET_SLOT, _OFFSET_SCALE = 3, 0.5
_COORDINATE_NAMES = tuple(f"{joint}_d{axis}_mm" for joint in JOINT_NAMES for axis in "xyz")
POSE_CONTEXT = ContextLayout(
    range=RANGE,
    elevation=ELEVATION,
    azimuth=AZIMUTH,
    **{
        name: ContextFeature(_FIRST_OFFSET_SLOT + index, _OFFSET_SCALE)
        for index, name in enumerate(_COORDINATE_NAMES)
    },
)
"""Then the offset from that joint to every joint."""
_COLUMN_COUNT = POSE_CONTEXT.column_count

# An upright person who faces the camera, from the skull. Left joints have the positive x.
_MEAN_OFFSETS_MM = {
    "head": (0, 0, 0),
    "neck": (0, 150, 20),
    "pelvis": (0, 720, 10),
    "shoulder": (185, 230, 20),
    "elbow": (230, 490, 30),
    "wrist": (240, 720, -20),
    "hand": (240, 800, -30),
    "hip": (100, 730, 10),
    "knee": (110, 1140, 0),
    "ankle": (110, 1560, 30),
}
MEAN_POSE_MM = np.array(
    [
        np.multiply(_MEAN_OFFSETS_MM[name.split("_")[-1]], (1 - 2 * ("right" in name), 1, 1))
        for name in JOINT_NAMES
    ],
    np.float32,
)
_FLIP_SIGNS = np.array([-1, 1, 1], np.float32)
_MEAN_POSE_BY_FACING = MEAN_POSE_MM, MEAN_POSE_MM * np.array([-1, 1, -1], np.float32)
_MEAN_POSE_BY_ANCHOR = (MEAN_POSE_MM - compute_anchors(MEAN_POSE_MM)[:, None]).clip(
    -ANCHOR_START_RADIUS_MM, ANCHOR_START_RADIUS_MM
)
_LEFT_SHOULDER, _LEFT_ELBOW, _LEFT_WRIST, _LEFT_HAND = (
    JOINT_INDEX[f"left_{name}"] for name in ("shoulder", "elbow", "wrist", "hand")
)


def create_head_pose(skull_mm: np.ndarray, is_back_facing: bool) -> np.ndarray:
    """Return the mean pose under a skull."""
    return _MEAN_POSE_BY_FACING[is_back_facing] + skull_mm


def create_anchor_pose(anchor_mm: np.ndarray, anchor_index: int) -> np.ndarray:
    """Return the mean pose, clipped to a small cube around an anchor, as its rotation is unknown."""
    return _MEAN_POSE_BY_ANCHOR[anchor_index] + anchor_mm


@compile_kernel()
def move_arm(pose_mm: np.ndarray, is_right: bool, palm_mm: np.ndarray) -> None:
    """Move one arm of `pose_mm` to `palm_mm`; the elbow drops by the arm's slack."""
    shoulder, elbow = pose_mm[_LEFT_SHOULDER + is_right], pose_mm[_LEFT_ELBOW + is_right]
    squared_span = 0.0
    for axis in range(3):
        squared_span += (palm_mm[axis] - shoulder[axis]) ** 2
        elbow[axis] = 0.55 * shoulder[axis] + 0.45 * palm_mm[axis]
    elbow[1] += 0.35 * np.sqrt(max(580.0**2 - squared_span, 0))
    for axis in range(3):
        pose_mm[_LEFT_HAND + is_right, axis] = palm_mm[axis]
        pose_mm[_LEFT_WRIST + is_right, axis] = 0.75 * palm_mm[axis] + 0.25 * elbow[axis]


@compile_kernel()
def build_joint_queries(
    pose_mm: np.ndarray, intrinsics: Intrinsics, joints: np.ndarray
) -> np.ndarray:
    """Return a query at each of those `joints` of a pose."""
    fx, fy, cx, cy = intrinsics
    queries = np.empty((len(joints), _COLUMN_COUNT), np.int32)
    offsets = np.empty(3 * JOINT_COUNT, np.int32)
    for joint in range(JOINT_COUNT):
        for axis in range(3):
            offsets[3 * joint + axis] = (pose_mm[joint, axis] - pose_mm[0, axis]) * _OFFSET_SCALE
    for row, joint in enumerate(joints):
        z = max(pose_mm[joint, 2], MIN_JOINT_DEPTH_MM)
        x, y = pose_mm[joint, 0] / z, pose_mm[joint, 1] / z
        u, v = np.floor(x * fx + cx + 0.5), np.floor(y * fy + cy + 0.5)
        write_location(queries, row, u, v, z, intrinsics)
        write_feature(queries, row, RANGE, z)
        write_feature(queries, row, ELEVATION, y)
        write_feature(queries, row, AZIMUTH, x)
        origin = offsets[3 * joint], offsets[3 * joint + 1], offsets[3 * joint + 2]
        for index in range(3 * JOINT_COUNT):
            queries[row, CONTEXT + _FIRST_OFFSET_SLOT + index] = offsets[index] - origin[index % 3]
    return queries


def flip_pose(view: DepthView, pose_mm: np.ndarray) -> tuple[DepthView, np.ndarray]:
    """Return the view and the pose as a mirror shows them."""
    fx, fy, cx, cy = view.intrinsics
    return view._replace(intrinsics=(-fx, fy, cx, cy)), pose_mm[MIRRORED_JOINTS] * _FLIP_SIGNS


def _build_group_queries(view: DepthView, pose_mm: np.ndarray) -> np.ndarray:
    return build_joint_queries(pose_mm, view.intrinsics, GROUP_JOINTS)


def _encode_residuals(true_pose_mm: np.ndarray, pose_mm: np.ndarray) -> np.ndarray:
    return (true_pose_mm - pose_mm).reshape(-1, 3 * JOINT_COUNT)


def _decode_residuals(residuals_mm: np.ndarray, pose_mm: np.ndarray) -> np.ndarray:
    return pose_mm + residuals_mm.reshape(pose_mm.shape)


def declare_cascade(
    key: str, length: int, dependencies: Sequence[Stage]
) -> tuple[GroupedStage, ...]:
    """Declare `length` stages, each of which takes a pose and returns a closer one."""
    stages: list[GroupedStage] = []
    for number in range(1, length + 1):
        stages.append(
            GroupedStage(
                key=f"{key}_{number}",
                context=POSE_CONTEXT,
                leaf_columns=_COORDINATE_NAMES,
                build_queries=_build_group_queries,
                encode_targets=_encode_residuals,
                decode=_decode_residuals,
                dependencies=tuple(stages[-1:] or dependencies),
            )
        )
    return tuple(stages)


def _encode_joint_targets(
    ground_truth: tuple[np.ndarray, np.ndarray], pose_mm: np.ndarray
) -> np.ndarray:
    true_pose_mm, is_visible = ground_truth
    is_accurate = np.linalg.norm(true_pose_mm - pose_mm, axis=-1) < ACCURATE_WITHIN_MM
    return np.stack([is_accurate, is_visible], axis=-1).reshape(-1, 2 * JOINT_COUNT)


@compile_kernel()
def _compute_joint_probabilities(logits: np.ndarray) -> np.ndarray:
    probabilities = np.empty((JOINT_COUNT, 2))
    for index in range(len(logits)):
        probabilities[index // 2, index % 2] = 1 / (1 + np.exp(-logits[index]))
    return probabilities


COARSE_CASCADE = declare_cascade("coarse_pose", 3, [BODY_CLASSIFIER])
"""From `create_anchor_pose`."""

POSE_CASCADE = declare_cascade(
    "pose", 5, [COARSE_CASCADE[-1], PERSON_CLASSIFIER, HAND_VISIBILITY_CLASSIFIER]
)
"""From `create_head_pose`, or from the coarse cascade."""

TRACKING_CASCADE = declare_cascade("tracking_pose", 3, [POSE_CASCADE[-1]])
"""From the previous frame's pose."""

POSE_CLASSIFIER = GroupedStage(
    key="pose_classifier",
    context=POSE_CONTEXT,
    leaf_columns=("logit",),
    build_queries=_build_group_queries,
    encode_targets=encode_binary_targets,
    decode=lambda logits, _pose_mm: logits.item(),
    dependencies=(TRACKING_CASCADE[-1],),
    thresholds={
        "anchor_weight": 0.3,
        "head_penalty": 0.7,
        "logit_offset": -0.2,
        "min_combined_logit": -0.3,
        "min_visible_joints": 2.0,
        "min_tracking_logit": -1.0,
        "confirmation_logit": 2.0,
    },
)
"""A pose -> the logit that it fits a person."""

SIDE_CLASSIFIER = GroupedStage(
    key="side_classifier",
    context=POSE_CONTEXT,
    leaf_columns=("logit",),
    build_queries=_build_group_queries,
    encode_targets=encode_binary_targets,
    decode=lambda logits, _pose_mm: logits.item(),
    dependencies=(POSE_CASCADE[-1],),
    thresholds={"min_logit": 0.5},
)
"""A pose from an anchor -> the logit that its left and right are exchanged.

The cascades fit the limbs and keep the sides of their initial pose, which an anchor does not know.
"""

JOINT_CLASSIFIER = GroupedStage(
    key="joint_classifier",
    context=POSE_CONTEXT,
    leaf_columns=tuple(
        f"{joint}_{name}_logit" for joint in JOINT_NAMES for name in ("accurate", "visible")
    ),
    build_queries=_build_group_queries,
    encode_targets=_encode_joint_targets,
    decode=lambda logits, _pose_mm: _compute_joint_probabilities(logits),
    thresholds={
        "min_head_probability": 0.5,
        "min_hand_visibility": 0.78,
        "min_hand_accuracy": 0.05,
        "max_arm_gaps": 1,
        "min_voted_visibility": 0.3,
        "max_overruled_accuracy": 0.6,
        "min_refining_score": 0.2,
    },
    dependencies=(TRACKING_CASCADE[-1],),
)
"""A pose -> (joints, 2) probabilities: that each is within ACCURATE_WITHIN_MM, and visible."""
