from kinect_rf.cli import main
from support import run_cli
from support.fakenect import Fakenect


def test_doctor_passes_with_a_kinect_and_names_each_fix(tmp_path, waving, monkeypatch, capsys):
    kinect = Fakenect(tmp_path, waving.frame.depth_mm, seconds=5)
    for name, value in kinect.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv(
        "ROS_DISTRO", "jazzy"
    )  # whose cv_bridge fails with NumPy 2; no node needs it
    assert run_cli("doctor").stdout.count("ok   ") == 5
    kinect.unplug()
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", "/no/such.xml")
    arguments = main.create_parser().parse_args(["doctor"])
    assert arguments.run(arguments) == 1
    problems = [line for line in capsys.readouterr().out.splitlines() if line.startswith("PROBLEM")]
    assert len(problems) == 2
    assert "unset it" in problems[0]
    assert "USB cable" in problems[1]
