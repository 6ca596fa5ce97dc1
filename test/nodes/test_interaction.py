"""One classifier on a scripted take: gestures, odometry, pointing, ROS4HRI and the examples."""

import math
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped, PoseStamped, TwistStamped
from hri_msgs.msg import BodyPosture, Gesture, IdsList, NormalizedRegionOfInterest2D, Skeleton2D
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from kinect_rf.messages.skeletons import read_skeletons
from support import ROOT, takes
from support.graph import CameraPublisher, Graph, get_axes, get_stamp_ns, get_xyz

TOPICS = {
    "people": Detection3DArray,
    "skeletons": Detection3DArray,
    "people/odometry": Odometry,
    "pointing": PoseStamped,
    "pointing/target": PointStamped,
    "/humans/bodies/tracked": IdsList,
    "/tf": TFMessage,
    "goal_update": PoseStamped,
    "goal_pose": PoseStamped,
    "clicked_point": PointStamped,
}
BODY_TOPICS = {
    "roi": NormalizedRegionOfInterest2D,
    "cropped": Image,
    "skeleton2d": Skeleton2D,
    "posture": BodyPosture,
    "gesture": Gesture,
    "velocity": TwistStamped,
}
WALKING_S, WAVING_S, POINTING_S = 1.6, 2.4, 5.5  # a time within each motion


def start_examples(graph):
    remappings = [f"/kinect_rf/{topic}:={graph.namespace}/{topic}" for topic in list(TOPICS)[:5]]
    ros_args = [arg for rule in (f"__ns:={graph.namespace}", *remappings) for arg in ("-r", rule)]
    return {
        name: graph.start_process(
            [sys.executable, ROOT / f"examples/{name}.py", "--ros-args", *ros_args]
        )
        for name in ("follow", "come_when_waving", "pointing")
    }


def list_body_topics(graph):
    return {
        topic
        for topic, _ in graph.node.get_publisher_names_and_types_by_node(
            "classifier", graph.namespace
        )
        if topic.startswith("/humans/bodies/") and not topic.endswith("/tracked")
    }


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """Play the take frame by frame, then an empty room for 0.5 s, then the same after 10 s."""
    scene = takes.create_interaction_scene()
    times_s, labelled_frames = takes.render_take(scene, scene.actors[0].duration_s)
    period_ns = 10**9 // takes.RATE_HZ
    with Graph(tmp_path_factory.mktemp("logs")) as graph:
        received = {topic: graph.subscribe(cls, topic) for topic, cls in TOPICS.items()}
        tracked, camera = received["/humans/bodies/tracked"], CameraPublisher(graph, None)
        camera.frame = labelled_frames[0].frame
        graph.start_node("classifier", publish_hri=True)
        timer = camera.start_stream()  # the first frame, until every subscription is matched
        body_ids = graph.wait_until(
            lambda: tracked and len(tracked[-1].ids) == 2 and tracked[-1].ids
        )
        for index, body_id in enumerate(body_ids):
            for topic, cls in BODY_TOPICS.items():
                received[index, topic] = graph.subscribe(cls, f"/humans/bodies/{body_id}/{topic}")
        examples = start_examples(graph)
        event_topics = {"pointing", "pointing/target", "goal_pose", "clicked_point"}
        graph.wait_until(
            lambda: (
                all(received[topic] for topic in received.keys() - event_topics)
                and graph.node.count_subscribers(f"{graph.namespace}/people") == 3
                and graph.node.count_subscribers(f"{graph.namespace}/pointing/target") == 2
            )
        )
        graph.spin_for(0.5)
        timer.cancel()

        def play_frame(frame, gap_ns=period_ns):
            camera.frame = frame
            camera.publish_messages(*camera.create_messages(gap_ns))
            graph.wait_until(lambda: get_stamp_ns(tracked[-1]) == camera.stamp_ns)
            return camera.stamp_ns

        stamps_ns = [play_frame(labelled.frame) for labelled in labelled_frames]
        empty = replace(camera.frame, depth_mm=np.zeros_like(camera.frame.depth_mm))
        occluded_ns = [play_frame(empty) for _ in range(8)][-1]
        occluded_topics = list_body_topics(graph)
        graph.wait_until(lambda: get_stamp_ns(received["goal_update"][-1]) == occluded_ns)
        ended_ns = play_frame(empty, 10**10)
        graph.wait_until(lambda: "lost person" in examples["follow"].read_log())
        graph.spin_for(0.5)
        ended_topics = list_body_topics(graph)

        play_frame(labelled_frames[0].frame, 10**9)
        returned_ids = tracked[-1].ids
        graph.wait_until(lambda: not tracked[-1].ids)  # the frames have stopped
        graph.wait_until(lambda: not list_body_topics(graph))

    def get_index(time_s):
        return int(np.searchsorted(times_s, time_s))

    def get_messages(topic, time_s=None, stamp_ns=None):
        stamp_ns = stamp_ns or stamps_ns[get_index(time_s)]
        messages = received[topic]
        if topic == "/tf":
            messages = [transform for message in messages for transform in message.transforms]
        return [message for message in messages if get_stamp_ns(message) == stamp_ns]

    def get_true_person(actor_index, time_s):
        return next(
            p for p in labelled_frames[get_index(time_s)].everyone if p.id == actor_index + 1
        )

    return SimpleNamespace(
        received=received,
        body_ids=body_ids,
        person_ids=[body_id[4:] for body_id in body_ids],
        returned_ids=returned_ids,
        occluded_ns=occluded_ns,
        ended_ns=ended_ns,
        occluded_topics=occluded_topics,
        ended_topics=ended_topics,
        get_messages=get_messages,
        get_true_person=get_true_person,
        get_frame=lambda time_s: labelled_frames[get_index(time_s)].frame,
        get_time_s=lambda message: (get_stamp_ns(message) - stamps_ns[0]) / 1e9,
        true_target=(np.linalg.inv(scene.get_camera_pose(0)) @ (*takes.POINTING_TARGET, 1))[:3],
    )


