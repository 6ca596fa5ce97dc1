"""`python -m kinect_rf.nodes driver|classifier|trainer [--ros-args ...]`."""

import sys

from kinect_rf.nodes.main import run_node

sys.exit(run_node(sys.argv.pop(1)))
