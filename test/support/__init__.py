"""Helpers for the tests and the benchmarks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def require_dependency(is_present, description):
    """Skip a test whose external dependency is missing. In CI, fail it instead."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {description}")


def get_shared_path(name):
    require_dependency((SHARED / name).exists(), f"../shared/{name}")
    return SHARED / name


def run_cli(*arguments, expect_failure=False, **options):
    """Run `kinect-rf`, and assert that it succeeds or, if `expect_failure`, prints a one-line error."""
    command = [sys.executable, "-m", "kinect_rf", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert bool(process.returncode) == expect_failure, process.stdout + process.stderr
    lines = [line for line in process.stderr.splitlines() if "compiling the kernels" not in line]
    assert not expect_failure or len(lines) == 1, process.stderr
    return process
