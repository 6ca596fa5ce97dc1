"""Replay tracks through the recognizer, and tabulate its answers."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kinect_rf.gestures import ActivityRecognizer
from kinect_rf.gestures.body_frame import TICK_RATE_HZ
from kinect_rf.gestures.hough import NO_GESTURE, HoughForest
from kinect_rf.skeleton import JOINT_COUNT, Skeleton
from kinect_rf.stages.view import DepthView
from kinect_rf.training.gestures.examples import NONE_NAME, Example

_EMPTY_VIEW = DepthView.from_image(np.zeros((1, 1), np.uint16), (1.0, 1.0, 0.0, 0.0))


def predict_gestures(forest: HoughForest, poses: np.ndarray) -> list[int]:
    """Return the gesture index, or NO_GESTURE, at each tick of (ticks, joints, 3) `poses`."""
    recognizer = ActivityRecognizer(forest)
    scores, visible = np.ones(JOINT_COUNT), np.ones(JOINT_COUNT, bool)
    gestures = []
    for tick, pose in enumerate(poses):
        recognizer.update_track(
            0, Skeleton(pose, scores, visible), _EMPTY_VIEW, tick / TICK_RATE_HZ
        )
        event = recognizer.get_event(0)
        gestures.append(forest.names.index(event.name) if event else NO_GESTURE)
    return gestures


@dataclass
class ConfusionTable:
    """Results on examples that were held out of training."""

    names: tuple[str, ...]
    predictions: list[tuple[Example, int]] = field(default_factory=list)
    """Each gesture example, with the gesture that was reported for longest, or NO_GESTURE."""
    false_events: Counter[int] = field(default_factory=Counter)
    """The number of events of each gesture in the counter-examples."""
    counter_example_ticks: int = 0

    def add_example(self, example: Example, gestures: Sequence[int]) -> None:
        """Count the per-tick `gestures` that were reported on `example`."""
        if example.gesture == NO_GESTURE:
            self.counter_example_ticks += len(gestures)
            self.false_events.update(
                key for key, _ in itertools.groupby(gestures) if key != NO_GESTURE
            )
        else:
            counts = Counter(gesture for gesture in gestures if gesture != NO_GESTURE)
            self.predictions.append(
                (example, max(counts, key=counts.__getitem__, default=NO_GESTURE))
            )

    def format_report(self) -> str:
        """Return the table, with a row for each true gesture, and the examples that it got wrong."""
        counts = Counter((example.gesture, prediction) for example, prediction in self.predictions)
        gestures = range(len(self.names))
        names = (*self.names, NONE_NAME)  # NO_GESTURE indexes the last
        width = max(map(len, names))

        def format_row(label: str, cells: Sequence[object], last_cell: object) -> str:
            row = "".join(f"{cell or '.':>3}" for cell in cells)
            return f"{label:{width + 4}}{row}{last_cell or '.':>6}"

        lines = [format_row("", [gesture + 1 for gesture in gestures], NONE_NAME)]
        for row, name in enumerate(self.names):
            cells = [counts[row, column] for column in gestures]
            lines.append(format_row(f"{row + 1:3} {name}", cells, counts[row, NO_GESTURE]))
        lines.append(format_row(f"    {NONE_NAME}", [self.false_events[g] for g in gestures], "-"))
        lines += [
            f"{example.path}: recognized as {names[prediction]}"
            for example, prediction in self.predictions
            if prediction != example.gesture
        ]
        lines.append(
            f"cross-validation: {sum(counts[gesture, gesture] for gesture in gestures)} of "
            f"{len(self.predictions)} examples correct; {self.false_events.total()} false events in "
            f"{self.counter_example_ticks / TICK_RATE_HZ / 60:.0f} min of other motion"
        )
        return "\n".join(lines)
