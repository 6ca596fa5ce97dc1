"""Measurements. Run each from the top of the checkout: `python -m benchmarks.detector`."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

sys.path.append(str(ROOT / "test"))  # for `support`, which runs real nodes
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 40)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
