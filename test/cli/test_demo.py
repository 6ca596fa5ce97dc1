import cv2

from kinect_rf.skeleton import JOINT_NAMES
from support import run_cli


def test_demo_prints_the_parts_the_skeleton_and_the_wave_and_saves_an_image(tmp_path):
    parts, person, _ = run_cli("demo", cwd=tmp_path).stdout.split("\n\n")
    part_names = [line.split()[2] for line in parts.splitlines()[1:]]
    assert part_names == ["head", "left_hand", "right_hand"] * 5
    title, _, *joint_rows = person.splitlines()
    assert "standing, waving" in title
    assert tuple(row.split()[0] for row in joint_rows) == JOINT_NAMES
    assert cv2.imread(str(tmp_path / "demo.png")).shape == (240, 320, 3)
