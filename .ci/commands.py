"""Usage: commands.py PAGE [HEADING]. Prints the commands in the `sh` blocks of a Markdown page.

Commands that need ROS's tools, root or user interaction are omitted.
"""

import re
import sys
from pathlib import Path

OMITTED_PREFIXES = ("ros2 ", "rosdep ", "sudo ", "source /opt/ros/", "kinect-rf annotate ")

page = Path(sys.argv[1]).read_text()
section = page.split(f"\n## {sys.argv[2]}")[1].split("\n## ")[0] if sys.argv[2:] else page
for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL):
    print(*(line for line in block.splitlines() if not line.startswith(OMITTED_PREFIXES)), sep="\n")
