"""A killed or cancelled run leaves nothing behind, and resumes to the same model."""

import json
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from training.helpers import mirror_frame, rotate_frame, train_on_bag

from kinect_rf.errors import KinectRfError
from kinect_rf.files import BUNDLED_MODEL
from support.scenes import write_annotation_bag

pytestmark = pytest.mark.slow
WORKER_EXIT_TIMEOUT_S = 5


def wait_for_checkpoint(process, directory):
    while not (checkpoints := list(directory.glob("*.work/*.npz"))):
        assert process.poll() is None
        time.sleep(0.02)
    return checkpoints[0]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_run_ends_its_workers_and_resumes_on_dask(annotated_bag, adapted_model, tmp_path):
    from distributed import LocalCluster

    output_path = shutil.copy(BUNDLED_MODEL, tmp_path / "model.npz")
    command = [sys.executable, "-m", "kinect_rf", "train", annotated_bag, "--out", output_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_checkpoint(process, tmp_path)
            process.send_signal(signal.SIGSTOP)
            children = psutil.Process(process.pid).children(recursive=True)
            with pytest.raises(KinectRfError, match="another training"):
                train_on_bag(annotated_bag, output_path)
        finally:
            process.kill()
    deadline_s = time.monotonic() + WORKER_EXIT_TIMEOUT_S
    while any(map(is_running, children)) and time.monotonic() < deadline_s:
        time.sleep(0.05)
    assert children
    assert not any(map(is_running, children))
    assert output_path.read_bytes() == BUNDLED_MODEL.read_bytes()
    assert list(tmp_path.glob("*.work/.partial-*"))

    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0",
        memory_limit=0,
    ) as cluster:  # fmt: skip
        train_on_bag(annotated_bag, output_path, scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 9
    assert output_path.read_bytes() == adapted_model.read_bytes()
    assert (tmp_path / "model.1.npz").read_bytes() == BUNDLED_MODEL.read_bytes()
    assert not list(tmp_path.glob("*.work"))


def test_the_trainer_process_cancels_cleanly_and_resumes_on_a_mirrored_rotated_camera(
    annotated_frames, adapted_model, tmp_path
):
    pairs = (rotate_frame(*mirror_frame(*pair)) for pair in annotated_frames)
    request = {
        "bags": [str(write_annotation_bag(tmp_path / "bag", pairs))],
        "out": str(tmp_path / "model.npz"),
        "mirrored": True,
        "rotation": 90,
    }
    command = [sys.executable, "-m", "kinect_rf.training", json.dumps(request)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        checkpoint = wait_for_checkpoint(process, tmp_path)
        output, log = process.communicate()  # closes the input, as the node does to cancel
    assert "verdict" not in output
    assert log == ""
    checkpoint_inode = checkpoint.stat().st_ino

    with subprocess.Popen(command, text=True, **pipes) as process:
        for message in map(json.loads, process.stdout):
            if "done" not in message:
                break
            if message["text"].startswith("trained") and message["done"] < 0.5:
                assert (
                    not checkpoint.parent.exists() or checkpoint.stat().st_ino == checkpoint_inode
                )
        _, log = process.communicate()
    assert (message["worse"], log, process.returncode) == (False, "", 0)
    assert (tmp_path / "model.npz").read_bytes() == adapted_model.read_bytes()
