"""The classifier's topics, against `Pipeline` in this process and against ground truth."""

import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray, LabelInfo
from visualization_msgs.msg import Marker

from kinect_rf import Pipeline, labels
from kinect_rf.frame import FRAME_PERIOD_NS
from kinect_rf.messages.skeletons import read_skeletons
from kinect_rf.nodes.outputs import OUTPUTS
from kinect_rf.synth import clip
from support import get_shared_path
from support.fakenect import Fakenect
from support.graph import LATCHED, CameraPublisher, Graph, get_part_positions, get_stamp_ns, get_xyz


def test_a_kinect_frame_gives_a_head_and_two_hands(graph, waving, tmp_path):
    kinect = Fakenect(tmp_path, waving.frame.depth_mm)
    images = graph.subscribe(Image, "depth/image_raw")
    infos = graph.subscribe(CameraInfo, "depth/camera_info")
    detections = graph.subscribe(Detection2DArray, "detections")
    graph.start_node("classifier")
    graph.start_node("driver", env=kinect.env)
    graph.wait_until(lambda: images and infos)
    message = graph.wait_for_messages(detections, 5)
    graph.wait_until(lambda: get_stamp_ns(images[-1]) >= get_stamp_ns(message))

    assert "depth_mode 5" in kinect.read_calls()  # FREENECT_DEPTH_MM
    assert (images[0].encoding, bytes(images[0].data)) == ("16UC1", kinect.depth_mm.tobytes())
    assert list(infos[0].k) == [575.8, 0, 314.5, 0, 575.8, 235.5, 0, 0, 1]
    assert message.header.frame_id == "kinect_depth_optical_frame"
    assert message.header in [image.header for image in images]
    assert [d.id for d in message.detections] == ["1/head", "1/left_hand", "1/right_hand"]
    for name, expected in waving.people[0].parts():
        assert math.dist(get_part_positions(message)[name], expected.xyz) < 0.08


def test_replayed_real_frames_give_the_labelled_parts(graph):
    desk = get_shared_path("data/desk")
    frames = json.loads((desk / "labels.json").read_text())["frames"]
    detections = graph.subscribe(Detection2DArray, "detections")
    graph.start_node("classifier")
    graph.wait_until(lambda: graph.get_metrics("classifier"))  # it has discovered the probe
    graph.start_node("driver", source=desk, camera="kinect", rate=0.2)
    graph.wait_until(lambda: len(detections) == len(frames))

    hits = {"head": [], "hand": []}
    for frame, message in zip(frames, detections, strict=True):
        centers = {
            d.results[0].hypothesis.class_id: d.bbox.center.position for d in message.detections
        }
        for name, ground_truth in frame["people"][0].items():
            x0, y0, x1, y1 = ground_truth["box"]
            center = centers.get(name)
            hits[name[-4:]].append(
                center is not None and x0 <= center.x <= x1 and y0 <= center.y <= y1
            )
    assert np.mean(hits["head"]) >= 0.94
    assert np.mean(hits["hand"]) >= 0.85


@pytest.fixture(scope="module")
def processed_frames(tmp_path_factory, detector, waving):
    """(frame, Pipeline's result, topic -> message) for a clip whose last frame has no head."""
    frames = [labelled.frame for labelled in itertools.islice(clip.render_demo_frames(), 3)]
    headless_mm = waving.frame.depth_mm.copy()
    headless_mm[: waving.people[0].head.box[3] + 4] = 0
    frames.append(replace(waving.frame, depth_mm=headless_mm))
    with Graph(tmp_path_factory.mktemp("logs")) as graph:
        received = {
            output.topic: graph.subscribe(output.message_class, output.topic) for output in OUTPUTS
        }
        tf_messages = received.pop("/tf")  # it has no message for an empty frame
        for topic in ("people/odometry", "pointing", "pointing/target"):  # see test_interaction.py
            del received[topic]
        camera = CameraPublisher(graph, replace(waving.frame, depth_mm=np.zeros_like(headless_mm)))
        graph.start_node("classifier", publish_tf=True, frame_prefix="front/")
        timer = camera.start_stream()
        graph.wait_until(lambda: all(len(messages) > 2 for messages in received.values()))
        timer.cancel()
        camera.stamp_ns += 10**12  # past every timeout of the pipeline
        pipeline, processed = Pipeline(detector), []
        for camera.frame, gap_ns in zip(frames, [FRAME_PERIOD_NS] * 3 + [10**9], strict=True):
            camera.publish_messages(*camera.create_messages(gap_ns))
            result = pipeline.process(
                camera.frame.depth_mm, camera.frame.camera, camera.stamp_ns / 1e9
            )

            def has_frame(message):
                return get_stamp_ns(getattr(message, "markers", [message])[0]) == camera.stamp_ns

            graph.wait_until(lambda: all(has_frame(messages[-1]) for messages in received.values()))
            messages = {topic: messages[-1] for topic, messages in received.items()}
            messages["/tf"] = result.everyone and graph.wait_until(
                lambda: [t for m in tf_messages for t in m.transforms if has_frame(t)]
            )
            processed.append((camera.frame, result, messages))
        for topic in ("label_info", "body_parts_info"):  # subscribed after they were published
            messages[topic] = graph.wait_for_messages(graph.subscribe(LabelInfo, topic, LATCHED))
    counts = [(len(result.people), len(result.headless)) for _, result, _ in processed]
    assert counts == [(1, 0)] * 3 + [(0, 1)]
    return processed


