"""`target_frame`: the geometry in this process, and a classifier with the real tf2_ros."""

import importlib.util
import math
from dataclasses import replace

import numpy as np
import pytest
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from kinect_rf import Camera, Detector, Pipeline
from kinect_rf.geometry import Ray
from kinect_rf.messages import encode
from kinect_rf.messages.skeletons import read_skeletons
from kinect_rf.messages.typestore import DETECTIONS_3D, create_message, deserialize_message
from kinect_rf.nodes import transforms
from kinect_rf.nodes.managed import publish_message
from kinect_rf.nodes.options import ClassifierOptions
from kinect_rf.nodes.outputs import OUTPUTS
from kinect_rf.nodes.processed_frame import ProcessedFrame
from kinect_rf.people import Result, TrackState
from support.graph import LATCHED, CameraPublisher, get_axes, get_stamp_ns, get_xyz
from support.people import PELVIS_XYZ, create_standing_person

HAS_TF2 = importlib.util.find_spec("tf2_ros") is not None
BUILDERS = {output.topic: output.build_message for output in OUTPUTS}
# A level camera at (1, 2, 1.25) that looks along the y axis of a frame with z up.
CAMERA_ROTATION = Rotation.from_euler("z", 90, degrees=True) * Rotation.from_quat(
    transforms.OPTICAL_ROTATION
)
CAMERA_TRANSFORM = transforms.create_transform(
    None, "", (1, 2, 1.25), tuple(CAMERA_ROTATION.as_quat())
).transform


def to_odom(x, y, z):
    return 1 + x, 2 + z, 1.25 - y


def test_four_outputs_are_in_the_target_frame_and_the_others_in_the_optical_frame(waving):
    state = TrackState(to_odom(*PELVIS_XYZ), (0.2, -1, 0), 0.01, 0.04)
    near_ray, far_ray = Ray((0, 0, 2), (0.6, 0.8, 0), (0.9, 1.2, 2)), Ray((0, 0, 3), (1, 0, 0))
    people = [
        create_standing_person(id=index, state=state, pointing=ray)
        for index, ray in enumerate((far_ray, near_ray), 1)
    ]
    processed = ProcessedFrame(
        waving.frame,
        Result(None, people, [], [create_standing_person(id=3, state=state)]),
        ClassifierOptions(target_frame="odom"),
        transforms.create_camera_pose(CAMERA_TRANSFORM, mirrored=False),
    )
    topics = ("people", "skeletons", "people/odometry", "pointing", "pointing/target")
    detections, skeletons, odometry, ray, target = (BUILDERS[t](processed) for t in topics)
    skeletons = deserialize_message(skeletons, DETECTIONS_3D)
    assert {m.header.frame_id for m in (detections, skeletons, *odometry, ray, target)} == {"odom"}
    assert BUILDERS["detections_3d"](processed).header.frame_id == waving.frame.frame_id

    expected = [to_odom(*xyz) for xyz in people[0].joints.positions]
    assert np.allclose(read_skeletons(skeletons)["1"].positions, expected)
    assert [m.child_frame_id for m in odometry] == [f"person_{n}_pelvis" for n in (1, 2, 3)]
    for pose in (detections.detections[0].results[0].pose.pose, *(m.pose.pose for m in odometry)):
        assert np.allclose(get_xyz(pose.position), state.position)
        assert np.allclose(get_axes(pose.orientation).T, [(0, -1, 0), (1, 0, 0), (0, 0, 1)])
    assert np.allclose(get_xyz(odometry[2].twist.twist.linear), (1, 0.2, 0))
    assert (odometry[0].pose.covariance[7], odometry[0].twist.covariance[14]) == (0.01, 0.04)
    assert np.allclose(get_xyz(ray.pose.position), to_odom(*near_ray.origin))
    assert np.allclose(get_axes(ray.pose.orientation)[:, 0], (0.6, 0, -0.8))
    assert np.allclose(get_xyz(target.point), to_odom(*near_ray.target))


def test_a_mirrored_image_gives_the_true_positions_in_the_target_frame(waving):
    frame, (fx, fy, cx, cy) = waving.frame, waving.frame.camera.intrinsics
    frame = replace(frame, depth_mm=frame.depth_mm[:, 40:], camera=Camera(fx, fy, cx - 40, cy))
    mirror_camera = Camera(fx, fy, frame.depth_mm.shape[1] - 1 - frame.camera.cx, cy)
    mirror_frame = replace(frame, depth_mm=frame.depth_mm[:, ::-1], camera=mirror_camera)
    values = []
    for each, mirrored in ((frame, False), (mirror_frame, True)):
        options = ClassifierOptions(target_frame="odom", mirrored=mirrored)
        pose = transforms.create_camera_pose(CAMERA_TRANSFORM, mirrored)
        result = Pipeline(Detector(None, options)).process(each.depth_mm, each.camera, 0, pose)
        processed = ProcessedFrame(each, result, options, pose)
        (odometry,), (person,) = BUILDERS["people/odometry"](processed), processed.tracked_people
        position, axes = odometry.pose.pose.position, get_axes(odometry.pose.pose.orientation)
        values.append([get_xyz(position), *axes, *person.joints.positions])
    assert np.allclose(*values, atol=1e-6)


