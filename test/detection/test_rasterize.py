"""Label rasterization against a plain reference implementation."""

import itertools

import numpy as np
import pytest

from kinect_rf.detection.rasterize import fit_box, measure_box, rasterize_labels
from kinect_rf.stages import sampling
from kinect_rf.stages.view import DepthView
from kinect_rf.synth import render_random_frame
from kinect_rf.training.samples import get_position_mm, get_view


@pytest.fixture(scope="module", params=[0, 1, 2])
def labelled(request):
    return render_random_frame(12, request.param, (200, 150), 1)


def sample_body_grid(view, skull_mm, step):
    return sampling.sample_grid(
        view.depth_mm, view.intrinsics, skull_mm, False, skull_mm, 0, 1850.0, step
    )


def rasterize_reference(image, depth_mm, queries, labels, step):
    cells = {
        (v, u): (z, label) for (u, v, z), label in zip(queries[:, :3].tolist(), labels, strict=True)
    }
    offsets = list(itertools.product((1, 0, -1), repeat=2))  # the last to be written comes first
    for v, u in np.ndindex(image.shape):
        row, column = (
            pixel - (pixel - first + step // 2) % step + step // 2
            for pixel, first in ((v, queries[0, 1]), (u, queries[0, 0]))
        )
        z, label = cells.get((row, column), (0, 0))
        neighbours = [
            cells.get((row + dv * step, column + du * step), (0, 0)) for dv, du in offsets
        ]
        second_z, second_label = next(
            (cell for cell in neighbours if cell[1] and abs(cell[0] - z) > 70), (0, 0)
        )
        if label and abs(int(depth_mm[v, u]) - z) <= 70:
            image[v, u] = label
        elif not image[v, u] and abs(int(depth_mm[v, u]) - second_z) <= 70:
            image[v, u] = second_label


@pytest.mark.parametrize("spacing_mm", [10.0, 45.0, 300.0])
def test_rasterize_labels_and_fit_box(labelled, spacing_mm):
    view, skull_mm = get_view(labelled), get_position_mm(labelled.people[0].head)
    step = max(round(view.intrinsics[0] * spacing_mm / skull_mm[2]), 1)
    queries = sample_body_grid(view, skull_mm, step)
    distances_mm = np.linalg.norm(
        labelled.frame.camera.unproject(*queries[:, :3].T) - skull_mm, axis=1
    )
    labels = np.uint8(
        np.select([distances_mm <= max(distances_mm.min(), 150), distances_mm < 700], [1, 5], 0)
    )
    image = np.uint8(9) * (np.random.default_rng(0).random(view.depth_mm.shape) < 0.2)
    expected = image.copy()
    rasterize_labels(image, view.depth_mm, queries, labels, step, 1)
    rasterize_reference(expected, view.depth_mm, queries, labels, step)
    assert np.array_equal(image, expected)

    *box, distance_mm = fit_box(image, queries, labels, step, view.intrinsics, 1, skull_mm)
    assert measure_box(view.depth_mm, queries, labels, step, view.intrinsics, 1, skull_mm)[
        :4
    ] == pytest.approx(box, abs=1)
    (u, v), (rows, columns) = queries[labels == 1, :2].T, np.nonzero(image == 1)
    assert distance_mm == pytest.approx(distances_mm.min(), abs=0.01)
    assert (np.array(box) * (-1, -1, 1, 1) >= (-u.min(), -v.min(), u.max() + 1, v.max() + 1)).all()
    assert box == pytest.approx(
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=step
    )


def test_labels_are_upsampled_from_a_downsampled_view(labelled):
    view = get_view(labelled)
    half = DepthView.from_image(
        view.depth_mm[::2, ::2].copy(), tuple(v / 2 for v in view.intrinsics)
    )
    queries = sample_body_grid(half, get_position_mm(labelled.people[0].head), 2)
    labels = np.random.default_rng(0).integers(0, 6, len(queries), np.uint8)
    image, expected = np.zeros((2, *view.depth_mm.shape), np.uint8)
    rasterize_labels(image, view.depth_mm, queries, labels, 2, 2)
    rasterize_reference(expected, view.depth_mm, queries[:, :3] * (2, 2, 1), labels, 4)
    assert image.any()
    assert np.array_equal(image, expected)
