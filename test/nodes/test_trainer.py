import numpy as np
import psutil
import pytest
from std_msgs.msg import Float32, String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from kinect_rf import Detector
from kinect_rf.synth import render_random_frame
from support import bags, scenes
from support.graph import LATCHED, CameraPublisher, get_stamp_ns, get_xyz


def wait_for_status(graph, statuses, state):
    graph.wait_until(lambda: statuses and statuses[-1].data.startswith(state), 240)
    return statuses[-1].data


@pytest.mark.slow
def test_a_bag_becomes_the_running_classifiers_model(graph, detector, tmp_path):
    bag = bags.write_ground_truth_bag(
        tmp_path / "bag", scenes.render_adaptation_frames(np.arange(0, 60, 3))
    )
    frames = [labelled.frame for labelled in scenes.render_adaptation_frames(range(61, 76))]
    camera = CameraPublisher(graph, frames[0])
    detections = graph.subscribe(Detection2DArray, "detections")
    statuses, progress = (
        graph.subscribe(String, "trainer/status", LATCHED),
        graph.subscribe(Float32, "trainer/progress", LATCHED),
    )
    timer = camera.start_stream(period_s=0.2)
    graph.start_node("classifier")
    trainer = graph.start_node("trainer", deploy=True)
    graph.wait_for_messages(detections)
    wait_for_status(graph, statuses, "idle")
    assert "out is empty" in graph.call_service(Trigger, "trainer/start").message

    assert graph.set_parameter("trainer", "bags", [str(bag)]).successful
    assert graph.set_parameter("trainer", "out", str(tmp_path / "new.npz")).successful
    assert graph.call_service(Trigger, "trainer/start").success
    assert not graph.call_service(Trigger, "trainer/start").success
    graph.wait_until(lambda: progress and progress[-1].data > 0.25)
    workers = psutil.Process(trainer.pid).children(recursive=True)
    assert graph.call_service(Trigger, "trainer/cancel").success
    wait_for_status(graph, statuses, "cancelled")
    graph.wait_until(lambda: not any(map(is_alive, workers)))
    assert not (tmp_path / "new.npz").exists()

    assert graph.call_service(Trigger, "trainer/start").success
    assert "better than" in wait_for_status(graph, statuses, "deployed")
    assert progress[-1].data == 1
    adapted = Detector(tmp_path / "new.npz")

    def get_positions(model, frame):
        people = model.detect(frame.depth_mm, frame.camera).people
        return [part.xyz for person in people for _, part in person.parts()]

    # A frame that tells the two models apart, after a gap that ends every track.
    camera.frame = next(
        frame
        for frame in frames
        if get_positions(adapted, frame) not in ([], get_positions(detector, frame))
    )
    timer.cancel()
    graph.wait_until(lambda: get_stamp_ns(detections[-1]) == camera.stamp_ns)
    camera.stamp_ns += 10**11
    camera.publish_messages(*camera.create_messages())
    graph.wait_until(lambda: get_stamp_ns(detections[-1]) == camera.stamp_ns)
    actual = [get_xyz(d.results[0].pose.pose.position) for d in detections[-1].detections]
    assert actual == get_positions(adapted, camera.frame)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_a_worse_model_is_not_deployed(graph, tmp_path):
    """It is trained from scratch on one scene, and validated on a recording of others."""
    training_bag = bags.write_ground_truth_bag(
        tmp_path / "one", scenes.render_overhead_frames(range(0, 60, 2))
    )
    validation_bag = bags.write_ground_truth_bag(
        tmp_path / "others", (render_random_frame(22, index, people=1) for index in range(12))
    )
    statuses = graph.subscribe(String, "trainer/status", LATCHED)
    graph.start_node("classifier")
    graph.start_node(
        "trainer",
        bags=[str(training_bag), str(validation_bag)],
        out=tmp_path / "new.npz",
        from_scratch=True,
        deploy=True,
        start=True,
    )
    assert "WORSE" in wait_for_status(graph, statuses, "worse")
    graph.spin_for(1.5)
    assert graph.get_metrics("classifier")["model"] == "bundled"


def test_a_failure_is_reported_and_the_node_keeps_running(graph, tmp_path):
    statuses = graph.subscribe(String, "trainer/status", LATCHED)
    trainer = graph.start_node("trainer", bags="/no/such/bag", out=tmp_path / "new.npz", start=True)
    assert "/no/such/bag does not exist" in wait_for_status(graph, statuses, "failed")
    trainer.terminate()
    assert trainer.wait(10) == 0


@pytest.mark.parametrize("out_name", ["new.npz", None])
def test_exit_when_done_exits_non_zero_on_failure(graph, tmp_path, out_name):
    parameters = {"out": tmp_path / out_name} if out_name else {}
    trainer = graph.start_node(
        "trainer", bags="/no/such/bag", start=True, exit_when_done=True, **parameters
    )
    assert trainer.wait(90) == 1
    assert ("does not exist" if out_name else "out is empty") in trainer.read_log()
