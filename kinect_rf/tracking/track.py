"""The state of one tracked person."""

import math
from typing import NamedTuple

import numpy as np

from kinect_rf.detection.body import PART_JOINTS, Body
from kinect_rf.detection.poses import HAND_JOINTS
from kinect_rf.geometry import Point, Quaternion
from kinect_rf.jit import compile_kernel
from kinect_rf.people import Part, Person, TrackState
from kinect_rf.skeleton import JOINT_COUNT, JOINT_INDEX, Skeleton
from kinect_rf.stages.view import DepthView
from kinect_rf.tracking.filters import ConstantVelocityFilter, OneEuroFilter, blend_orientations

PELVIS = JOINT_INDEX["pelvis"]
TORSO_JOINTS = np.array([JOINT_INDEX[name] for name in ("neck", "pelvis", "left_hip", "right_hip")])
ORIENTATION_TIME_CONSTANT_S = 0.12
# How far from its path an occluded person may reappear.
GATE_M, GATE_M_PER_S, MAX_GATE_M = 0.7, 0.6, 2.2


class CameraFrames(NamedTuple):
    """The rigid maps between a frame's upright view, its optical frame and the tracking frame."""

    upright_to_world: list[list[float]]
    """3x4."""
    optical_to_world: list[list[float]]

    def to_world(self, x: float, y: float, z: float) -> Point:
        (a, b, c, d), (e, f, g, h), (i, j, k, m) = self.upright_to_world
        return a * x + b * y + c * z + d, e * x + f * y + g * z + h, i * x + j * y + k * z + m

    def to_upright(self, position: Point) -> Point:
        matrix = self.upright_to_world
        return _rotate_back(matrix, *(position[axis] - matrix[axis][3] for axis in range(3)))

    def rotate_to_optical(self, vector: Point) -> Point:
        return _rotate_back(self.optical_to_world, *vector)


def _rotate_back(matrix: list[list[float]], x: float, y: float, z: float) -> Point:
    (a, b, c, _), (e, f, g, _), (i, j, k, _) = matrix
    return a * x + e * y + i * z, b * x + f * y + j * z, c * x + g * y + k * z


