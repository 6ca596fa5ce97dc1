import json
import subprocess
import sys

import numpy as np
import pytest

from kinect_rf.errors import ModelError
from kinect_rf.gestures import ActivityRecognizer, features, hough
from kinect_rf.gestures.body_frame import BODY_AXES, TICK_RATE_HZ, update_body_axes
from kinect_rf.gestures.model_file import load_gestures, save_gestures
from kinect_rf.synth import motions
from kinect_rf.synth.scripted_actor import ScriptedActor
from kinect_rf.training.gestures import samples
from kinect_rf.training.gestures.background import load_background, sample_everyday_actor
from kinect_rf.training.gestures.examples import Example
from kinect_rf.training.gestures.run import train_gestures
from kinect_rf.training.gestures.segmentation import find_gesture_interval
from support.gestures import (
    EMPTY_VIEW,
    WRIST_PATHS,
    compute_track,
    create_actor,
    create_skeleton,
    create_view,
    recognize_track,
    sample_custom_gesture,
)

NAMES = tuple(WRIST_PATHS)


@pytest.fixture(scope="module")
def training_result():
    examples = []
    for seed in range(3 * len(NAMES)):
        _, poses = compute_track(create_actor(seed, sample_custom_gesture, NAMES[seed // 3])[0])
        examples.append(Example(seed // 3, poses, *find_gesture_interval(poses)))
    return train_gestures(NAMES, examples + load_background()[::2], 0, lambda *_: None)


@pytest.fixture
def gesture_path(training_result, tmp_path):
    save_gestures(training_result[0], tmp_path / "gestures.npz")
    return tmp_path / "gestures.npz"


def test_the_confusion_table_has_a_row_for_each_gesture(training_result):
    lines = training_result[1].format_report().splitlines()
    assert lines[0].split() == ["1", "2", "3", "none"]
    assert lines[2].split() == ["2", "reverse_circle", ".", "3", ".", "."]
    assert "9 of 9 examples correct" in lines[-1]


@pytest.mark.parametrize(
    ("yaw_deg", "rate_hz", "pitch_deg"), [(0, 15, 0), (120, 30, 35), (-70, 8, 0)]
)
def test_events_are_found_in_a_stream(gesture_path, yaw_deg, rate_hz, pitch_deg):
    actor, intervals = ScriptedActor(np.random.default_rng(rate_hz), (1, 0, -4)), []
    actor.add_motion(motions.sample_walk, [(-0.7, 0, -3)])
    actor.add_motion(motions.sample_turn, yaw_deg)
    for name in ("beckon", "circle", "circle", "reverse_circle"):
        intervals.append(actor.add_motion(sample_custom_gesture, name))
        actor.add_motion(motions.sample_idle, 1, "resting")
    recognizer, events, previous_event = ActivityRecognizer(gesture_path), [], None
    for time_s, pose in zip(*compute_track(actor, create_view(2, pitch_deg), rate_hz), strict=True):
        activity = recognizer.update_track(1, create_skeleton(pose), EMPTY_VIEW, 100 + time_s)
        if event := recognizer.get_event(1):
            assert activity.gestures[event.name] == event.score
        elif previous_event:
            events.append(previous_event)
        previous_event = event
    assert [event.name for event in events] == [interval.name for interval in intervals]
    for event, interval in zip(events, intervals, strict=True):
        assert event.start_s - 100 == pytest.approx(interval.transition_start_s, abs=0.5)
        assert event.end_s - 100 == pytest.approx(interval.end_s + 0.7, abs=0.6)  # arm down
        assert 0.5 < event.score < 1


def test_everyday_motion_has_no_custom_gesture(gesture_path):
    actor = sample_everyday_actor(np.random.default_rng(1), 60)
    activities = recognize_track(*compute_track(actor), gestures=gesture_path)
    assert not {name for activity in activities for name in activity.gestures} & {*NAMES}


def test_segmentation_skips_walking_and_waiting():
    actor = ScriptedActor(np.random.default_rng(0), (0, 0, -1))
    actor.add_motion(motions.sample_walk, [(0, 0, -3.5)])
    actor.add_motion(motions.sample_turn, 0)
    actor.add_motion(motions.sample_idle, 1, "resting")
    interval = actor.add_motion(motions.sample_hand_raise, 2)
    actor.add_motion(motions.sample_idle, 1, "resting")
    actor.add_motion(motions.sample_walk, [(0, 0, -1)])
    poses = compute_track(actor)[1]
    start_s, end_s = np.divide(find_gesture_interval(poses), TICK_RATE_HZ)
    assert start_s == pytest.approx(interval.transition_start_s, abs=0.3)
    assert end_s == pytest.approx(interval.end_s + 0.7, abs=0.4)
    held_poses = poses[round(interval.start_s * TICK_RATE_HZ) :][:25]
    assert find_gesture_interval(held_poses) == (0, 25)


def test_the_traversal_kernel_matches_the_training_features(training_result):
    _, nodes, roots, _ = training_result[0]
    poses = compute_track(create_actor(20, sample_custom_gesture, "circle")[0])[1]
    feature_matrix = samples.compute_feature_matrix(poses, np.arange(len(poses)))
    columns = {tuple(pair): column for column, pair in enumerate(samples.SPLIT_FEATURES.tolist())}

    def find_leaf(index, row):
        minuend, subtrahend, threshold, right_child = nodes[index].item()
        if right_child < 0:
            return ~right_child
        is_left = row[columns[minuend, subtrahend]] <= threshold
        return find_leaf(index + 1 if is_left else right_child, row)

    state, axes = np.zeros(1, features.FEATURE_STATE)[0], np.zeros(1, BODY_AXES)[0]
    for tick, (pose, row) in enumerate(zip(poses, feature_matrix, strict=True)):
        update_body_axes(axes, pose, tick)
        features.append_channels(state, axes, pose, tick)
        actual = hough.find_leaves(nodes, roots, state["history"], tick)
        assert actual.tolist() == [find_leaf(root, row) for root in roots]


def test_loading_a_file_does_not_import_scikit_learn(gesture_path):
    program = (
        "import sys; from kinect_rf.gestures import ActivityRecognizer;"
        "ActivityRecognizer(sys.argv[1]).warm_up(); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, gesture_path], check=True)


def test_a_file_is_cached_until_it_changes(gesture_path):
    forest = load_gestures(gesture_path)
    assert load_gestures(gesture_path) is forest
    save_gestures(forest._replace(names=("a", "b", "größe")), gesture_path)
    assert load_gestures(gesture_path).names == ("a", "b", "größe")


def encode_header(**changes):
    header = {"format": "kinect_rf.gestures", "version": 1, "gestures": NAMES} | changes
    return lambda _: np.frombuffer(json.dumps(header).encode(), np.uint8)


@pytest.mark.parametrize(
    ("key", "modify", "message"),
    [
        ("header", encode_header(version=2), "upgrade kinect_rf"),
        ("header", encode_header(format="kinect_rf"), "not a gesture file"),
        ("header", encode_header(gestures=["a", "waving", "b"]), "not built in"),
        ("header", encode_header(gestures=["a"]), "leaf_gestures must be from -1 to 0"),
        ("roots", lambda array: array - 1, "roots must be from 0"),
        ("roots", lambda array: array.astype(object), "not a gesture file"),
        ("node_right_children", np.zeros_like, "must follow their parents"),
        ("node_minuends", lambda array: array + 5000, "node_minuends must be from 0"),
        ("node_thresholds", lambda array: array.astype(float), "must be a 1-D float32 array"),
        ("leaf_weights", lambda array: array * np.float32("nan"), "got nan"),
        ("leaf_durations", lambda array: array[1:], "must have one length"),
    ],
)
def test_an_invalid_file_is_rejected(gesture_path, key, modify, message):
    with np.load(gesture_path) as archive:
        arrays = dict(archive)
    np.savez(gesture_path, **arrays | {key: modify(arrays[key])})
    with pytest.raises(ModelError, match=message):
        ActivityRecognizer(gesture_path)


def test_a_missing_truncated_or_corrupt_file_is_rejected(gesture_path):
    data, rng = gesture_path.read_bytes(), np.random.default_rng(0)
    for index in rng.integers(200, len(data) - 2000, 20):
        path = gesture_path.with_name(f"{index}.npz")
        with pytest.raises(ModelError, match="No such file"):
            load_gestures(path)
        path.write_bytes(
            data[:index] + bytes(100) + data[index + 100 :] if index % 2 else data[:index]
        )
        with pytest.raises(ModelError, match=path.name):
            load_gestures(path)
