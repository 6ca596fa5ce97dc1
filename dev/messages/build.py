"""Usage: build.py OUTPUT_DIRECTORY. Builds the message packages that no registry has, as one wheel.

The interpreter that runs it needs the rosidl generators, as in requirements.txt.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
DEFINITION_DIRECTORIES = (
    SCRIPT_DIRECTORY.parents[1] / "kinect_rf/data/vision_msgs",
    SCRIPT_DIRECTORY / "tf2_msgs",
    SCRIPT_DIRECTORY / "hri_msgs",
)
WHEEL_NAME, WHEEL_VERSION = "kinect_rf_dev_messages", "1.0"
MANIFEST = """<package format="3">
  <name>{}</name><version>1.0.0</version><description>For development</description>
  <maintainer email="maintainers@example.org">kinect_rf</maintainer><license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""


def run_command(*argv: object) -> None:
    environment = os.environ | {
        "AMENT_PREFIX_PATH": sys.prefix,
        "CMAKE_PREFIX_PATH": sys.prefix,
        "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}",
    }
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # the generators start dozens of interpreters
    process = subprocess.run(list(map(str, argv)), env=environment, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stdout + process.stderr)


def generate_package(definition_directory: Path, work_directory: Path, prefix: Path) -> None:
    package = definition_directory.name
    source, build = work_directory / package, work_directory / package / "build"
    shutil.copytree(definition_directory, source / "msg")
    shutil.copy(SCRIPT_DIRECTORY / "CMakeLists.txt", source)
    (source / "package.xml").write_text(MANIFEST.format(package))
    variables = {
        "PACKAGE": package,
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_C_FLAGS": "-O0",
        "CMAKE_CXX_FLAGS": "-O0",
        "Python3_EXECUTABLE": sys.executable,
        "BUILD_TESTING": "OFF",
    }
    run_command("cmake", "-S", source, "-B", build, *(f"-D{k}={v}" for k, v in variables.items()))
    run_command("cmake", "--build", build, "--target", "install", "--parallel", os.cpu_count())


def build_wheel(output_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as work_directory:
        root = Path(work_directory, "wheel")
        prefix = root / f"{WHEEL_NAME}-{WHEEL_VERSION}.data/data"
        for directory in DEFINITION_DIRECTORIES:
            generate_package(directory, Path(work_directory), prefix)
            shutil.move(next(prefix.glob(f"lib/python*/site-packages/{directory.name}")), root)
        shutil.rmtree(next(prefix.glob("lib/python*")))
        shutil.rmtree(prefix / "include")
        dist_info = root / f"{WHEEL_NAME}-{WHEEL_VERSION}.dist-info"
        dist_info.mkdir()
        (dist_info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {WHEEL_NAME}\nVersion: {WHEEL_VERSION}\n"
        )
        tag = f"cp3{sys.version_info.minor}-none-linux_x86_64"
        (dist_info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        output_directory.mkdir(parents=True, exist_ok=True)
        run_command(sys.executable, "-m", "wheel", "pack", root, "--dest-dir", output_directory)


if __name__ == "__main__":
    build_wheel(Path(sys.argv[1]))
