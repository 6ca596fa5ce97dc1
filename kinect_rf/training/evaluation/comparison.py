"""Compare a new model with the starting model on the validation frames."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from kinect_rf.detector import Detector
from kinect_rf.people import Person
from kinect_rf.training.data.dataset import DatasetFrame
from kinect_rf.training.evaluation.metrics import DetectionError, DetectionMetrics

WORST_FRAME_COUNT = 6
MIN_RELIABLE_PART_COUNT = 50  # fewer labelled parts cannot separate two models with confidence
MAX_MISSED_PROPOSAL_FRACTION = 0.25


class ScoredFrame(NamedTuple):
    """A validation frame. The dictionaries have the key "new" and, if there is one, "start"."""

    frame: DatasetFrame
    detections: dict[str, list[Person]]
    errors: dict[str, list[DetectionError]]


class Comparison(NamedTuple):
    summary: dict[str, Any]
    """The JSON report's `new`, `start`, `accepted_boxes`, `worse` and `verdict`."""
    worst_frames: list[ScoredFrame]
    """Those with the most errors of the new model, worst first."""
    notes: list[str]


def compare_models(
    frames: Iterable[DatasetFrame], new: Detector, start: Detector | None
) -> Comparison:
    """Score both detectors on `frames`, which are read once and not retained."""
    detectors = {"new": new} | ({"start": start} if start else {})
    metrics = {key: DetectionMetrics() for key in detectors}
    proposal_count, missed_counts = 0, Counter[str]()
    worst_frames: list[ScoredFrame] = []
    for dataset_frame in frames:
        labelled, proposals = dataset_frame.labelled, dataset_frame.proposal_boxes
        scored = ScoredFrame(dataset_frame, {}, {})
        proposal_count += len(proposals)
        for key, detector in detectors.items():
            result = detector.detect(labelled.frame.depth_mm, labelled.frame.camera)
            scored.detections[key] = result.everyone
            scored.errors[key] = metrics[key].add_frame(labelled, result)
            missed_boxes = {error.box for error in scored.errors[key] if error.is_miss}
            missed_counts[key] += len(missed_boxes & proposals)
        if any(scored.errors.values()):
            worst_frames.append(scored)
            worst_frames.sort(key=lambda each: [-len(errors) for errors in each.errors.values()])
            del worst_frames[WORST_FRAME_COUNT:]
    summary: dict[str, Any] = {"start": None} | {key: metrics[key].to_json() for key in metrics}
    summary["accepted_boxes"] = {
        "count": proposal_count,
        "missed_by_new": missed_counts["new"],
        "missed_by_start": missed_counts["start"] if start else None,
    }
    summary["worse"], summary["verdict"] = decide_verdict(summary)
    return Comparison(summary, worst_frames, metrics["new"].get_notes())


def _format_errors(count: int) -> str:
    return f"{count} error{'s' * (count != 1)}"


def decide_verdict(summary: dict[str, Any]) -> tuple[bool, str]:
    """Return whether the new model is worse, and a sentence that says so.

    A box that was accepted unchanged is a model's own output, so that model cannot miss it. Misses
    of such boxes count only if there are too many to be explained by that bias.
    """
    new, start, accepted = summary["new"], summary["start"], summary["accepted_boxes"]
    frames = f"in {new['frames']} held-out frames"
    is_small = new["heads"] + new["hands"] < MIN_RELIABLE_PART_COUNT
    caveat = " So few frames give only a rough estimate." if is_small else ""
    if start is None:
        return False, f"The new model has {_format_errors(new['errors'])} {frames}.{caveat}"
    new_count, start_count, explanation = new["errors"], start["errors"], ""
    if accepted["count"]:
        excess_count = accepted["missed_by_new"] - accepted["missed_by_start"]
        explanation = (
            f" Of the {new['heads'] + new['hands']} boxes, {accepted['count']} are proposals that "
            f"were accepted unchanged. The new model misses {accepted['missed_by_new']} of them"
        )
        if excess_count > max(MAX_MISSED_PROPOSAL_FRACTION * accepted["count"], 1):
            explanation += ", which is too many to leave out."
        else:
            new_count -= accepted["missed_by_new"]
            start_count -= accepted["missed_by_start"]
            explanation += "; they are left out of this verdict."
    is_worse = new_count > start_count
    relation = (
        "WORSE than" if is_worse else "better than" if new_count < start_count else "level with"
    )
    return is_worse, (
        f"The new model is {relation} the starting model: {_format_errors(new_count)} {frames}, against "
        f"{start_count}.{explanation}{caveat}"
    )
