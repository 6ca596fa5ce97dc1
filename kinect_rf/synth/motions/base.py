"""The input and the output of a motion sampler."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kinect_rf.synth.body import Body
from kinect_rf.synth.geometry import Mesh
from kinect_rf.synth.pose_parameters import PoseParameters, create_arm_parameters


@dataclass(frozen=True)
class MotionState:
    """The actor between two motions."""

    rng: np.random.Generator
    body: Body
    pose: PoseParameters
    """The resting pose of `posture`, at the current position and yaw."""
    posture: str = "standing"

    def sample_value(self, override: float | None, minimum: float, maximum: float) -> float:
        """Return `override`, or a uniform sample if it is None."""
        value = self.rng.uniform(minimum, maximum)
        return value if override is None else override

    def sample_option(self, name: str, override: str | None, options: tuple[str, ...]) -> str:
        """Return `override`, the value of the parameter `name`, or one of `options` if None."""
        value = options[self.rng.integers(len(options))]
        if override not in (None, *options):
            raise ValueError(f"{name} must be one of {', '.join(options)}; got {override!r}")
        return override or value

    def require_posture(self, *postures: str) -> None:
        """Raise ValueError unless the actor is in one of `postures`."""
        if self.posture not in postures:
            raise ValueError(f"posture must be {' or '.join(postures)}; got {self.posture}")


@dataclass(frozen=True)
class Motion:
    compute_pose: Callable[[float], PoseParameters]
    """Maps seconds since the start of the motion to a pose."""
    duration_s: float
    """Excludes `transition_s`."""
    transition_s: float
    """The time that it takes to blend in from the previous pose."""
    labels: tuple[str, ...]
    side: str | None = None
    end_state: MotionState | None = None
    """None if the motion changes neither the position, the yaw nor the posture."""
    objects: tuple[Mesh, ...] = ()


def sample_standing_pose(
    rng: np.random.Generator, position: np.ndarray, yaw_deg: float
) -> PoseParameters:
    """Sample a relaxed standing pose at the (3,) floor `position`."""
    arm = create_arm_parameters(rng.uniform((0.13, -0.99, 0.04), (0.22, -0.96, 0.16)))
    legs_deg = rng.uniform((0, 1, -6), (4, 8, -2), (2, 3))
    trunk_deg = rng.normal((0, 0, 2, 0, 0, 2, 0), (1, 0.5, 3, 2, 1, 4, 4))
    return PoseParameters(position, yaw_deg, trunk_deg, legs_deg, np.array([arm, arm]))
