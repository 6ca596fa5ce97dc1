"""The builders of the classifier's messages, on people whose joints are known."""

from dataclasses import replace

import numpy as np
import pytest
from hri_msgs.msg import Gesture, Skeleton2D
from scipy.spatial.transform import Rotation
from visualization_msgs.msg import Marker

from kinect_rf.geometry import quaternion_to_matrix
from kinect_rf.gestures import BUILT_IN_GESTURES, POSTURES
from kinect_rf.messages import encode, typestore
from kinect_rf.messages.parts import serialize_detections
from kinect_rf.messages.people import BOX_MARGIN_M, compute_body_orientation, create_people
from kinect_rf.nodes import hri_messages, markers, transforms
from kinect_rf.people import Part, Person, TrackState
from kinect_rf.skeleton import JOINT_NAMES
from support.graph import get_xyz, get_xyzw
from support.people import PELVIS_XYZ, create_standing_person

HEADER = encode.create_header(1_700_000_000_123_456_789, "optical")


@pytest.mark.parametrize("seed", range(24))
def test_direct_serialization_equals_the_rosbags_serializer(seed):
    rng = np.random.default_rng(seed)

    def create_part():
        xyz, spread, orientation = (tuple(rng.random(size).tolist()) for size in (3, 3, 4))
        optional = {"spread": spread, "orientation": orientation}
        fields = {name: value for name, value in optional.items() if rng.random() < 0.7}
        return Part(tuple(rng.integers(0, 640, 4).tolist()), xyz, rng.random(), **fields)

    people = [
        Person(*(create_part() if rng.random() < 0.7 else None for _ in range(3)), id=7**index)
        for index in range(seed % 6)
    ]
    header = encode.create_header(int(rng.integers(2 * 10**18)), "caméra_optical"[: seed % 13])
    expected = typestore.serialize_message(encode.create_detections(header, people))
    assert serialize_detections(header, people) == bytes(expected)


@pytest.mark.parametrize("seed", range(5))
def test_a_person_is_posed_at_the_pelvis_with_x_forward(seed):
    axes = Rotation.random(random_state=seed).as_matrix()
    (detection,) = create_people(HEADER, [create_standing_person(axes.T, id=4)]).detections
    pose, bbox = detection.results[0].pose.pose, detection.bbox
    assert detection.id == "4"
    assert get_xyz(pose.position) == PELVIS_XYZ
    assert np.allclose(quaternion_to_matrix(get_xyzw(pose.orientation)), axes)
    assert bbox.center.orientation == pose.orientation
    assert np.allclose(get_xyz(bbox.center.position), PELVIS_XYZ - 0.1 * axes[:, 2])
    assert np.allclose(get_xyz(bbox.size), np.add((0, 0.6, 1.6), 2 * BOX_MARGIN_M))


def test_x_is_forward_in_a_mirrored_image():
    joints = create_standing_person(((0, 0, -1), (-1, 0, 0), (0, -1, 0))).joints
    forward, _, up = quaternion_to_matrix(compute_body_orientation(joints, mirrored=True)).T
    assert np.allclose([forward, up], [(0, 0, -1), (0, -1, 0)])


def test_collapsed_joints_give_a_valid_orientation():
    joints = create_standing_person().joints.with_positions(np.ones((17, 3)))
    assert compute_body_orientation(joints) == (0, 0, 0, 1)


def test_rendered_ground_truth_faces_as_labelled(waving):
    (person,), (facing,) = waving.people, waving.facing
    forward, _, up = quaternion_to_matrix(compute_body_orientation(person.joints)).T
    assert facing > 0.8
    assert -forward[2] == pytest.approx(facing, abs=0.15)
    assert up[1] < -0.9


def test_hypotheses_are_person_then_posture_then_gestures():
    state = TrackState(PELVIS_XYZ, (0, 0, 0), 0.01, 0.2)
    person = create_standing_person(posture="sitting", gestures={"waving": 0.7}, state=state)
    message = create_people(HEADER, [person, create_standing_person(head=None, id=2)])
    message = typestore.deserialize_message(
        typestore.serialize_message(message), typestore.DETECTIONS_3D
    )
    assert [
        [(result.hypothesis.class_id, result.hypothesis.score) for result in detection.results]
        for detection in message.detections
    ] == [[("person", 0.8), ("sitting", 1), ("waving", 0.7)], [("person", 0.8)]]
    assert list(message.detections[0].results[0].pose.covariance[:15:7]) == [0.01] * 3


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ((), Gesture.OTHER),
        (("pointing",), Gesture.OTHER),
        (("left_hand_raised",), Gesture.LEFT_HAND_RAISED),
        (("left_hand_raised", "right_hand_raised"), Gesture.BOTH_HANDS_RAISED),
        (("right_hand_raised", "waving"), Gesture.WAVING),
    ],
)
def test_an_hri_gesture_is_the_most_specific_one(names, expected):
    person = create_standing_person(gestures=dict.fromkeys(names, 1.0))
    assert hri_messages.create_gesture(HEADER, person).gesture == expected


def test_the_hri_tables_use_the_recognizers_names():
    assert tuple(hri_messages.POSTURES) == POSTURES
    hri_names = {name for names, _ in hri_messages.GESTURES for name in names}
    assert hri_names == set(BUILT_IN_GESTURES) - {"pointing"}


def test_hri_keypoints_outside_the_image_are_clipped_and_have_no_confidence(waving):
    person = create_standing_person()  # whose ankles are below the image
    keypoints = hri_messages.create_skeleton_2d(HEADER, waving.frame, person).skeleton
    ankle, knee = keypoints[Skeleton2D.LEFT_ANKLE], keypoints[Skeleton2D.LEFT_KNEE]
    assert (ankle.y, ankle.c, knee.c) == (1, 0, pytest.approx(person.joints["left_knee"].score))


def test_transforms_hold_every_joint_but_only_visible_parts():
    person = create_standing_person(head=None, id=3)
    message = transforms.create_people_transforms(HEADER, [person], "p", mirrored=False)
    actual = {stamped.child_frame_id: stamped.transform for stamped in message.transforms}
    assert actual.keys() == {f"p3_{name}" for name in JOINT_NAMES} - {"p3_head", "p3_right_hand"}
    for name, transform in actual.items():
        assert get_xyz(transform.translation) == person.joints[name.removeprefix("p3_")].xyz
    assert np.allclose(
        quaternion_to_matrix(get_xyzw(actual["p3_pelvis"].rotation))[:, 0], (0, 0, -1)
    )
    assert transforms.create_people_transforms(HEADER, [], "p", mirrored=False) is None


def test_markers_show_the_skeleton_of_a_headless_person():
    person = create_standing_person(id=3)
    clear, *added = markers.create_markers(HEADER, [replace(person, head=None)]).markers
    actual = {marker.ns: marker for marker in added}
    assert clear.action == Marker.DELETEALL
    assert actual.keys() == {"left_hand", "id", "skeleton"}
    assert (actual["id"].text, {marker.id for marker in added}) == ("3", {3})
    names = {joint.xyz: name for name, joint in person.joints.items()}
    endpoints = [names[get_xyz(point)] for point in actual["skeleton"].points]
    bones = set(zip(endpoints[::2], endpoints[1::2], strict=True))
    assert len(bones) == 16
    assert {("neck", "head"), ("left_knee", "left_ankle")} < bones
    assert [
        name
        for name, colour in zip(endpoints, actual["skeleton"].colors, strict=True)
        if colour == markers.ESTIMATED_BONE_COLOUR
    ] == ["left_ankle", "right_ankle"]
