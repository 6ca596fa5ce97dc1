import math

import numpy as np

from kinect_rf import Part, Person, Tracker


def create_person(head, hand=None):
    def create_part(xyz):
        return xyz and Part(
            (0, 0, 1, 1), tuple(xyz), 1.0, (*np.subtract(xyz, 0.1), *np.add(xyz, 0.1))
        )

    return Person(create_part(head), create_part(hand))


def test_ids_survive_a_crossing_with_half_a_second_hidden():
    tracker, observed = Tracker(), set()
    for frame in range(90):
        x = frame / 30 - 1.5
        people = [create_person((x, 0, 2.0))] + [create_person((-x, 0, 2.5))] * (abs(x) > 0.25)
        observed |= {
            (p.id, round(p.head.xyz[2], 1))
            for p in tracker.update(people[:: (-1) ** frame], frame / 30)
        }
    assert observed == {(1, 2.0), (2, 2.5)}


def test_ids_survive_a_camera_that_starts_to_turn_while_someone_is_hidden():
    tracker, observed = Tracker(), set()
    for frame in range(50):
        angle = max(frame - 20, 0) / 30  # 1 rad/s
        positions = [
            (3.5 * math.sin(bearing - angle), 0, 3.5 * math.cos(bearing - angle))
            for bearing in (0.3, 0.55, 0.8)
        ]
        visible = [0, 2] if 20 <= frame < 35 else [0, 1, 2]
        tracked = tracker.update([create_person(positions[index]) for index in visible], frame / 30)
        observed |= {(index, p.id) for index, p in zip(visible, tracked, strict=True)}
    assert observed == {(0, 1), (1, 2), (2, 3)}


def test_an_id_is_not_reused_after_an_absence_or_a_jump_back_in_time():
    tracker = Tracker()
    assert [
        tracker.update([create_person((0, 0, 2))], s)[0].id for s in (5, 5, 5.1, 9, 9.1, 1)
    ] == [
        1,
        1,
        1,
        2,
        2,
        3,
    ]


def test_jitter_is_smoothed_and_a_fast_hand_does_not_lag():
    rng, tracker, head_positions, lags = np.random.default_rng(0), Tracker(), [], []
    for frame in range(120):
        hand = (frame / 30, 0, 1.5)  # 1 m/s
        (tracked,) = tracker.update(
            [create_person(rng.normal((0, 0, 2), 0.005).tolist(), hand)], frame / 30
        )
        head_positions.append(tracked.head.xyz)
        lags.append(math.dist(tracked.left_hand.xyz, hand))
    assert np.std(head_positions[10:], axis=0).max() < 0.0035
    assert max(lags) < 0.03
    assert np.allclose(
        tracked.left_hand.get_cuboid()[0], tracked.left_hand.xyz
    )  # the box moves with it


def test_a_missing_hand_is_none_and_reappears_unsmoothed():
    tracker = Tracker()
    tracker.update([create_person((0, 0, 2), (0.3, 0, 2))], 0)
    assert tracker.update([create_person((0, 0, 2))], 0.03)[0].left_hand is None
    assert tracker.update([create_person((0, 0, 2), (0.5, 0, 2))], 0.06)[0].left_hand.xyz == (
        0.5,
        0,
        2,
    )
