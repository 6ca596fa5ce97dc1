"""Reject recordings whose orientation or depth scale a model shows to be wrong."""

import itertools
from collections.abc import Iterable, Iterator

from kinect_rf.detector import Detector
from kinect_rf.errors import RecordingError
from kinect_rf.training.data.dataset import DatasetFrame
from kinect_rf.training.evaluation.metrics import DetectionMetrics

CHECKED_FRAME_COUNT = 100  # about this many of all frames
MIN_SWAPPED_HAND_COUNT = 4
MIN_SWAPPED_RATIO = 3  # to the hands on the labelled side


def validate_frames(
    frames: Iterable[DatasetFrame], frame_count: int, detector: Detector, mirrored: bool
) -> Iterator[DatasetFrame]:
    """Yield `frames`, and raise RecordingError after a recording that contradicts `detector`.

    `frame_count` is their approximate number, and `mirrored` the option they were read with.
    """
    stride = max(frame_count // CHECKED_FRAME_COUNT, 1)
    for recording, group in itertools.groupby(frames, key=lambda frame: frame.recording):
        metrics = DetectionMetrics()
        for index, dataset_frame in enumerate(group):
            if index % stride == 0:
                frame = dataset_frame.labelled.frame
                result = detector.detect(frame.depth_mm, frame.camera)
                metrics.add_frame(dataset_frame.labelled, result)
            yield dataset_frame
        same_count, swapped_count = metrics.counts["same_side"], metrics.counts["opposite_side"]
        if swapped_count >= max(MIN_SWAPPED_HAND_COUNT, MIN_SWAPPED_RATIO * same_count):
            advice = "are not mirrored, remove" if mirrored else "are mirrored, give"
            raise RecordingError(
                f"{recording.path}: the model detects {swapped_count} of "
                f"{same_count + swapped_count} hands on the side opposite to their labels. If the "
                f"images {advice} --mirrored (to a node: the mirrored parameter); otherwise label "
                "left and right as the person's own"
            )
        if not metrics.counts["detections"] and (
            cause := recording.recording.diagnose_depth_range()
        ):
            raise RecordingError(f"{recording.path}: {cause}")
