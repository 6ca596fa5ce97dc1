"""Train a model on recordings, or evaluate one on them, for the commands and the trainer node."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kinect_rf.detector import Detector
from kinect_rf.errors import ModelError
from kinect_rf.forest import save_model
from kinect_rf.forest.diagnostics import ForestDiagnostics
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.training import outputs
from kinect_rf.training.data import dataset
from kinect_rf.training.data.dataset import DatasetFrame, DatasetReader, FrameSelection
from kinect_rf.training.evaluation.comparison import compare_models
from kinect_rf.training.evaluation.input_checks import validate_frames
from kinect_rf.training.evaluation.metrics import DetectionMetrics
from kinect_rf.training.evaluation.report import write_report
from kinect_rf.training.modes import MODEL_RECIPES, ProgressCallback
from kinect_rf.training.request import TrainingRequest
from kinect_rf.training.workers import configure_workers

# The fraction of a training run that is complete at the start of each step.
TRAINING_START, SCORING_START = 0.2, 0.9


def evaluate_model(
    paths: Sequence[Path],
    detector: Detector,
    options: ReaderOptions,
    report_progress: ProgressCallback,
    *,
    label_topic: str | None = None,
    rotation_deg: int = 0,
    mirrored: bool = False,
) -> dict[str, Any]:
    """Return the metrics of `detector` on all labelled frames of `paths`, with `notes`.

    The detector sees upright frames, so its own settings must neither rotate nor mirror.
    """
    recipe = MODEL_RECIPES[detector.model.recipe]
    options = replace(options, grey=recipe.reads_grey)
    recordings = [open_labelled(path, options, label_topic) for path in paths]
    selections = list(map(FrameSelection.from_recording, recordings))
    reader = DatasetReader(recipe.complete_ground_truth, rotation_deg, mirrored)
    frame_count, metrics = dataset.count_frames(selections), DetectionMetrics()
    frames = validate_frames(reader.read_frames(selections), frame_count, detector, mirrored)
    for index, (labelled, *_) in enumerate(frames, 1):
        metrics.add_frame(labelled, detector.detect(labelled.frame.depth_mm, labelled.frame.camera))
        report_progress(index / frame_count, "scoring")
    return metrics.to_json() | {"notes": metrics.get_notes() + reader.get_notes(recordings)}


def train_model(request: TrainingRequest, report_progress: ProgressCallback) -> dict[str, Any]:
    """Write the requested model and its report, and return the JSON report."""
    recipe, output_path = MODEL_RECIPES[request.recipe], request.out_path
    start_path = request.model_path or recipe.default_model_path
    outputs.validate_output_path(output_path, start_path)
    options = replace(request.get_reader_options(), grey=recipe.reads_grey)
    recordings = [open_labelled(path, options, request.labels or None) for path in request.paths]
    start = Detector(start_path) if start_path else None
    if start and start.model.recipe != request.recipe:
        raise ModelError(
            f"{start_path} has the recipe {start.model.recipe!r}, not {request.recipe!r}: leave "
            "the model out, or change the recipe"
        )
    mode = recipe.create_mode(request, start)
    split = dataset.split_recordings(recordings, mode.max_frame_count)
    reader = DatasetReader(recipe.complete_ground_truth, request.rotation, request.mirrored)
    expected_count, read_counts = dataset.count_frames(split.training), Counter[str]()

    def track_frames(frames: Iterable[DatasetFrame], subset: str) -> Iterator[DatasetFrame]:
        for frame in frames:
            read_counts[subset] += 1
            if subset == "training":
                report_progress(TRAINING_START * read_counts[subset] / expected_count, "reading")
            yield frame
        if not read_counts[subset]:  # the other labels have no depth frame
            raise dataset.create_too_few_frames_error(read_counts.total())

    def report_training_progress(fraction: float, description: str) -> None:
        report_progress(TRAINING_START + (SCORING_START - TRAINING_START) * fraction, description)

    frames = track_frames(reader.read_frames(split.training), "training")
    if start:
        frames = validate_frames(frames, expected_count, start, request.mirrored)
    with outputs.open_work_directory(output_path) as work_directory:
        with configure_workers(request.scheduler):
            model, diagnostics = mode.train_model(
                (frame.labelled for frame in frames), expected_count, request.seed, work_directory,
                report_training_progress,
            )  # fmt: skip
        report_progress(SCORING_START, "scoring")
        provenance = {
            "mode": mode.name,
            "seed": request.seed,
            "training_frames": read_counts["training"],
        }
        save_model(replace(model, notes=provenance), model_path := work_directory / "model.npz")
        validation_frames = track_frames(reader.read_frames(split.validation), "validation")
        comparison = compare_models(validation_frames, Detector(model_path), start)
        notes = comparison.notes + reader.get_notes(recordings)
        if (total_count := sum(map(len, recordings))) > mode.max_frame_count:
            notes.append(
                f"{read_counts.total()} of the {total_count} labelled frames are used, evenly spaced"
            )
        report = comparison.summary | provenance | _encode_diagnostics(diagnostics)
        report |= {
            "model": output_path.name,
            "inputs": [path.name for path in request.paths],
            "held_out": split.description,
            "notes": notes + outputs.back_up_model(output_path),
        }
        model_path.replace(output_path)
        write_report(output_path, report, comparison.worst_frames)
    report_progress(1, "done")
    return report


def _encode_diagnostics(diagnostics: ForestDiagnostics | None) -> dict[str, Any]:
    if diagnostics is None:
        return {"out_of_bag_error_percent": None, "importance": None}
    return {
        "out_of_bag_error_percent": round(100 * diagnostics.out_of_bag_error, 1),
        "importance": {
            "cell": diagnostics.cell_size,
            "error_rise_percent": (100 * diagnostics.permutation_importance).round(2).tolist(),
        },
    }
