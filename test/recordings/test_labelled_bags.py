"""Ground truth in bags: writing it, selecting its topics and pairing it with frames."""

from dataclasses import replace

import mcap.reader
import numpy as np
import pytest
import yaml

from kinect_rf import Camera, Part, Person, labels
from kinect_rf.annotation import BoxAnnotation
from kinect_rf.errors import RecordingError
from kinect_rf.messages import encode
from kinect_rf.recordings.bag_writer import write_bag
from kinect_rf.recordings.labelled import open_labelled
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.skeleton import JOINT_COUNT, Skeleton
from support import bags

FRAMES = bags.create_noise_frames()
FRAME, LABELS = FRAMES[0].frame, FRAMES[0].labels


def read_pairs(path, label_topic=None, **options):
    recording = open_labelled(path, ReaderOptions(**options), label_topic)
    return list(recording.read_pairs(100)), recording


def test_annotations_round_trip(tmp_path):
    boxes = [
        BoxAnnotation(labels.HEAD, (1, 2, 30, 41), "a/é", (0.1, 0.2, 2.0), (0.5, 0.5, 0.5, 0.5)),
        BoxAnnotation(labels.LEFT_HAND, (5, 6, 7, 8), "2", is_proposal=True),
        BoxAnnotation(labels.HAND, (9, 9, 20, 20)),
    ]
    frame = replace(FRAME, camera=Camera(144, 144, 80, 60, (0.1, 0, 0, 0), "equidistant"))
    with write_bag(tmp_path / "bag") as bag:
        bag.write_annotations(frame, LABELS, boxes, frame_number=17)
        bag.write_annotations(FRAMES[1].frame, LABELS, [])
    ((actual_frame, first), (_, second)), _ = read_pairs(tmp_path / "bag")
    assert (actual_frame.camera, first.boxes, first.frame_number) == (frame.camera, boxes, 17)
    assert (second.boxes, second.frame_number, second.skeletons) == ([], None, {})
    assert np.array_equal(first.labels, LABELS)


def test_headless_people_and_skeletons_round_trip(tmp_path):
    rng, hand = np.random.default_rng(0), Part((1, 2, 3, 4), (0.0, 0.5, 1.5), 1.0)
    scores = rng.random(JOINT_COUNT)
    joints = Skeleton(rng.normal(size=(JOINT_COUNT, 3)), scores, scores < 0.5)
    with write_bag(tmp_path / "bag") as bag:
        bag.write_ground_truth(
            FRAME, LABELS, [Person(hand), Person(None, None, hand, joints=joints)]
        )
        bag.write_ground_truth(FRAMES[1].frame, LABELS, [])
    ((_, first), (_, second)), recording = read_pairs(tmp_path / "bag")
    owners = [(box.person, box.label) for box in first.boxes]
    assert owners == [("1", labels.HEAD), ("2", labels.RIGHT_HAND)]
    assert (first.skeletons, second.skeletons, recording.notes) == ({"2": joints}, {}, [])


def test_written_bag_opens_in_the_mcap_projects_reader(tmp_path):
    path = bags.write_ground_truth_bag(tmp_path / "bag", FRAMES)
    with (path / "bag.mcap").open("rb") as file:
        reader = mcap.reader.make_reader(file, validate_crcs=True)
        topics = [channel.topic for _, channel, _ in reader.iter_messages()]
    names = ("depth/camera_info", "depth/image_raw", "truth/labels", "truth/detections")
    assert sorted(topics) == sorted([f"/kinect_rf/{name}" for name in names] * len(FRAMES))


def test_only_label_info_is_stored_as_transient_local(tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        bag.write_prediction(FRAME, LABELS, [])
    metadata = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text())
    with (tmp_path / "bag/bag.mcap").open("rb") as file:
        channels = mcap.reader.make_reader(file).get_summary().channels.values()
    topics = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
    for profiles in (
        {t["topic_metadata"]["name"]: t["topic_metadata"]["offered_qos_profiles"] for t in topics},
        {channel.topic: channel.metadata["offered_qos_profiles"] for channel in channels},
    ):
        durability = {
            name: yaml.safe_load(text)[0]["durability"] for name, text in profiles.items()
        }
        assert durability.pop("/kinect_rf/label_info") == 1  # rmw's TRANSIENT_LOCAL
        assert list(durability.values()) == [2] * 4  # VOLATILE


def test_labels_are_paired_by_stamp_in_any_order_of_arrival(tmp_path):
    early, late = (bags.create_messages(FRAMES[index])[2] for index in (4, 1))
    unmatched = early[0], replace(early[1], header=encode.create_header(7, "optical"))
    messages = [early, *bags.create_stream(FRAMES, truth=[]), unmatched, late]
    pairs, recording = read_pairs(bags.write_messages(tmp_path / "bag", messages))
    frames, ground_truths = zip(*pairs, strict=True)
    assert bags.has_same_frames(frames, [FRAMES[1], FRAMES[4]])
    assert np.array_equal([t.labels for t in ground_truths], [FRAMES[1].labels, FRAMES[4].labels])
    assert recording.notes == [
        "1 labels are left out, as their stamps match no depth frame or repeat"
    ]


def test_several_label_topics_are_listed_and_one_can_be_selected(tmp_path):
    messages = bags.create_stream(FRAMES[:2], namespace="/a")
    messages += bags.create_stream(FRAMES[2:], namespace="/b")
    path = bags.write_messages(tmp_path / "bag", messages)
    with pytest.raises(RecordingError, match="several label topics.*--labels"):
        read_pairs(path, topic="/b/depth/image_raw")
    assert len(read_pairs(path, "/b/truth/labels", topic="/b/depth/image_raw")[0]) == 4


def test_predictions_are_not_ground_truth_unless_named(tmp_path):
    label_info = "/cam/label_info", encode.create_label_info(encode.create_header(1, ""))
    messages = [label_info, *bags.create_stream(FRAMES, prefix="")]
    path = bags.write_messages(tmp_path / "predictions", messages)
    with pytest.raises(RecordingError, match="classifier's own.*annotate.*--labels"):
        read_pairs(path)
    pairs, recording = read_pairs(path, "/cam/labels")
    assert (len(pairs), recording.predictions) == (6, True)

    path = bags.write_messages(tmp_path / "both", [*messages, bags.create_messages(FRAMES[2])[2]])
    pairs, recording = read_pairs(path)
    assert (len(pairs), recording.predictions) == (1, False)


def test_invalid_or_missing_labels_are_rejected(tmp_path):
    image, info, (topic, message), _ = bags.create_messages(FRAMES[0])
    invalid = encode.create_image(message.header, np.resize(np.uint8([0, 1, 7, 128]), (120, 160)))
    with pytest.raises(RecordingError, match="holds 7, 128: use only"):
        read_pairs(bags.write_messages(tmp_path / "invalid", [image, info, (topic, invalid)]))
    infrared = [("/cam/left/image_raw", invalid), ("/cam/left/camera_info", info[1])]
    with pytest.raises(RecordingError, match="no labels, only /cam/depth/camera_info, /cam/depth/"):
        read_pairs(bags.write_messages(tmp_path / "missing", [image, info, *infrared]))
