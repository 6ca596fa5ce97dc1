"""Ground truth with errors like the detector's."""

from collections.abc import Iterator

import numpy as np

from kinect_rf.forest import Model
from kinect_rf.frame import LabelledFrame
from kinect_rf.people import Person
from kinect_rf.skeleton import JOINT_COUNT, JOINT_NAMES
from kinect_rf.stages.heads import FACING_CLASSIFIER, Head
from kinect_rf.stages.view import DepthView
from kinect_rf.training.samples import Random, get_position_mm

BACK_FACING_THRESHOLD = -0.3  # of `LabelledFrame.facing`
SKULL_ERROR_MM = 15


def perturb_skull(rng: Random, person: Person, error_mm: float) -> np.ndarray:
    """Return the (1, 3) true skull plus normal noise of `error_mm` on each axis."""
    return get_position_mm(person.head) + rng.normal(0, error_mm, (1, 3)).astype(np.float32)


def perturb_heads(rng: Random, labelled: LabelledFrame) -> Iterator[tuple[int, Person, Head]]:
    """Yield each person's instance id, the person, and their head with a noisy position and facing."""
    for index, (person, facing) in enumerate(zip(labelled.people, labelled.facing, strict=True)):
        skull_mm = perturb_skull(rng, person, SKULL_ERROR_MM)[0]
        back_facing_logit = BACK_FACING_THRESHOLD - facing + rng.normal(0, 0.15)
        yield index + 1, person, Head(skull_mm, 1.0, back_facing_logit)


def predict_perturbed_head(
    rng: Random, view: DepthView, model: Model, person: Person, error_mm: float = SKULL_ERROR_MM
) -> Head:
    """Return the true head with a noisy position, and the facing that `model` predicts there."""
    skull_mm = perturb_skull(rng, person, error_mm)
    return Head(skull_mm[0], 1.0, FACING_CLASSIFIER.infer(model, view, skull_mm)[0])


# How far each joint follows the displacement of the end of its limb.
_LIMB_WEIGHTS = np.array(
    [
        [
            weights.get(name.removeprefix(f"{side}_"), 0) * name.startswith(side)
            for name in JOINT_NAMES
        ]
        for weights in (
            {"shoulder": 0.08, "elbow": 0.45, "wrist": 0.88, "hand": 1},
            {"knee": 0.4, "ankle": 0.7},
        )
        for side in ("left", "right")
    ]
)


def perturb_poses(rng: Random, poses_mm: np.ndarray, magnitude: float = 1) -> np.ndarray:
    """Return (poses, joints, 3) `poses_mm` as they might be one frame earlier or later.

    Each pose is shifted and rotated, and its limbs swing; most move little and a few move far.
    """
    count = len(poses_mm)

    def sample_vectors(vector_count: int, max_std: float) -> np.ndarray:
        stds = magnitude * max_std * rng.random((count, vector_count, 1)) ** 2
        return rng.normal(0, 1, (count, vector_count, 3)) * stds

    centred_mm = poses_mm - poses_mm.mean(axis=1, keepdims=True)
    displacements_mm = (
        sample_vectors(1, 80)
        + np.cross(sample_vectors(1, 0.12), centred_mm)
        + _LIMB_WEIGHTS.T @ sample_vectors(len(_LIMB_WEIGHTS), 190)
        + sample_vectors(JOINT_COUNT, 25)
    )
    return (poses_mm + displacements_mm).astype(np.float32)