def get_pixels(image, dtype=np.uint8):
    return np.frombuffer(image.data, dtype).reshape(image.height, image.width, -1).squeeze()


def test_detections_hold_the_parts_of_people_with_a_head(processed_frames):
    for _, result, messages in processed_frames:
        expected = {f"{p.id}/{name}": part for p in result.people for name, part in p.parts()}
        detections_2d, detections_3d = (
            messages[t].detections for t in ("detections", "detections_3d")
        )
        assert [d.id for d in detections_2d] == [d.id for d in detections_3d] == list(expected)
        for part, box, cuboid in zip(expected.values(), detections_2d, detections_3d, strict=True):
            (hypothesis,) = box.results
            x0, y0, x1, y1 = part.box
            assert box.header == messages["detections"].header
            assert (box.bbox.center.position.x, box.bbox.size_y) == ((x0 + x1) / 2, y1 - y0)
            assert (get_xyz(hypothesis.pose.pose.position), hypothesis.hypothesis.score) == (
                part.xyz,
                part.score,
            )
            assert 0.002**2 < hypothesis.pose.covariance[0] < 0.06**2
            assert cuboid.results == box.results
            assert (
                get_xyz(cuboid.bbox.center.position),
                get_xyz(cuboid.bbox.size),
            ) == part.get_cuboid()


def test_people_and_skeletons_hold_everyones_joints(processed_frames):
    for _, result, messages in processed_frames:
        expected = {str(person.id): person for person in result.everyone if person.joints}
        skeletons = read_skeletons(messages["skeletons"])
        assert [d.id for d in messages["people"].detections] == list(skeletons) == list(expected)
        for detection in messages["people"].detections:
            person, hypothesis = expected[detection.id], detection.results[0]
            assert dict(skeletons[detection.id]) == dict(person.joints)
            assert get_xyz(hypothesis.pose.pose.position) == person.joints["pelvis"].xyz
            assert (hypothesis.hypothesis.class_id, hypothesis.hypothesis.score) == (
                "person",
                person.score,
            )


def test_images_equal_the_pipelines(processed_frames):
    for frame, result, messages in processed_frames:
        for topic in ("labels", "instances", "body_parts"):
            assert messages[topic].encoding == "mono8"
            assert np.array_equal(get_pixels(messages[topic]), getattr(result, topic))
        depth = messages["depth/without_people"]
        assert (depth.encoding, depth.header.frame_id) == ("16UC1", "other_optical")
        assert np.array_equal(get_pixels(depth, np.uint16), result.remove_people(frame.depth_mm))


def test_the_overlay_shows_heads_in_blue_and_hands_in_green(processed_frames):
    _, result, messages = processed_frames[0]
    assert messages["overlay"].encoding == "bgr8"
    for value, channel in ((labels.HEAD, 0), (labels.LEFT_HAND, 1), (labels.RIGHT_HAND, 1)):
        assert (
            get_pixels(messages["overlay"])[result.labels == value].mean(axis=0).argmax() == channel
        )


def test_markers_and_tf_hold_everyone(processed_frames):
    for _, result, messages in processed_frames:
        markers = {(m.id, m.ns): m for m in messages["markers"].markers if m.action == Marker.ADD}
        expected_frames = {}
        assert {person_id for person_id, _ in markers} == {person.id for person in result.everyone}
        for person in result.everyone:
            positions = {n: j.xyz for n, j in person.joints.items() if not hasattr(person, n)}
            assert ((person.id, "skeleton") in markers) == bool(person.joints)
            for name, part in person.parts():
                sphere, positions[name] = markers[person.id, name], part.xyz
                assert (get_xyz(sphere.pose.position), get_xyz(sphere.scale)) == part.get_cuboid()
            expected_frames |= {
                f"front/person_{person.id}_{n}": xyz for n, xyz in positions.items()
            }
        actual_frames = {
            t.child_frame_id: get_xyz(t.transform.translation) for t in messages["/tf"]
        }
        assert actual_frames == expected_frames


def test_late_subscribers_receive_the_label_names(processed_frames):
    _, _, messages = processed_frames[-1]
    for topic, expected in (
        ("label_info", labels.NAMES),
        ("body_parts_info", dict(enumerate(labels.BODY_PART_NAMES))),
    ):
        assert {c.class_id: c.class_name for c in messages[topic].class_map} == expected
