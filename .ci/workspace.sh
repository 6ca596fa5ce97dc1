# Sourced by .ci/jazzy and .ci/kilted: a system Python that holds ROS, and a colcon workspace on it.
set -euo pipefail
exec 3>&2
repository=$(cd "$(dirname "$0")/.." && pwd)
temporary_directory=$(mktemp -d)
trap '[ $? = 0 ] || tail -n 30 "$workspace/steps.log" >&3 2>&3; rm -rf "$temporary_directory"' EXIT
system=$temporary_directory/system
workspace=$temporary_directory/workspace
export PIP_QUIET=1 PIP_ROOT_USER_ACTION=ignore PIP_NO_COMPILE=0 # pip negates this one: no bytecode
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST NUMBA_CACHE_DIR=$temporary_directory/numba
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

# Usage: create_system_python VERSION. It cannot be a venv: the README's venv would not see its packages.
create_system_python() {
  micromamba create --quiet --yes --no-pyc --prefix "$system" --channel conda-forge "python=$1"
}

install_system_packages() {
  "$repository/build/uv/bin/uv" --quiet pip install --python "$system/bin/python" "$@"
}

# Usage: source_ros DISTRIBUTION. Sets what /opt/ros/DISTRIBUTION/setup.bash would.
source_ros() {
  local site_packages=("$system"/lib/python3.??/site-packages)
  touch "$site_packages/../EXTERNALLY-MANAGED" # as on Ubuntu, pip may not install here
  LD_LIBRARY_PATH=$("$system/bin/python" -c '
import os, sys
print(":".join(p for p in os.environ["LD_LIBRARY_PATH"].split(":") if p != sys.prefix + "/lib"))')
  mkdir "$temporary_directory/ros_lib"
  grep -hoE '^(\.\./)+(lib/)?lib[^,/]*\.so[^,]*' "$site_packages"/{ros_,kinect_rf_dev}*/RECORD |
    sed "s|.*/|$system/lib/|" | sort -u | xargs ln -sf -t "$temporary_directory/ros_lib"
  export LD_LIBRARY_PATH=$temporary_directory/ros_lib:$LD_LIBRARY_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE=1
  export PATH=$system/bin:$PATH AMENT_PREFIX_PATH=$system ROS_DISTRO=$1
}

# Runs the README's robot steps, and checks that they replace no system library.
build_workspace() {
  local print_versions='
import cv2, numpy, scipy, sklearn
for module in cv2, numpy, scipy, sklearn: print(module.__version__, module.__file__)'
  local system_versions node
  system_versions=$(python3 -c "$print_versions")
  echo "$system_versions"

  mkdir -p "$workspace/src"
  cd "$workspace"
  git clone --quiet "$repository" src/kinect_rf
  ln -s "$repository/../shared" src/shared
  python3 "$repository/.ci/commands.py" "$repository/README.md" "On a robot" >steps.sh
  set +u
  source steps.sh >steps.log 2>&1
  set -u

  if [ "$(.venv/bin/python -c "$print_versions")" != "$system_versions" ]; then
    echo "the README's steps replaced a system library"
    exit 1
  fi
  for node in driver classifier trainer; do
    head -1 "install/kinect_rf/lib/kinect_rf/${node}_node" | grep -F "$PWD/.venv/bin/python"
  done
  install/kinect_rf/lib/kinect_rf/kinect-rf doctor --no-kinect # this also fills numba's cache
  { install/kinect_rf/lib/kinect_rf/classifier_node --ros-args -p max_people:=0 2>&1 || true; } | grep max_people
}

# Usage: run_tests PYTEST_ARGUMENT... They can import only what colcon installed.
run_tests() {
  cd "$workspace/src/kinect_rf"
  rm -r kinect_rf
  "$workspace/.venv/bin/python" -m pytest --quiet --basetemp "$temporary_directory/tests" -m "not slow" "$@"
}
