"""Atomic output, and the removal of what a killed writer leaves."""

import subprocess
import sys

import pytest

from kinect_rf.files import write_atomically

WRITER_SCRIPT = """
import pathlib, sys
from kinect_rf.files import write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as path:
    path.write_text("child")
    print(flush=True)
    sys.stdin.read()
"""


def start_writer(path):
    command = [sys.executable, "-c", WRITER_SCRIPT, path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_next_write_removes_only_the_partial_output_of_a_dead_process(tmp_path):
    (tmp_path / ".partial-notes").mkdir()  # not ours
    with start_writer(tmp_path / "live") as live, start_writer(tmp_path / "killed") as killed:
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.glob(".partial-*"))) == 3
        with write_atomically(tmp_path / "next") as path:
            path.write_text("parent")
        assert len(list(tmp_path.glob(".partial-*"))) == 2
    assert live.returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [".partial-notes", "live", "next"]
    assert (tmp_path / "live").read_text() == "child"


def test_failed_write_keeps_the_previous_file(tmp_path):
    (tmp_path / "output").write_text("previous")
    with pytest.raises(ZeroDivisionError), write_atomically(tmp_path / "output") as path:
        path.write_text("partial")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]