def test_people_hold_the_posture_and_the_gestures(take):
    for time_s, gesture in ((WAVING_S, "waving"), (POINTING_S, "pointing")):
        (message,) = take.get_messages("people", time_s)
        gesturing, walking = (
            [r.hypothesis.class_id for r in d.results] for d in message.detections
        )
        assert [detection.id for detection in message.detections] == take.person_ids
        assert gesturing[:2] == walking == ["person", "standing"]
        assert gesture in gesturing[2:]


def test_odometry_gives_the_pelvis_and_a_twist_in_the_bodys_frame(take):
    messages = take.get_messages("people/odometry", WALKING_S)
    assert [m.child_frame_id for m in messages] == [f"person_{n}_pelvis" for n in take.person_ids]
    for index, (message, speed_m_s) in enumerate(
        zip(messages, (0, takes.WALKING_SPEED_M_S), strict=True)
    ):
        pose, twist = message.pose.pose, get_xyz(message.twist.twist.linear)
        pelvis = take.get_true_person(index, WALKING_S).joints["pelvis"]
        assert message.header.frame_id == "other_optical"
        assert math.dist(get_xyz(pose.position), pelvis.xyz) < 0.15
        assert math.dist(get_axes(pose.orientation) @ twist, (speed_m_s, 0, 0)) < 0.25
        assert twist[0] == pytest.approx(speed_m_s, abs=0.3)  # people walk forwards


def test_occluded_tracks_have_odometry_until_they_end(take):
    visible = take.get_messages("people/odometry", POINTING_S)
    occluded = take.get_messages("people/odometry", stamp_ns=take.occluded_ns)
    assert take.get_messages("people", stamp_ns=take.occluded_ns)[0].detections == []
    assert {m.child_frame_id for m in occluded} == {m.child_frame_id for m in visible}
    assert min(m.pose.covariance[0] for m in occluded) > max(m.pose.covariance[0] for m in visible)
    assert take.get_messages("people/odometry", stamp_ns=take.ended_ns) == []


def test_pointing_gives_a_ray_through_the_target_only_while_someone_points(take):
    (ray,), (target,) = (take.get_messages(t, POINTING_S) for t in ("pointing", "pointing/target"))
    offset = np.subtract(get_xyz(target.point), get_xyz(ray.pose.position))
    assert np.allclose(get_axes(ray.pose.orientation)[:, 0], offset / np.linalg.norm(offset))
    assert math.dist(get_xyz(target.point), take.true_target) < 0.5
    assert min(map(take.get_time_s, take.received["pointing"])) > WAVING_S


def test_hri_bodies_keep_their_publishers_until_their_tracks_end(take):
    assert take.get_messages("/humans/bodies/tracked", POINTING_S)[0].ids == take.body_ids
    assert take.get_messages("/humans/bodies/tracked", stamp_ns=take.occluded_ns)[0].ids == []
    assert take.occluded_topics == {
        f"/humans/bodies/{body_id}/{topic}" for body_id in take.body_ids for topic in BODY_TOPICS
    }
    assert take.ended_topics == set()
    assert len(set(take.returned_ids) - set(take.body_ids)) == 2


