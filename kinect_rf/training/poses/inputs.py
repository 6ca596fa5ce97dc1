"""The poses that each pose stage learns from: the upstream stages' outputs on the training frames.

Each step is cached on disk, as all later stages need it again.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from kinect_rf.detection import hands, heads, poses
from kinect_rf.files import write_atomically
from kinect_rf.forest import Model
from kinect_rf.frame import LabelledFrame
from kinect_rf.jit import compute_source_digest
from kinect_rf.people import Person
from kinect_rf.skeleton import JOINT_COUNT
from kinect_rf.stages.body import ANCHOR_INDEX, BODY_CLASSIFIER, compute_anchors
from kinect_rf.stages.hands import HAND_VISIBILITY_CLASSIFIER
from kinect_rf.stages.heads import HEAD_CLASSIFIER, HEAD_OFFSET_REGRESSOR
from kinect_rf.stages.lying import LYING_BODY_CLASSIFIER, LYING_CASCADE
from kinect_rf.stages.pose import (
    COARSE_CASCADE,
    POSE_CASCADE,
    TRACKING_CASCADE,
    create_anchor_pose,
)
from kinect_rf.stages.stage import Stage
from kinect_rf.training.poses.samples import PoseSamples, concatenate_samples
from kinect_rf.training.samplers import bodies
from kinect_rf.training.samplers.perturbation import perturb_poses
from kinect_rf.training.samples import Random, get_view
from kinect_rf.training.trainers import Job

HEAD_MATCH_MM, ANCHOR_MATCH_MM = 160, 330
JITTER_MM = 10  # between stages, as a stage errs less on its training frames than in use
LYING_JITTER_RATIO = 2.5  # those stages have fewer frames, and so overfit more
ANCHOR_JITTER_MM = 90
MIN_ANCHOR_LOGIT = -3.0  # lower than in detection, for more hard negatives
# Someone whose head is detected is seldom searched from an anchor, unless they are close to others.
DETECTED_HEAD_SAMPLING_RATE = 0.25

type Start = tuple[np.ndarray, Person | None, bool]
"""An initial pose, the nearest person, and whether it is on that person."""
type StartFinder = Callable[[Random, LabelledFrame, Model], Iterator[Start]]


def _load_or_compute(
    job: Job, name: str, stages: Sequence[Stage], compute: Callable[[Random], PoseSamples]
) -> PoseSamples:
    """Cache the result of `compute`, which depends on the frames and on the forests of `stages`."""
    keys = sorted({each.key for stage in stages for each in (stage, *stage.upstream_stages)})
    forests = [(job.model.forests[key].digest, job.model.thresholds[key]) for key in keys]
    terms = compute_source_digest(Path(__file__)), job.data.digest, forests
    digest = hashlib.sha256(repr(terms).encode()).hexdigest()[:16]
    path = job.work_directory / f"poses.{name}.{digest}.npz"
    if not path.exists():
        samples = compute(np.random.default_rng(zlib.crc32(name.encode())))
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, *samples)
    with np.load(path) as arrays:
        return PoseSamples(*arrays.values())


def _find_nearest(
    people: list[Person], distances_mm: np.ndarray, radius_mm: float
) -> tuple[Person | None, bool]:
    if not people:
        return None, False
    person = people[distances_mm.argmin()]
    return person, distances_mm.min() < radius_mm and bodies.is_detectable(person)


def _find_head_starts(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Start]:
    view, people = get_view(labelled), bodies.get_posed_people(labelled)
    true_skulls_mm = np.array([bodies.get_pose_mm(each)[0] for each in people]).reshape(-1, 3)
    for head in heads.find_heads(model, view, heads.scan_view(view)):
        candidates = hands.find_hand_candidates(model, hands.predict_body_grid(model, view, head))
        detected_hands = hands.resolve_hands(
            model, view, hands.select_hands(model, view, candidates)
        )
        distances_mm = np.linalg.norm(true_skulls_mm - head.skull_mm, axis=1)
        match = _find_nearest(people, distances_mm, HEAD_MATCH_MM)
        yield poses.create_initial_pose(head, detected_hands), *match
        if match[1]:  # again, as if the detection were a little worse
            noise_mm = rng.normal(0, 15, 3).astype(np.float32)
            logit = head.back_facing_logit + rng.normal(0, 1.5)
            noisy_head = head._replace(skull_mm=head.skull_mm + noise_mm, back_facing_logit=logit)
            noisy_hands = [
                hand._replace(palm_mm=hand.palm_mm + rng.normal(0, 25, 3).astype(np.float32))
                for hand in detected_hands
                if rng.random() < 0.85
            ]
            yield poses.create_initial_pose(noisy_head, noisy_hands), *match


def _find_anchor_starts(
    _: Random, labelled: LabelledFrame, model: Model, classifier: Stage = BODY_CLASSIFIER
) -> Iterator[Start]:
    view, people = get_view(labelled), bodies.get_posed_people(labelled)
    modes = poses.find_body_modes(model, view, heads.scan_view(view))
    modes = modes[np.greater(classifier.infer(model, view, modes), MIN_ANCHOR_LOGIT)]
    for mode, distances_mm in zip(
        modes, bodies.measure_anchor_distances(people, modes), strict=True
    ):
        pose_mm = create_anchor_pose(mode[:3], int(mode[ANCHOR_INDEX]))
        yield pose_mm, *_find_nearest(people, distances_mm, ANCHOR_MATCH_MM)


def _find_lying_starts(rng: Random, labelled: LabelledFrame, model: Model) -> Iterator[Start]:
    """Yield the detected anchors and, as these frames are few, perturbed true ones."""
    yield from _find_anchor_starts(rng, labelled, model, LYING_BODY_CLASSIFIER)
    for person in filter(bodies.is_detectable, bodies.get_posed_people(labelled)):
        for index, anchor_mm in enumerate(compute_anchors(bodies.get_pose_mm(person))):
            noise_mm = rng.normal(0, ANCHOR_JITTER_MM, 3).astype(np.float32)
            yield create_anchor_pose(anchor_mm + noise_mm, index), person, True


def _collect_starts(job: Job, rng: Random, find_starts: StartFinder) -> PoseSamples:
    """Return the starts of every frame, and their mirror images."""
    nobody = np.full((JOINT_COUNT, 3), np.nan, np.float32), np.zeros(JOINT_COUNT, bool)
    rows = [
        (
            store_index,
            np.int32(frame_index),
            labelled.frame.camera.intrinsics,
            pose_mm,
            *((bodies.get_pose_mm(person), person.joints.visible) if person else nobody),
            is_positive,
            find_starts is not _find_head_starts,
            False,
        )
        for store_index, store in enumerate(job.data.stores)
        for frame_index, labelled in enumerate(store)
        for pose_mm, person, is_positive in find_starts(rng, labelled, job.model)
    ]
    samples = PoseSamples(*map(np.array, zip(*rows, strict=True)))
    return concatenate_samples([samples, samples.flip_samples()]).align_sides()


def get_head_starts(job: Job) -> PoseSamples:
    stages = HEAD_CLASSIFIER, HEAD_OFFSET_REGRESSOR, HAND_VISIBILITY_CLASSIFIER
    return _load_or_compute(
        job, "heads", stages, lambda rng: _collect_starts(job, rng, _find_head_starts)
    )


def _get_anchor_starts(job: Job) -> PoseSamples:
    return _load_or_compute(
        job,
        "anchors",
        [BODY_CLASSIFIER],
        lambda rng: _collect_starts(job, rng, _find_anchor_starts),
    )


def _get_person_keys(samples: PoseSamples) -> np.ndarray:
    """Return an integer that identifies the true person of each sample, flipped or not."""
    frame_keys = samples.store_indices.astype(np.int64) << 32 | samples.frame_indices
    return frame_keys << 16 | np.nan_to_num(samples.true_poses_mm[:, 0, 2]).astype(np.int64) % 2**16


def _merge_starts(job: Job, rng: Random) -> PoseSamples:
    from_heads, from_anchors = get_head_starts(job), get_stage_outputs(job, COARSE_CASCADE[-1])
    detected_keys = _get_person_keys(from_heads)[from_heads.is_positive]
    is_detected = from_anchors.is_positive & np.isin(_get_person_keys(from_anchors), detected_keys)
    keep_mask = ~is_detected | (rng.random(len(is_detected)) < DETECTED_HEAD_SAMPLING_RATE)
    return concatenate_samples([from_heads, from_anchors.select_rows(keep_mask)])


def _simulate_previous_frames(job: Job, rng: Random) -> PoseSamples:
    """Return detected and true poses as if from an earlier frame; some in frames with nobody."""
    detected = get_stage_outputs(job, POSE_CASCADE[-1])
    tracks = detected.select_rows(detected.is_positive & (detected.compute_match_fractions() > 0.4))
    is_exact = rng.random((len(tracks.poses_mm), 1, 1)) < 0.6
    poses_mm = perturb_poses(rng, np.where(is_exact, tracks.true_poses_mm, tracks.poses_mm))
    empty = detected.select_rows(np.isnan(detected.true_poses_mm[:, 0, 0]))
    departed_mm = poses_mm[rng.integers(len(poses_mm), size=len(empty.poses_mm))]
    return concatenate_samples(
        [tracks._replace(poses_mm=poses_mm), empty._replace(poses_mm=departed_mm)]
    )


def get_stage_inputs(job: Job, stage: Stage) -> PoseSamples:
    """Return the poses that a cascade's `stage` refines."""
    rng = np.random.default_rng(zlib.crc32(stage.key.encode()))
    if stage is COARSE_CASCADE[0]:
        return _get_anchor_starts(job)
    if stage is LYING_CASCADE[0]:
        return _load_or_compute(
            job,
            "lying_anchors",
            [LYING_BODY_CLASSIFIER],
            lambda rng: _collect_starts(job, rng, _find_lying_starts),
        )
    if stage is POSE_CASCADE[0]:
        return _merge_starts(job, rng)
    if stage is TRACKING_CASCADE[0]:
        return _simulate_previous_frames(job, rng)
    samples = get_stage_outputs(job, stage.dependencies[0])
    jitter_mm = JITTER_MM * rng.standard_normal(samples.poses_mm.shape, np.float32)
    if stage in LYING_CASCADE:
        jitter_mm *= LYING_JITTER_RATIO
    return samples._replace(poses_mm=samples.poses_mm + jitter_mm)


def get_stage_outputs(job: Job, stage: Stage) -> PoseSamples:
    """Return the poses after a cascade's `stage`."""

    def apply_stage(_: Random) -> PoseSamples:
        samples = get_stage_inputs(job, stage)
        predictions = samples.predict(job.data.stores, job.model.forests[stage.key])
        return samples._replace(poses_mm=stage.decode(predictions, samples.poses_mm)).align_sides()

    return _load_or_compute(job, stage.key, [stage], apply_stage)


def get_final_poses(job: Job) -> PoseSamples:
    """Return the outputs of detection and a third of those of tracking, which classifiers score."""
    tracked = get_stage_outputs(job, TRACKING_CASCADE[-1])
    keep_mask = ~tracked.is_positive | (job.rng.random(len(tracked.is_positive)) < 1 / 3)
    detected = get_stage_outputs(job, POSE_CASCADE[-1])
    return concatenate_samples([detected, tracked.select_rows(keep_mask)])
