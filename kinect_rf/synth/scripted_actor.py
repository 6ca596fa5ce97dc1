"""An actor that performs a sequence of motions, with ground-truth label intervals."""

import bisect
from collections.abc import Callable, Sequence
from typing import Concatenate, NamedTuple

import numpy as np

from kinect_rf.skeleton import JOINT_COUNT
from kinect_rf.synth.body import sample_body, simplify_body
from kinect_rf.synth.geometry import Mesh, Vector3
from kinect_rf.synth.motions.base import Motion, MotionState, sample_standing_pose
from kinect_rf.synth.pose_parameters import (
    PoseParameters,
    compute_smoothstep,
    compute_world_joints,
    create_rig,
    interpolate_poses,
)
from kinect_rf.synth.rig import PosedBody

CELL_SIZE_M = 0.015
CLEARANCE_PERIOD_S = 0.25
_SWAY_AMPLITUDES_DEG = np.array([0.2, 0.2, 0.6, 0.8, 0.4, 2, 3])  # of `trunk_deg`


class LabelInterval(NamedTuple):
    name: str
    start_s: float
    """The end of the transition into the motion."""
    end_s: float
    side: str | None
    transition_start_s: float


class _Segment(NamedTuple):
    start_s: float
    motion: Motion
    start_pose: PoseParameters
    start_posture: str


class ScriptedActor:
    """A person who stands at the floor `position`, then performs the motions that are added.

    `rng` samples the body and the motions. The last pose is held after `duration_s`.
    """

    def __init__(self, rng: np.random.Generator, position: Vector3, yaw_deg: float = 0) -> None:
        self.body = simplify_body(sample_body(rng), CELL_SIZE_M)
        self.duration_s = 0.0
        self.intervals: list[LabelInterval] = []
        self.objects: list[Mesh] = []
        self._end_pose = sample_standing_pose(rng, np.array(position, float), yaw_deg)
        self._state = MotionState(rng, self.body, self._end_pose)
        self._segments: list[_Segment] = []
        self._sway_rates, self._sway_phases = rng.uniform(0.5, 2, 7), rng.uniform(0, 7, 7)

    def add_motion[**Parameters](
        self,
        sampler: Callable[Concatenate[MotionState, Parameters], Motion],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> LabelInterval:
        """Append the motion of `sampler`, a function of `motions`, and return its interval."""
        motion = sampler(self._state, *args, **kwargs)
        if motion.duration_s <= 0:
            raise ValueError(f"duration_s must be positive; got {motion.duration_s}")
        start_s, length_s = self.duration_s, motion.transition_s + motion.duration_s
        self._segments.append(_Segment(start_s, motion, self._end_pose, self._state.posture))
        self.duration_s += length_s
        self.intervals += [
            LabelInterval(
                name, start_s + motion.transition_s, self.duration_s, motion.side, start_s
            )
            for name in motion.labels
        ]
        self.objects += motion.objects
        self._end_pose, self._state = motion.compute_pose(length_s), motion.end_state or self._state
        return self.intervals[-1]

    def get_labels(self, time_s: float) -> set[str]:
        """Return the names of the intervals that contain `time_s`; empty during a transition."""
        return {label.name for label in self.intervals if label.start_s <= time_s < label.end_s}

    def get_posture(self, time_s: float) -> str | None:
        """Return "standing", "sitting", "crouching" or "lying"; None while it is changing."""
        segment = self._find_segment(time_s)
        if segment is None:
            return self._state.posture
        end_state = segment.motion.end_state
        is_changing = end_state is not None and end_state.posture != segment.start_posture
        has_started = time_s > segment.start_s + segment.motion.transition_s
        return None if is_changing and has_started else segment.start_posture

    def compute_joints(self, times_s: Sequence[float] | np.ndarray) -> np.ndarray:
        """Return the (times, joints, 3) world positions in metres, without skinning."""
        poses = map(self._compute_parameters, times_s)
        joints = [compute_world_joints(self.body, pose) for pose in poses]
        return np.reshape(joints, (-1, JOINT_COUNT, 3))

    def get_pose(self, time_s: float) -> PosedBody:
        """Return the skinned body at `time_s`, in the world frame."""
        rig, rotation, translation = create_rig(self.body, self._compute_parameters(time_s))
        return rig.create_posed_body().transform(rotation, translation)

    def compute_clearance_points(self, span_s: float) -> np.ndarray:
        """Return (n, 3) points that the body passes through in the first `span_s` seconds."""
        times_s = np.arange(
            0, min(span_s, self.duration_s) + CLEARANCE_PERIOD_S, CLEARANCE_PERIOD_S
        )
        return self.compute_joints(times_s).reshape(-1, 3)

    def _find_segment(self, time_s: float) -> _Segment | None:
        if time_s >= self.duration_s or not self._segments:
            return None
        index = bisect.bisect_right(self._segments, time_s, key=lambda segment: segment.start_s)
        return self._segments[max(index - 1, 0)]

    def _compute_parameters(self, time_s: float) -> PoseParameters:
        pose = self._end_pose
        if segment := self._find_segment(time_s):
            elapsed_s = max(time_s - segment.start_s, 0)
            pose = segment.motion.compute_pose(elapsed_s)
            if elapsed_s < segment.motion.transition_s:
                # A motion's position and yaw are already continuous with the previous motion's.
                start_pose = segment.start_pose._replace(
                    position=pose.position, yaw_deg=pose.yaw_deg
                )
                weight = compute_smoothstep(elapsed_s / segment.motion.transition_s)
                pose = interpolate_poses(start_pose, pose, weight)
        sway_deg = _SWAY_AMPLITUDES_DEG * np.sin(self._sway_rates * time_s + self._sway_phases)
        return pose._replace(trunk_deg=pose.trunk_deg + sway_deg)
