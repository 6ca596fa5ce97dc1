"""One adaptation, shared by the tests that need a trained model."""

import numpy as np
import pytest

from support import bags, run_cli, scenes


@pytest.fixture(scope="session")
def annotated_frames():
    """20 frames of a scene that defeats the bundled model, each with its boxes."""
    frames = scenes.render_adaptation_frames(np.arange(0, 60, 3))
    return [(labelled.frame, scenes.create_boxes(labelled)) for labelled in frames]


@pytest.fixture(scope="session")
def annotated_bag(tmp_path_factory, annotated_frames):
    path = tmp_path_factory.mktemp("bags") / "<b>chapeau & é"
    return scenes.write_annotation_bag(path, annotated_frames)


@pytest.fixture(scope="session")
def adapted_model(annotated_bag):
    input_hashes, path = bags.hash_directory(annotated_bag), annotated_bag.parent / "adapted.npz"
    assert "better than" in run_cli("train", annotated_bag, "--out", path).stdout
    assert bags.hash_directory(annotated_bag) == input_hashes
    return path
