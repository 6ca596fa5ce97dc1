"""Split labelled recordings into training and validation frames, and read them upright."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kinect_rf import labels, regions
from kinect_rf.annotation import GroundTruth
from kinect_rf.errors import RecordingError
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.geometry import Box
from kinect_rf.input_transform import transform_labelled_frame
from kinect_rf.recordings.labelled import ANNOTATE_HINT, LabelledRecording
from kinect_rf.recordings.source import sample_indices

VALIDATION_FRACTION = 0.2
VALIDATION_RECORDING_FRACTIONS = (0.1, 0.35)  # a last recording of this size is held out whole
MAX_VALIDATION_FRAME_COUNT = 400
AGREEMENT_NOTE = (
    "the labels are the classifier's own, so these metrics measure agreement with it, not accuracy"
)


class FrameSelection(NamedTuple):
    """Of `sample_count` evenly spaced frames of `recording`, those at `indices`."""

    recording: LabelledRecording
    sample_count: int
    indices: range

    @classmethod
    def from_recording(cls, recording: LabelledRecording) -> "FrameSelection":
        """Select every frame."""
        return cls(recording, len(recording), range(len(recording)))


class DatasetSplit(NamedTuple):
    training: list[FrameSelection]
    validation: list[FrameSelection]
    description: str
    """Which frames are held out, for the report."""


class DatasetFrame(NamedTuple):
    labelled: LabelledFrame
    recording: LabelledRecording
    frame_number: int
    """As the labelling page showed it, or else the 1-based position among the labelled frames."""
    proposal_boxes: frozenset[Box] = frozenset()
    """The boxes that a model proposed, and that were accepted unchanged."""


def count_frames(selections: Sequence[FrameSelection]) -> int:
    """Return the number of selected frames. Fewer are read if some labels have no depth frame."""
    return sum(len(selection.indices) for selection in selections)


def split_recordings(recordings: Sequence[LabelledRecording], max_frame_count: int) -> DatasetSplit:
    """Subsample `recordings` to about `max_frame_count` frames, and hold out the latest."""
    total_count = sum(map(len, recordings))
    fractions = [VALIDATION_FRACTION] * len(recordings)
    description = "the last fifth, in time, of each recording"
    min_fraction, max_fraction = VALIDATION_RECORDING_FRACTIONS
    if min_fraction <= len(recordings[-1]) / total_count <= max_fraction:
        fractions = [0.0] * (len(recordings) - 1) + [1.0]
        description = f"the whole of {recordings[-1].path.name}"
    sampling_rate = min(max_frame_count / total_count, 1)
    stride = math.ceil(total_count * sampling_rate * fractions[-1] / MAX_VALIDATION_FRAME_COUNT)
    split = DatasetSplit([], [], description)
    for recording, fraction in zip(recordings, fractions, strict=True):
        count = math.ceil(len(recording) * sampling_rate)
        boundary = round(count * (1 - fraction))
        split.training.append(FrameSelection(recording, count, range(boundary)))
        split.validation.append(FrameSelection(recording, count, range(boundary, count, stride)))
    if not count_frames(split.training) or not count_frames(split.validation):
        raise create_too_few_frames_error(total_count)
    return split


def create_too_few_frames_error(frame_count: int) -> RecordingError:
    """Return the error for a data set that leaves the training or the validation set empty."""
    return RecordingError(
        f"{frame_count} labelled frames are too few for training and validation: {ANNOTATE_HINT}, "
        "five or more"
    )


@dataclass
class DatasetReader:
    """Reads frames in the upright pinhole view, and counts the ground truth that it cannot use."""

    complete_ground_truth: Callable[[Frame, GroundTruth], LabelledFrame]
    rotation_deg: int
    mirrored: bool
    _counts: Counter[str] = field(default_factory=Counter, init=False)

    def read_frames(self, selections: Sequence[FrameSelection]) -> Iterator[DatasetFrame]:
        """Yield the selected frames, then raise RecordingError if no label so far was usable."""
        for recording, sample_count, indices in selections:
            positions = sample_indices(len(recording), sample_count)
            for index, pair in enumerate(recording.read_pairs(sample_count) if indices else ()):
                if index in indices:
                    frame, ground_truth = transform_labelled_frame(
                        *pair, self.rotation_deg, self.mirrored
                    )
                    labelled = self.complete_ground_truth(frame, ground_truth)
                    self._count_labels(labelled, ground_truth)
                    proposals = (each.box for each in ground_truth.boxes or () if each.is_proposal)
                    number = pair[1].frame_number or positions[index] + 1
                    yield DatasetFrame(labelled, recording, number, frozenset(proposals))
                if index >= indices[-1] and indices.stop < sample_count:
                    break
        if not self._counts["people"] and (problems := self._describe_unused_labels()):
            causes = (each.recording.recording.diagnose_depth_range() for each in selections)
            raise RecordingError(
                next(filter(None, causes), None)
                or f"the ground truth has no usable head or hand ({'; '.join(problems)}): label "
                f"heads {labels.HEAD} and hands {labels.HAND}, {labels.LEFT_HAND} or "
                f"{labels.RIGHT_HAND}, or {ANNOTATE_HINT}"
            )

    def get_notes(self, recordings: Sequence[LabelledRecording]) -> list[str]:
        """Return the warnings about `recordings`, and about the frames that were read."""
        notes = [f"{each.path.name}: {note}" for each in recordings for note in each.notes]
        notes += self._describe_unused_labels()
        return notes + [AGREEMENT_NOTE] * any(each.predictions for each in recordings)

    def _count_labels(self, labelled: LabelledFrame, ground_truth: GroundTruth) -> None:
        part_count = sum(1 for person in labelled.everyone for _ in person.parts())
        self._counts["people"] += len(labelled.everyone)
        self._counts["boxes"] += max(len(ground_truth.boxes or ()) - part_count, 0)
        if not labelled.everyone and (labelled.regions != regions.BACKGROUND).any():
            self._counts["frames"] += 1

    def _describe_unused_labels(self) -> list[str]:
        descriptions = {
            "frames": f"frames have labelled pixels, such as {labels.UNLABELLED} (unlabelled), but "
            "no usable head or hand",
            "boxes": "boxes are left out, as they contain no depth reading of their part",
        }
        return [
            f"{self._counts[key]} {text}" for key, text in descriptions.items() if self._counts[key]
        ]
