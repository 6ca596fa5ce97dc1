"""Training and inference share each stage's declaration."""

from dataclasses import replace

import numpy as np
import pytest

from kinect_rf import Pipeline
from kinect_rf.forest import Forest
from kinect_rf.stages.registry import STAGES
from kinect_rf.stages.stage import GroupedStage
from kinect_rf.synth import render_any_view_frame, render_random_frame
from kinect_rf.training.data.store import FrameStore, encode_frame
from kinect_rf.training.poses.samples import PoseSamples
from kinect_rf.training.recipes import HEAD_AND_HAND_RECIPE, LYING_RECIPE, SKELETON_RECIPE
from kinect_rf.training.samplers.bodies import get_pose_mm
from kinect_rf.training.samples import get_view
from kinect_rf.training.scheduler import get_dependency_levels

RECIPE = {**HEAD_AND_HAND_RECIPE, **SKELETON_RECIPE, **LYING_RECIPE}
GROUPED_KEYS = [key for key, stage in STAGES.items() if isinstance(stage, GroupedStage)]


@pytest.fixture
def evaluated_queries(monkeypatch):
    """The (forest, queries) of every evaluation from now on."""
    calls = []
    for name in ("predict", "find_leaves", "predict_grouped"):

        def record_call(forest, depth_mm, queries, *rest, method=getattr(Forest, name)):  # noqa: B008
            calls.append((forest, queries.copy()))
            return method(forest, depth_mm, queries, *rest)

        monkeypatch.setattr(Forest, name, record_call)
    return calls


def get_readable_rows(stage, queries):
    """Return the set of rows, reduced to the columns that the stage's splits can read."""
    columns = [*range(5), *(5 + slot for slot in stage.context.slots)]
    return set(map(tuple, queries[:, columns].tolist()))


def test_every_stage_has_one_recipe_row_after_its_dependencies():
    order = [stage for level in get_dependency_levels(RECIPE) for stage in level]
    assert sorted(stage.key for stage in order) == sorted(STAGES)
    assert all(stage.upstream_stages <= set(order[:index]) for index, stage in enumerate(order))


def test_inference_runs_every_stage(detector, waving, evaluated_queries):
    pipeline, frame = Pipeline(detector), waving.frame
    headless = replace(frame.camera, cy=frame.camera.cy - 90)
    assert detector.detect(frame.depth_mm[90:], headless).labels.any()
    for index in range(4):
        lying = render_any_view_frame(555, index, scenario="lying").frame
        detector.detect(lying.depth_mm, lying.camera)
    for stamp_s in (0, 0.03):
        pipeline.process(frame.depth_mm, frame.camera, stamp_s)
    assert {id(forest) for forest, _ in evaluated_queries} == set(
        map(id, detector.model.forests.values())
    )


@pytest.mark.parametrize("key", sorted(STAGES.keys() - GROUPED_KEYS))
def test_training_samples_are_the_rows_of_inference(
    key, detector, waving, evaluated_queries, monkeypatch
):
    stage, model, calls = STAGES[key], detector.model, []
    build_queries = stage.build_queries

    def record_inputs(*arguments):
        calls.append(arguments)
        return build_queries(*arguments)

    monkeypatch.setitem(vars(stage), "build_queries", record_inputs)
    keys = [each.key for each in stage.upstream_stages]  # all that the scheduler would provide
    upstream = replace(model, forests={key: model.forests[key] for key in keys})
    training_rows, rng = set(), np.random.default_rng(0)
    for labelled in (waving, render_random_frame(12, 1, (320, 240), 2)):
        for samples in RECIPE[stage].sampler(rng, labelled, upstream):
            training_rows |= get_readable_rows(stage, samples.queries)

    evaluated_queries.clear()
    for view, *inputs in calls.copy():
        stage.infer(model, view, *inputs)
    inference_rows = set()
    for _, queries in evaluated_queries:
        inference_rows |= get_readable_rows(stage, stage.context.append_flipped(queries))
    assert training_rows
    assert training_rows <= inference_rows


@pytest.mark.parametrize("key", GROUPED_KEYS)
def test_batched_pose_training_equals_inference(key, detector, waving, evaluated_queries, tmp_path):
    from kinect_rf.stages.pose import GROUP_JOINTS

    stage, view, forest = STAGES[key], get_view(waving), detector.model.forests[key]
    stores = [FrameStore.write(tmp_path / "frames", [encode_frame(waving)])]
    poses_mm = get_pose_mm(waving.people[0])[None] + np.float32(30)
    zero, is_true = np.zeros(1, np.int32), np.ones((1, 17), bool)
    samples = PoseSamples(
        zero, zero, np.array([view.intrinsics]), poses_mm, poses_mm, is_true, *[is_true[:, 0]] * 3
    )

    expected = stage.predict(detector.model, view, stage.build_queries(view, poses_mm[0]))
    ((_, queries),) = evaluated_queries
    assert np.array_equal([samples.build_queries(joint)[0] for joint in GROUP_JOINTS], queries)
    assert np.array_equal(samples.predict(stores, forest)[0], expected)

    # A flipped sample sees what inference sees in the mirror image.
    mirrored = view.from_image(view.depth_mm[:, ::-1].copy(), view.intrinsics)
    flipped = samples.flip_samples()
    expected = stage.predict(
        detector.model, mirrored, stage.build_queries(mirrored, flipped.poses_mm[0])
    )
    assert flipped.predict(stores, forest)[0] == pytest.approx(
        expected, abs=0.03 * float(np.abs(expected).max()) + 1
    )