class Track:
    """Poses are in the upright view, and the Kalman filter is in the tracking frame."""

    def __init__(self, track_id: int, body: Body, frames: CameraFrames, stamp_s: float) -> None:
        self.id = track_id
        self.kalman = ConstantVelocityFilter(get_world_pelvis(body, frames), stamp_s)
        self.restart(body, stamp_s)

    def restart(self, body: Body, stamp_s: float) -> None:
        """Continue from a `body` that was detected, rather than followed."""
        self.body, self.is_visible = body, True
        self.confirmed_s = self.voted_s = stamp_s
        """When its score last reached the detection threshold, and its hands were last voted for."""
        self.voted_offsets_mm = self.get_hand_offsets()
        self.innovation_mm = math.inf
        """The furthest that a joint was from its prediction in the last frame."""
        self.joint_filter = OneEuroFilter(body.pose_mm.astype(float) / 1000, stamp_s)
        self.parts: list[Part | None] = [None] * len(PART_JOINTS)
        """As last measured, at `measured_s`."""
        self.measured_s = [-math.inf] * len(PART_JOINTS)
        self.orientation: Quaternion | None = None
        self.posture: str | None = None
        """In the last frame in which the person was visible."""

    def get_hand_offsets(self) -> np.ndarray:
        """Return the (2, 3) offsets from the skull to the palms, in millimetres."""
        return self.body.pose_mm[HAND_JOINTS] - self.body.pose_mm[0]

    def predict_pose(self, stamp_s: float) -> np.ndarray:
        """Return the last pose, moved at its velocity in the view, which includes the camera's."""
        elapsed_s = stamp_s - self.joint_filter.stamp_s
        return extrapolate_pose(self.body.pose_mm, self.joint_filter.velocities, float(elapsed_s))

    def measure_gated_distance(self, position: Point, stamp_s: float) -> float | None:
        """Return how far `position` is from the predicted path, in metres; None outside the gate.

        An occluded person may have stopped anywhere on that path.
        """
        elapsed_s = stamp_s - self.kalman.stamp_s
        offset, path = (
            np.subtract(position, self.kalman.position),
            np.multiply(self.kalman.velocity, elapsed_s),
        )
        fraction = min(max(offset @ path / (path @ path + 1e-9), 0), 1)
        distance_m = float(np.linalg.norm(offset - fraction * path))
        if distance_m > min(GATE_M + GATE_M_PER_S * elapsed_s, MAX_GATE_M):
            return None
        return distance_m + 0.25 * float(np.linalg.norm(offset - path))

    def update_filters(self, frames: CameraFrames, stamp_s: float) -> tuple[np.ndarray, TrackState]:
        """Return the smoothed (joints, 3) positions in metres, and the pelvis's state."""
        head, elapsed_s = self.parts[0], stamp_s - self.joint_filter.stamp_s
        if head and head.orientation:
            gain = elapsed_s / (elapsed_s + ORIENTATION_TIME_CONSTANT_S)
            current = self.orientation or head.orientation
            self.orientation = blend_orientations(current, head.orientation, gain)
        positions = self.joint_filter.update(self.body.pose_mm.astype(float) / 1000, stamp_s)
        return positions, self.kalman.update(get_world_pelvis(self.body, frames), stamp_s)

    def move_part(self, index: int, position: list[float], view: DepthView) -> Part | None:
        """Return the last measurement of a part, moved to its smoothed joint `position`."""
        part, estimate = self.parts[index], self.body.parts[index]
        if not (part and part.bounds and estimate):
            return None
        (x, y, z), (old_x, old_y, old_z) = position, part.xyz
        x0, y0, z0, x1, y1, z1 = part.bounds
        dx, dy, dz = x - old_x, y - old_y, z - old_z
        # The box follows the unsmoothed joint, so that it stays on this frame's pixels.
        raw_x, raw_y, raw_z = self.body.pose_mm[PART_JOINTS[index]].tolist()
        raw_z, (height, width), (left, top, right, bottom) = (
            max(raw_z, 1),
            view.depth_mm.shape,
            part.box,
        )
        du = min(
            max(round((raw_x / raw_z - old_x / old_z) * view.intrinsics[0]), 1 - right),
            width - 1 - left,
        )
        dv = min(
            max(round((raw_y / raw_z - old_y / old_z) * view.intrinsics[1]), 1 - bottom),
            height - 1 - top,
        )
        return Part(
            (max(left + du, 0), max(top + dv, 0), min(right + du, width), min(bottom + dv, height)),
            (x, y, z),
            estimate.score,
            (x0 + dx, y0 + dy, z0 + dz, x1 + dx, y1 + dy, z1 + dz),
            part.spread,
            part.orientation and self.orientation,
        )

    def predict_person(self, frames: CameraFrames, stamp_s: float) -> Person:
        """Return an occluded person: the last pose at the predicted position, with nothing visible."""
        state, positions = self.kalman.predict_state(stamp_s), self.joint_filter.positions
        positions = positions + (frames.to_upright(state.position) - positions[PELVIS])
        joints = Skeleton(positions, np.zeros(JOINT_COUNT), np.zeros(JOINT_COUNT, bool))
        velocity = frames.rotate_to_optical(state.velocity)
        return Person(
            None, id=self.id, score=self.body.score, joints=joints, velocity=velocity, state=state,
            posture=self.posture,
        )  # fmt: skip


def get_world_pelvis(body: Body, frames: CameraFrames) -> Point:
    """Return the pelvis in the tracking frame, in metres."""
    x, y, z = body.pose_mm[PELVIS].tolist()
    return frames.to_world(x / 1000, y / 1000, z / 1000)


@compile_kernel()
def measure_max_displacement(first_mm: np.ndarray, second_mm: np.ndarray) -> float:
    """Return the greatest distance between corresponding rows of two (points, 3) arrays."""
    max_squared = 0.0
    for row in range(len(first_mm)):
        squared = 0.0
        for axis in range(3):
            squared += (first_mm[row, axis] - second_mm[row, axis]) ** 2
        max_squared = max(max_squared, squared)
    return np.sqrt(max_squared)


@compile_kernel()
def extrapolate_pose(pose_mm: np.ndarray, velocities: np.ndarray, elapsed_s: float) -> np.ndarray:
    """Translate a pose at the mean of its torso's (joints, 3) `velocities`, in metres per second."""
    moved_mm = pose_mm.copy()
    for axis in range(3):
        velocity = 0.0
        for joint in TORSO_JOINTS:
            velocity += velocities[joint, axis] / len(TORSO_JOINTS)
        for joint in range(len(pose_mm)):
            moved_mm[joint, axis] += 1000 * velocity * elapsed_s
    return moved_mm
