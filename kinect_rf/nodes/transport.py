"""The Fast DDS profile that large frames need, under the names of the Fast DDS version in use."""

import os
from pathlib import Path
from typing import NamedTuple

from kinect_rf.files import DATA_DIRECTORY

PROFILE = DATA_DIRECTORY / "fastdds.xml"


class ProfileNames(NamedTuple):
    variable: str
    default_file: str
    """Fast DDS loads this from the working directory."""


FAST_DDS_2 = ProfileNames("FASTRTPS_DEFAULT_PROFILES_FILE", "DEFAULT_FASTRTPS_PROFILES.xml")
FAST_DDS_3 = ProfileNames("FASTDDS_DEFAULT_PROFILES_FILE", "DEFAULT_FASTDDS_PROFILES.xml")


def get_profile_names() -> ProfileNames:
    """Return the names of the first Fast DDS on the library path. Version 3 renamed the library."""
    directories = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    directories += [
        f"{prefix}/lib" for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(":")
    ]
    for directory in map(Path, filter(None, directories)):
        for library, names in (("libfastdds", FAST_DDS_3), ("libfastrtps", FAST_DDS_2)):
            if any(directory.glob(f"{library}.so*")):
                return names
    return FAST_DDS_2


def get_user_profile_variable() -> str | None:
    """Return the variable that names the user's profile. Version 2's is always honoured."""
    variables = get_profile_names().variable, FAST_DDS_2.variable
    return next((variable for variable in variables if os.environ.get(variable)), None)


def get_user_configuration() -> str | None:
    """Return the variable setting or the file with which the user configures the transport."""
    variable = get_user_profile_variable() or "FASTDDS_BUILTIN_TRANSPORTS"
    if os.environ.get(variable):
        return f"{variable}={os.environ[variable]}"
    default_file = Path(get_profile_names().default_file)
    return str(default_file.resolve()) if default_file.exists() else None


def get_environment() -> dict[str, str]:
    """Return the variables that select `PROFILE`, unless the user configures the transport."""
    variable = get_profile_names().variable
    if (user_variable := get_user_profile_variable()) and user_variable != variable:
        return {variable: os.environ[user_variable]}  # version 3 deprecates the old name
    return {} if get_user_configuration() else {variable: str(PROFILE)}


def describe_frame_loss_fix() -> str:
    variable = get_profile_names().variable
    return f"start the camera with {variable}={PROFILE}, or make it publish reliably"
