import numpy as np
import pytest

from kinect_rf import Person
from kinect_rf.errors import FrameError
from kinect_rf.messages import encode, skeletons, typestore
from kinect_rf.skeleton import JOINT_COUNT, JOINT_NAMES, Skeleton


def create_person(rng, person_id):
    positions, scores = rng.normal(size=(JOINT_COUNT, 3)), rng.random(JOINT_COUNT)
    return Person(None, id=person_id, joints=Skeleton(positions, scores, scores < 0.6))


def test_template_serializer_matches_the_generic_one():
    rng = np.random.default_rng(0)
    for trial in range(12):  # the lengths of the strings shift the alignment of every field
        people = [create_person(rng, int(10 ** rng.uniform(0, 5))) for _ in range(trial % 4)]
        for stamp_ns in rng.integers(2**60, size=2).tolist():
            header = encode.create_header(stamp_ns, "é" * (trial % 2) + "f" * trial)
            expected = typestore.serialize_message(skeletons.create_skeletons(header, people))
            assert skeletons.serialize_skeletons(header, people) == bytes(expected)


def test_message_has_one_detection_a_joint_and_round_trips():
    person = create_person(np.random.default_rng(0), 7)
    data = skeletons.serialize_skeletons(encode.create_header(1, ""), [Person(None, id=2), person])
    message = typestore.deserialize_message(data, typestore.DETECTIONS_3D)
    assert [detection.id for detection in message.detections] == [f"7/{n}" for n in JOINT_NAMES]
    hypotheses = [
        (r.hypothesis.class_id, r.hypothesis.score) for r in message.detections[1].results
    ]
    neck = person.joints["neck"]
    assert hypotheses == [("neck", neck.score), ("visible", float(neck.visible))]
    assert skeletons.read_skeletons(message) == {"7": person.joints}


def test_missing_joint_is_nan_and_unknown_joint_is_rejected():
    person = create_person(np.random.default_rng(0), 1)
    message = skeletons.create_skeletons(encode.create_header(1, ""), [person])
    del message.detections[0]
    head = skeletons.read_skeletons(message)["1"]["head"]
    assert np.isnan(head.xyz).all()
    assert not head.visible
    message.detections[0].id = "1/nose"
    with pytest.raises(FrameError, match="got '1/nose'"):
        skeletons.read_skeletons(message)
