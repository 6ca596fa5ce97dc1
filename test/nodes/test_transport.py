"""The Fast DDS profile, under the variable and file names of each version."""

import psutil
import pytest

from kinect_rf.nodes import transport

VARIABLE_2, VARIABLE_3 = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for variable in (VARIABLE_2, VARIABLE_3, "FASTDDS_BUILTIN_TRANSPORTS"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("library", "user_setting", "expected_variable"),
    [
        ("libfastrtps.so.2.14", None, VARIABLE_2),
        ("libfastrtps.so.2.14", VARIABLE_2, None),
        ("libfastrtps.so.2.14", "DEFAULT_FASTRTPS_PROFILES.xml", None),
        ("libfastrtps.so.2.14", "FASTDDS_BUILTIN_TRANSPORTS", None),
        ("libfastrtps.so.2.14", VARIABLE_3, VARIABLE_2),
        ("libfastrtps.so.2.14", "DEFAULT_FASTDDS_PROFILES.xml", VARIABLE_2),
        ("libfastdds.so.3.2", None, VARIABLE_3),
        ("libfastdds.so.3.2", VARIABLE_3, None),
        ("libfastdds.so.3.2", "DEFAULT_FASTDDS_PROFILES.xml", None),
        ("libfastdds.so.3.2", "DEFAULT_FASTRTPS_PROFILES.xml", VARIABLE_3),
    ],
)
def test_our_profile_yields_only_to_a_setting_that_is_read(
    monkeypatch, tmp_path, library, user_setting, expected_variable
):
    (tmp_path / library).touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/no/such/directory:{tmp_path}")
    if user_setting and user_setting.endswith(".xml"):
        (tmp_path / user_setting).touch()
    elif user_setting:
        monkeypatch.setenv(user_setting, "user_value")
    expected = {expected_variable: str(transport.PROFILE)} if expected_variable else {}
    assert transport.get_environment() == expected


def test_fast_dds_3_is_given_the_profile_in_the_deprecated_variable(monkeypatch, tmp_path):
    (tmp_path / "libfastdds.so.3.2").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv(VARIABLE_2, "user.xml")
    assert transport.get_environment() == {VARIABLE_3: "user.xml"}


@pytest.mark.parametrize(
    ("user_setting", "expected_mb"), [(None, 16), ("file", 3), (VARIABLE_2, 3)]
)
def test_the_installed_fast_dds_loads_the_profile(graph, tmp_path, user_setting, expected_mb):
    names = transport.get_profile_names()
    path = tmp_path / (names.default_file if user_setting == "file" else "user.xml")
    path.write_text(transport.PROFILE.read_text().replace(str(16 << 20), str(3 << 20)))
    env = {VARIABLE_2: str(path)} if user_setting == VARIABLE_2 else {}
    driver = graph.start_node("driver", source="demo", env=env)
    graph.wait_for_state("driver", "waiting")
    mappings = psutil.Process(driver.pid).memory_maps()
    assert expected_mb in {m.size >> 20 for m in mappings if m.path.startswith("/dev/shm/fast")}
    assert env or "deprecated" not in driver.read_log().lower()
