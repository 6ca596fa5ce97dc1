import os

import pytest

# Before anything starts DDS: stay on this machine, in a domain of our own.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = os.environ.get("TEST_DOMAIN_ID", str(20 + os.getpid() % 40))


@pytest.fixture(scope="session")
def detector():
    from kinect_rf import Detector

    return Detector()


@pytest.fixture(scope="session")
def waving():
    """A labelled frame of one person with both hands up."""
    from kinect_rf.synth import clip

    return next(clip.render_demo_frames())


@pytest.fixture
def graph(tmp_path):
    from support.graph import Graph

    with Graph(tmp_path) as graph:
        yield graph