def test_hri_roi_cropped_and_skeleton_match_the_image(take):
    frame, expected = take.get_frame(WAVING_S), take.get_true_person(0, WAVING_S)
    (roi,), (cropped,), (skeleton,) = (
        take.get_messages((0, topic), WAVING_S) for topic in ("roi", "cropped", "skeleton2d")
    )
    size = frame.depth_mm.shape[::-1]
    box = np.multiply((roi.xmin, roi.ymin, roi.xmax, roi.ymax), size * 2).round().astype(int)
    x0, y0, x1, y1 = box
    assert np.abs(box - expected.box).max() < 20
    assert roi.c > 0.6
    assert (cropped.encoding, cropped.width, cropped.height) == ("16UC1", x1 - x0, y1 - y0)
    assert bytes(cropped.data) == frame.depth_mm[y0:y1, x0:x1].tobytes()
    for keypoint, joint in (
        (Skeleton2D.NOSE, "head"),
        (Skeleton2D.RIGHT_WRIST, "right_wrist"),
        (Skeleton2D.LEFT_SHOULDER, "left_shoulder"),
        (Skeleton2D.LEFT_KNEE, "left_knee"),
    ):
        point = skeleton.skeleton[keypoint]
        pixel = frame.camera.project(np.array(expected.joints[joint].xyz))
        assert math.dist(np.multiply((point.x, point.y), size), pixel) < 12
        assert point.c > 0.3
    assert [point.c for point in skeleton.skeleton[Skeleton2D.LEFT_EYE :]] == [0] * 4


def test_hri_posture_gesture_and_velocity_describe_each_body(take):
    for index, gesture in enumerate((Gesture.WAVING, Gesture.OTHER)):
        assert take.get_messages((index, "posture"), WAVING_S)[0].posture == BodyPosture.STANDING
        assert take.get_messages((index, "gesture"), WAVING_S)[0].gesture == gesture
    (velocity,) = take.get_messages((1, "velocity"), WALKING_S)
    assert velocity.header.frame_id == f"body_{take.body_ids[1]}"
    assert velocity.twist.linear.x == pytest.approx(takes.WALKING_SPEED_M_S, abs=0.3)


def test_hri_frames_compose_to_the_joints(take):
    body_id, (message,) = take.body_ids[0], take.get_messages("skeletons", WAVING_S)
    joints = read_skeletons(message)[take.person_ids[0]]
    links = {
        stamped.child_frame_id.removesuffix(f"_{body_id}"): stamped
        for stamped in take.get_messages("/tf", WAVING_S)
        if stamped.child_frame_id.endswith(body_id)
    }
    body = links.pop("body")
    origin, axes = get_xyz(body.transform.translation), get_axes(body.transform.rotation)
    assert body.header.frame_id == "other_optical"
    assert np.allclose(origin, np.add(joints["left_hip"].xyz, joints["right_hip"].xyz) / 2)
    assert axes[2, 0] < -0.8 and axes[1, 2] < -0.9  # facing the camera, and upright
    assert (len(links), {link.header.frame_id for link in links.values()}) == (
        14,
        {f"body_{body_id}"},
    )
    for link, joint in (("head", "head"), ("r_wrist", "right_wrist"), ("l_ankle", "left_ankle")):
        offset = get_xyz(links[link].transform.translation)
        assert np.allclose(origin + axes @ offset, joints[joint].xyz)


def test_the_follow_example_stays_on_one_person_through_an_occlusion(take):
    poses = {
        get_stamp_ns(message): message.pose.pose
        for message in take.received["people/odometry"]
        if message.child_frame_id == f"person_{take.person_ids[0]}_pelvis"
    }
    goals = [g for g in take.received["goal_update"] if get_stamp_ns(g) < take.ended_ns]
    assert get_stamp_ns(goals[-1]) == take.occluded_ns
    assert len(goals) > POINTING_S * takes.RATE_HZ
    assert all(goal.pose == poses[get_stamp_ns(goal)] for goal in goals)


def test_the_waving_example_sends_one_goal_that_faces_the_person(take):
    (goal,) = take.received["goal_pose"]
    pelvis = take.get_true_person(0, take.get_time_s(goal)).joints["pelvis"]
    one_metre_ahead = get_xyz(goal.pose.position) + get_axes(goal.pose.orientation)[:, 0]
    assert take.get_time_s(goal) <= WAVING_S
    assert math.dist(one_metre_ahead, pelvis.xyz) < 0.15
    assert goal.pose.position.z == pytest.approx(pelvis.xyz[2] - 1, abs=0.2)


def test_the_pointing_example_selects_the_target(take):
    selection = take.received["clicked_point"][-1]
    assert math.dist(get_xyz(selection.point), take.true_target) < 0.5
    assert take.get_time_s(selection) >= take.get_time_s(take.received["pointing/target"][0]) + 0.99