@pytest.mark.skipif(HAS_TF2, reason="needs an environment without tf2_ros")
def test_target_frame_without_tf2_ros_names_the_package(graph):
    process = graph.start_node("classifier", target_frame="odom")
    assert process.wait(90) == 1
    (line,) = process.read_log().splitlines()
    assert "target_frame needs tf2_ros" in line


@pytest.mark.skipif(not HAS_TF2, reason="needs a ROS 2 install, for tf2_ros")
def test_a_classifier_follows_tf2_through_delays_outages_and_restarts(graph, waving):
    camera = CameraPublisher(graph, waving.frame)
    detections = graph.subscribe(Detection2DArray, "detections")
    people = graph.subscribe(Detection3DArray, "people")
    odometry = graph.subscribe(Odometry, "people/odometry")
    static_publisher = graph.node.create_publisher(TFMessage, "/tf_static", LATCHED)
    tf_publisher = graph.node.create_publisher(TFMessage, "/tf", 100)

    def publish_transform(publisher, parent, child, xyz, rotation=None):
        header = encode.create_header(camera.stamp_ns, parent)
        stamped = transforms.create_transform(header, child, xyz, rotation)
        publish_message(publisher, create_message("tf2_msgs/TFMessage", [stamped]))

    def get_base_x_m():  # the robot moves at 0.5 m/s, and so does the person, whose image is fixed
        return 0.5 * (camera.stamp_ns - 10**12) / 1e9

    def publish_base_pose(*messages):
        publish_transform(tf_publisher, "odom", "base_link", (get_base_x_m(), 0.0, 0.0))
        return messages

    def play_frame(transform_delay_s=0):
        camera.publish_messages(*camera.create_messages())
        graph.spin_for(transform_delay_s)
        publish_base_pose()
        graph.wait_until(lambda: get_stamp_ns(odometry[-1]) == camera.stamp_ns)
        return odometry[-1]

    graph.start_node("classifier", target_frame="odom", transform_timeout_s=1, publish_tf=True)
    timer = camera.start_stream()
    assert "'other_optical' to 'odom'" in graph.wait_for_state("classifier", "no transform").message
    assert len(graph.wait_for_messages(detections, 3).detections) == 3
    assert people == odometry == []
    timer.cancel()

    rotation = tuple(CAMERA_ROTATION.as_quat())
    publish_transform(static_publisher, "base_link", "other_optical", (1.0, 2.0, 1.25), rotation)
    timer = camera.start_stream(publish_base_pose)
    graph.wait_for_state("classifier", "detecting")
    timer.cancel()
    child_frame = play_frame().child_frame_id
    message = [play_frame(transform_delay_s=0.04) for _ in range(20)][-1]
    expected_xyz = np.add(to_odom(*waving.people[0].joints["pelvis"].xyz), (get_base_x_m(), 0, 0))
    velocity = get_axes(message.pose.pose.orientation) @ get_xyz(message.twist.twist.linear)
    assert math.dist(get_xyz(message.pose.pose.position), expected_xyz) < 0.12
    assert math.dist(velocity, (0.5, 0, 0)) < 0.1
    assert {m.header.frame_id for m in people + odometry} == {"odom"}

    camera.publish_messages(*camera.create_messages())  # its transform never arrives
    skipped_ns = camera.stamp_ns
    assert "transform_timeout_s" in graph.wait_for_state("classifier", "no transform").message
    assert play_frame().child_frame_id == child_frame
    assert skipped_ns not in map(get_stamp_ns, detections + people)

    camera.publish_messages(*camera.create_messages(2 * 10**9))  # an outage
    graph.wait_until(lambda: get_stamp_ns(detections[-1]) == camera.stamp_ns)
    assert get_stamp_ns(people[-1]) < camera.stamp_ns

    camera.stamp_ns -= 60 * 10**9  # a bag restarts
    camera.start_stream(publish_base_pose)
    graph.wait_until(lambda: get_stamp_ns(odometry[-1]) < 10**12)
