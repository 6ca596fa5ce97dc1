"""Select frames to label by diversity and model uncertainty, and propose their boxes."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinect_rf import Detector, labels
from kinect_rf.errors import RecordingError
from kinect_rf.frame import Frame
from kinect_rf.people import Result
from kinect_rf.web.frame_annotation import MAX_BOXES, FrameAnnotation, LabelledBox
from kinect_rf.web.session import Session

MAX_CANDIDATES = 400
THUMBNAIL_SIZE = (32, 24)
THUMBNAIL_MAX_DEPTH_MM = 5000
UNCERTAINTY_THRESHOLD = 0.03  # the minimum score of a part that contributes to the uncertainty
UNCERTAINTY_WEIGHT = 2


def propose_first_frame(session: Session, detector: Detector) -> None:
    """Give an empty `session` one frame, so that the page opens before the ranking ends.

    Raises RecordingError if nobody is detected and the depth is out of range, as with a wrong scale.
    """
    if session.frames:
        return
    recording = session.recording
    annotation = _propose_frame(detector, *next(recording.sample_frames(1)))
    if not annotation.boxes and (diagnosis := recording.diagnose_depth_range()):
        samples = recording.sample_frames(MAX_CANDIDATES)
        if not any(_propose_frame(detector, *sample).boxes for sample in samples):
            raise RecordingError(diagnosis)
    session.add_frames([annotation])


def propose_ranked_frames(session: Session, detector: Detector, frame_count: int) -> None:
    """Add frames until `session` has `frame_count`, or the recording has no more."""
    known_keys = {frame.key for frame in session.frames}
    if len(known_keys) >= frame_count:
        return
    candidates, uncertainties, descriptors = [], [], []
    samples = session.recording.sample_frames(max(MAX_CANDIDATES, frame_count))
    while True:
        with session.lock:  # held for one read at a time, so that requests are served in between
            sample = next(samples, None)
        if sample is None:
            break
        key, frame = sample
        candidates.append(_propose_frame(detector, key, frame))
        result = _detect_with_low_thresholds(detector, frame)
        uncertainties.append(_compute_uncertainty(result))
        descriptors.append(_compute_descriptor(frame, result))
    selected_indices = select_frames(
        np.array(descriptors),
        np.array(uncertainties),
        [index for index, candidate in enumerate(candidates) if candidate.key in known_keys],
        frame_count - len(known_keys),
    )
    session.add_frames(candidates[index] for index in selected_indices)


def select_frames(
    descriptors: np.ndarray, uncertainties: np.ndarray, initial_indices: Sequence[int], count: int
) -> list[int]:
    """Return up to `count` row indices, by farthest-point sampling weighted by uncertainty.

    `descriptors` is (n, d), and `uncertainties` is (n,) in [0, 1]. The rows at `initial_indices`
    count as already selected, and are not returned.
    """
    selected_indices: list[int] = []
    distances = np.full(len(descriptors), 1e9)  # to the nearest selected row; -1 once selected

    def mark_selected(index: int) -> None:
        new_distances = np.linalg.norm(descriptors - descriptors[index], axis=1)
        np.minimum(distances, new_distances, out=distances)
        distances[index] = -1

    for index in initial_indices:
        mark_selected(index)
    weights = 1 + UNCERTAINTY_WEIGHT * uncertainties
    while len(selected_indices) < count and (distances >= 0).any():
        selected_indices.append(int(np.argmax(distances * weights)))
        mark_selected(selected_indices[-1])
    return selected_indices


def extract_boxes(result: Result, shape: tuple[int, ...]) -> tuple[LabelledBox, ...]:
    """Return the parts of `result.everyone`, clipped to an image of `shape` (height, width)."""
    height, width = shape
    boxes = []
    people = (person for person in result.everyone if any(person.parts()))
    for number, person in enumerate(people, 1):
        for label, part in person.parts():
            x0, y0, x1, y1 = np.clip(part.box, 0, (width, height) * 2).astype(int).tolist()
            if x0 < x1 and y0 < y1:
                boxes.append(LabelledBox(label, (x0, y0, x1, y1), number))
    return tuple(boxes[:MAX_BOXES])


def _propose_frame(detector: Detector, key: int, frame: Frame) -> FrameAnnotation:
    boxes = extract_boxes(detector.detect(frame.depth_mm, frame.camera), frame.depth_mm.shape)
    return FrameAnnotation(key, boxes, proposals=boxes)


def _detect_with_low_thresholds(detector: Detector, frame: Frame) -> Result:
    settings = detector.settings
    detector.settings = replace(
        settings, head_threshold=UNCERTAINTY_THRESHOLD, hand_threshold=UNCERTAINTY_THRESHOLD
    )
    try:
        return detector.detect(frame.depth_mm, frame.camera)
    finally:
        detector.settings = settings


def _compute_uncertainty(result: Result) -> float:
    """Return the largest Bernoulli variance of any part's score, scaled to [0, 1]."""
    scores = (part.score for person in result.everyone for _, part in person.parts())
    return max((4 * score * (1 - score) for score in scores), default=0.0)


def _compute_descriptor(frame: Frame, result: Result) -> np.ndarray:
    """Return thumbnails of the depth and of the head and hand mask, as one vector."""
    depth = np.minimum(frame.depth_mm.astype(np.float32) / THUMBNAIL_MAX_DEPTH_MM, 1)
    part_mask = (result.labels >= labels.HEAD) & (result.labels <= labels.RIGHT_HAND)
    return np.concatenate(
        [
            cv2.resize(image, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).ravel()
            for image in (depth, part_mask.astype(np.float32))
        ]
    )
