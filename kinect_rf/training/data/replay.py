"""The replay frames: synthetic scenes of every kind, on which adaptation must change nothing."""

import json
from collections.abc import Iterator

import cv2

from kinect_rf.annotation import LABELS_BY_CLASS_ID, BoxAnnotation, GroundTruth
from kinect_rf.camera import Camera
from kinect_rf.detector import Detector
from kinect_rf.files import REPLAY_FRAMES
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.training.data.ground_truth import complete_ground_truth


def label_replay_frames(detector: Detector) -> Iterator[LabelledFrame]:
    """Yield each replay frame with the output of `detector` as its ground truth."""
    for name, intrinsics in json.loads((REPLAY_FRAMES / "cameras.json").read_text()).items():
        depth_mm = cv2.imread(str(REPLAY_FRAMES / name), cv2.IMREAD_UNCHANGED)
        assert depth_mm is not None, name
        frame = Frame(depth_mm, Camera(*intrinsics))
        result = detector.detect(frame.depth_mm, frame.camera)
        people = {str(index): person for index, person in enumerate(result.everyone)}
        boxes = [
            BoxAnnotation(LABELS_BY_CLASS_ID[part_name], part.box, key, part.xyz)
            for key, person in people.items()
            for part_name, part in person.parts()
        ]
        skeletons = {key: person.joints for key, person in people.items() if person.joints}
        yield complete_ground_truth(frame, GroundTruth(result.labels, boxes, skeletons))
