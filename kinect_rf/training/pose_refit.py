"""Adapt the pose stages by refitting their leaves, to joints or to head and hand boxes alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from kinect_rf import regions
from kinect_rf.detection.body import ACCURATE, PART_JOINTS, VISIBLE
from kinect_rf.detection.body_detector import BodyDetector
from kinect_rf.forest import Forest, Model, kernel
from kinect_rf.people import PART_NAMES, Person
from kinect_rf.recordings.source import sample_indices
from kinect_rf.settings import Settings
from kinect_rf.skeleton import JOINT_COUNT, JOINT_INDEX
from kinect_rf.stages import pose
from kinect_rf.stages.stage import Stage
from kinect_rf.stages.view import DepthView
from kinect_rf.training.adaptation_trainers import assign_folds, explains_residuals
from kinect_rf.training.evaluation.matching import match_people
from kinect_rf.training.evaluation.metrics import DetectionMetrics
from kinect_rf.training.samplers.perturbation import perturb_poses
from kinect_rf.training.samples import Random, TrainingData, get_view

MAX_FRAME_COUNT = 1000
MAX_SAMPLE_COUNT = 2000  # the solver's matrix is square in this
L2_REGULARIZATION = 0.3  # per tree
TOLERANCE_MM = 60  # a joint that is closer to its label is left as it is
REFITTED_STAGE_COUNT = 2  # at the end of each cascade
CANDIDATE_SETTINGS = Settings(head_threshold=0.05, max_people=32)
JOINT_TARGET_LOGITS, POSE_TARGET_LOGITS = (-1.0, 2.0), (0.0, 4.5)


class _Sample(NamedTuple):
    """A detected pose. NaN is an unknown target, whose prediction must not change."""

    view: DepthView
    frame_index: int
    pose_mm: np.ndarray
    true_pose_mm: np.ndarray = np.full((JOINT_COUNT, 3), np.nan)
    is_visible: np.ndarray = np.full(JOINT_COUNT, np.nan)
    is_person: float = np.nan


def refit_pose_stages(rng: Random, data: TrainingData, model: Model) -> Model:
    """Return `model` with the least change to its pose leaves that fits the user's frames."""
    detector, store = BodyDetector(model), data.stores[0]
    samples = [
        sample
        for index in sample_indices(len(store), MAX_FRAME_COUNT)
        for sample in _collect_samples(detector, data, index)
    ]
    if not samples:
        return model
    samples = [samples[row] for row in np.sort(rng.permutation(len(samples))[:MAX_SAMPLE_COUNT])]
    model = replace(model, forests=dict(model.forests))
    views = [sample.view for sample in samples]
    _, *columns = zip(*samples, strict=True)
    frame_indices, detected_mm, true_mm, is_visible, is_person = map(np.array, columns)
    folds = assign_folds(data, frame_indices)

    def predict_stage(stage: Stage, poses_mm: np.ndarray) -> np.ndarray:
        pairs = zip(views, poses_mm, strict=True)
        return np.array(
            [stage.predict(model, view, stage.build_queries(view, p)) for view, p in pairs]
        )

    def refit_stage(stage: Stage, poses_mm: np.ndarray, residuals: np.ndarray) -> None:
        forest = model.forests[stage.key]
        leaves = [
            kernel.find_grouped_leaves(
                forest.nodes, forest.roots, view.depth_mm, stage.build_queries(view, pose_mm)
            )
            for view, pose_mm in zip(views, poses_mm, strict=True)
        ]
        residuals = np.nan_to_num(residuals).reshape(len(leaves), -1)
        model.forests[stage.key] = add_leaf_residuals(
            rng, forest, np.array(leaves), residuals, folds
        )

    for cascade in (pose.TRACKING_CASCADE, pose.POSE_CASCADE):
        poses_mm = perturb_poses(rng, detected_mm, magnitude=0.4)
        for stage in cascade[-REFITTED_STAGE_COUNT:]:
            errors_mm = true_mm - stage.decode(predict_stage(stage, poses_mm), poses_mm)
            is_wrong = np.linalg.norm(errors_mm, axis=2, keepdims=True) > TOLERANCE_MM
            refit_stage(stage, poses_mm, errors_mm * is_wrong)
            poses_mm = stage.decode(predict_stage(stage, poses_mm), poses_mm)

    targets = np.empty((len(samples), JOINT_COUNT, 2))
    distances_mm = np.linalg.norm(true_mm - poses_mm, axis=2)
    targets[..., ACCURATE] = np.heaviside(pose.ACCURATE_WITHIN_MM - distances_mm, 0)
    targets[..., VISIBLE] = is_visible
    for stage, stage_targets, target_logits in (
        (pose.JOINT_CLASSIFIER, targets, JOINT_TARGET_LOGITS),
        (pose.POSE_CLASSIFIER, is_person, POSE_TARGET_LOGITS),
    ):
        logits = predict_stage(stage, poses_mm).reshape(stage_targets.shape)
        low, high = target_logits
        residuals = (stage_targets == 1) * (high - logits).clip(min=0)
        refit_stage(stage, poses_mm, residuals + (stage_targets == 0) * (low - logits).clip(max=0))
    return model


