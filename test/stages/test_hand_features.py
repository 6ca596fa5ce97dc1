"""The kernels that describe hand candidates, against plain reference implementations."""

import numpy as np
import pytest
from numpy.linalg import norm

from kinect_rf.detection.hands import predict_body_grid
from kinect_rf.forest.queries import CONTEXT
from kinect_rf.stages import hand_features
from kinect_rf.stages.hands import build_palm_queries
from kinect_rf.stages.heads import Head
from kinect_rf.training.samples import get_position_mm, get_view

SIGNS = [(1, 1, 1, -1, -1), (-1, -1, 1), (1,)]
COLUMN_COUNT = hand_features.VISIBILITY_CONTEXT.column_count


def compute_flipped_offset(start, end, sign):
    return (end - start) * (sign, 1, 1)


@pytest.mark.parametrize("signs", SIGNS)
def test_mode_and_palm_features(detector, waving, signs):
    rng, view, (person,) = np.random.default_rng(0), get_view(waving), waving.people
    head, signs, count = Head(get_position_mm(person.head), 1, -1), np.float32(signs), len(signs)
    forest, _, _, queries, leaves = predict_body_grid(detector.model, view, head).assignment
    palms_mm = 1000 * np.array([person.left_hand.xyz, person.right_hand.xyz])[np.arange(count) % 2]
    modes = np.float32(np.column_stack([rng.normal(palms_mm, 30), np.arange(count, 0, -1)]))
    features = hand_features.compute_mode_features(
        queries,
        leaves,
        forest.values,
        forest.quantization_scales,
        view.intrinsics,
        modes,
        signs,
        1.2,
    )
    leaf_values = (forest.values * forest.quantization_scales)[leaves]
    cloud_mm = waving.frame.camera.unproject(*queries[:, :3].T)[:, None]
    for actual, mode, sign in zip(features, modes, signs, strict=True):
        own, opposite = (1, 2) if sign > 0 else (2, 1)
        votes, opposite_votes = (
            leaf_values[..., 1 + 4 * side : 5 + 4 * side] for side in (own, opposite)
        )
        offsets = cloud_mm - mode[:3]
        distances = norm(offsets, axis=2)
        inliers = votes[..., 3] * (norm(offsets + votes[..., :3], axis=2) < 100)
        kernel = np.maximum(1 - (norm(offsets + opposite_votes[..., :3], axis=2) / 85) ** 2, 0)
        best = next(iter(modes[signs != sign]), None)
        to_opposite = (
            np.zeros(3) if best is None else compute_flipped_offset(mode[:3], best[:3], sign)
        )
        expected = [
            48 * mode[3],
            200 * mode[3] / modes[signs == sign, 3].sum(),
            48 * (opposite_votes[..., 3] * kernel).sum(),
            866 if best is None else norm(to_opposite) / 2,
            *to_opposite / 4,
            0 if best is None else 48 * best[3],
            *(inliers[..., None] * offsets).sum(axis=(0, 1))
            * (sign, 1, 1)
            / (inliers.sum() + 1e-3),
            60 * (inliers * (distances > 130)).sum(),
            *60 * leaf_values[distances[:, 0] < 90].sum(axis=(0, 1))[[own, opposite, 3, 4]],
        ]
        assert actual[CONTEXT + 4 :] == pytest.approx(expected, abs=0.05)
    assert features[0, -4:-2].sum() > 50

    shifts_mm = np.float32(rng.normal(0, 30, (count, 3)))
    palm_queries = build_palm_queries(view, head, modes[:, :3].copy(), signs, COLUMN_COUNT)
    hand_features.write_palm_features(palm_queries, features, shifts_mm, -0.5)
    offsets = (modes[:, :3] - head.skull_mm) * np.column_stack([signs, np.ones((count, 2))])
    lengths = [norm(each, axis=1) for each in (shifts_mm, offsets, offsets - (170, 230, 0))]
    expected = np.column_stack(
        [features[:, CONTEXT + 4 :], *lengths, modes[:, 2] / 8, [-50] * count]
    )
    assert np.abs(palm_queries[:, CONTEXT + 4 : CONTEXT + 25] - expected).max() < 4.5


@pytest.mark.parametrize("signs", SIGNS)
def test_ranking_features(signs):
    rng, signs = np.random.default_rng(1), np.float32(signs)
    palms_mm, logits = (
        np.float32(rng.normal(0, 45, (len(signs), 3))),
        np.float32(rng.normal(0, 3, len(signs))),
    )
    queries = np.zeros((len(signs), COLUMN_COUNT), np.int32)
    hand_features.write_ranking_features(queries, palms_mm, signs, logits)
    for actual, palm_mm, sign, logit in zip(
        queries[:, CONTEXT:], palms_mm, signs, logits, strict=True
    ):
        is_here, is_same = norm(palms_mm - palm_mm, axis=1) <= 100, signs == sign
        elsewhere, opposite_here, opposite = (
            logits[mask].max(initial=-12)
            for mask in (is_same & ~is_here, ~is_same & is_here, ~is_same)
        )
        to_opposite = np.zeros(3)
        if not is_same.all():
            to_opposite = compute_flipped_offset(palm_mm, palms_mm[logits == opposite][0], sign)
        expected = [
            *100
            * np.array(
                [logit, logit - elsewhere, logit - opposite_here, opposite, logit - opposite]
            ),
            *to_opposite / 4,
            866 if is_same.all() else norm(to_opposite) / 2,
        ]
        assert [actual[5], *actual[25:]] == pytest.approx(expected, abs=1)
