import pytest

from kinect_rf.synth import render_random_frame
from kinect_rf.training.samples import get_position_mm, get_view


@pytest.fixture(scope="module", params=[0, 1, 2])
def scene(request):
    """A small view, its camera and the skull of its one person."""
    labelled = render_random_frame(12, request.param, (200, 150), 1)
    return get_view(labelled), labelled.frame.camera, get_position_mm(labelled.people[0].head)