def add_leaf_residuals(
    rng: Random, forest: Forest, leaves: np.ndarray, residuals: np.ndarray, folds: np.ndarray
) -> Forest:
    """Fit (samples, columns) `residuals` by ridge regression on the (samples, trees) `leaves`.

    Return `forest` unchanged unless the fit generalizes between the two `folds` of the samples.
    """
    sample_count, tree_count = leaves.shape
    indicators = scipy.sparse.csr_matrix(
        (np.ones(leaves.size), leaves.ravel(), np.arange(sample_count + 1) * tree_count),
        (sample_count, len(forest.values)),
    )
    gram = (indicators @ indicators.T).toarray()
    gram[np.diag_indices(sample_count)] += L2_REGULARIZATION * tree_count
    if len(np.unique(folds)) < 2:
        return forest
    out_of_fold = np.zeros(residuals.shape)
    for is_test in (folds == 0, folds == 1):
        dual = np.linalg.solve(gram[np.ix_(~is_test, ~is_test)], residuals[~is_test])
        out_of_fold[is_test] = gram[np.ix_(is_test, ~is_test)] @ dual
    if not explains_residuals(out_of_fold, residuals):
        return forest
    dual = np.linalg.solve(gram, residuals)
    # A leaf's change is often below one quantization step, so it is rounded stochastically.
    steps = np.floor(
        indicators.T @ dual / forest.quantization_scales + rng.random(forest.values.shape)
    )
    return replace(forest, values=(forest.values + steps).clip(-127, 127).astype(np.int8))


def _collect_samples(
    detector: BodyDetector, data: TrainingData, frame_index: int
) -> Iterator[_Sample]:
    labelled = data.stores[0][frame_index]
    frame, view = labelled.frame, get_view(labelled)
    result = detector.detect_upright(frame.depth_mm, frame.camera, CANDIDATE_SETTINGS)
    matches, false_boxes = {}, set()
    if frame_index < data.first_replay_index:
        pairs = match_people(result.everyone, labelled.everyone).items()
        matches = {detected_index: labelled.everyone[index] for index, detected_index in pairs}
        errors = DetectionMetrics().add_frame(labelled, result)
        false_boxes = {error.box for error in errors if not error.is_miss}
    is_complete = not (labelled.regions == regions.UNLABELLED).any()
    for index, detected in enumerate(result.everyone):
        sample = _Sample(view, frame_index, (detected.joints.positions * 1000).astype(np.float32))
        if index in matches:
            targets = _create_targets(sample.pose_mm, matches[index], is_complete)
            sample = _Sample(view, frame_index, sample.pose_mm, *targets, is_person=1)
        yield sample._replace(is_person=0) if detected.box in false_boxes else sample


def _create_targets(
    pose_mm: np.ndarray, true: Person, is_complete: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the true pose and visibility. A hand with no box is hidden if the frame `is_complete`."""
    if true.joints:
        is_visible = true.joints.visible
        return np.where(is_visible[:, None], true.joints.positions * 1000, np.nan), is_visible
    true_mm, is_visible = np.full((JOINT_COUNT, 3), np.nan), np.full(JOINT_COUNT, np.nan)
    is_visible[list(PART_JOINTS[1:])] = 0 if is_complete else np.nan
    for name, part in true.parts():
        joint = PART_JOINTS[PART_NAMES.index(name)]
        true_mm[joint], is_visible[joint] = np.multiply(part.xyz, 1000), 1
        if name != "head":  # the wrist follows the palm
            wrist = JOINT_INDEX[name.replace("hand", "wrist")]
            true_mm[wrist] = pose_mm[wrist] + true_mm[joint] - pose_mm[joint]
    return true_mm, is_visible
