"""The parameters of the driver and the classifier. A field's name is the ROS parameter's name."""

import math
from dataclasses import dataclass, fields
from pathlib import Path

from kinect_rf import depth
from kinect_rf.camera import Camera
from kinect_rf.device.capture import LED_STATES, DeviceSettings
from kinect_rf.errors import SettingError
from kinect_rf.options import Options, declare_option
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.settings import Settings


@dataclass(frozen=True, kw_only=True)
class NodeOptions(Options):
    autostart: bool = declare_option(True, "Start active, with no lifecycle manager.", live=False)


@dataclass(frozen=True, kw_only=True)
class FrameOptions(NodeOptions):
    frame_prefix: str = declare_option(
        "", "Prepended to each TF frame name that is left at its default.", live=False
    )

    def get_frame_name(self, parameter_name: str) -> str:
        """Return that parameter's value, with `frame_prefix` unless the user has changed it."""
        value = getattr(self, parameter_name)
        default = next(spec.default for spec in fields(self) if spec.name == parameter_name)
        return self.frame_prefix + value if value == default else value


@dataclass(frozen=True, kw_only=True)
class ClassifierOptions(Settings, FrameOptions):
    model: str = declare_option(
        "", "A model file; empty for the bundled one. Setting it again reloads it."
    )
    gestures: str = declare_option(
        "", "A file from kinect-rf train-gestures; empty for only the built-in gestures."
    )
    camera: str = declare_option("", "fx,fy,cx,cy or kinect, to override CameraInfo.")
    depth_scale: float = declare_option(0.0, "Metres per unit of the images; 0 for the default.")
    publish_tf: bool = declare_option(False, "Publish a TF frame for each part and joint.")
    tf_prefix: str = declare_option("person_", "Those frames are named <prefix><id>_<name>.")
    target_frame: str = declare_option(
        "", "A fixed TF frame to track in, such as odom; empty for the optical frame.", live=False
    )
    transform_timeout_s: float = declare_option(
        0.15, "The longest wait for a frame's transform to target_frame.", value_range=(0, 1)
    )
    publish_hri: bool = declare_option(
        False, "Publish ROS4HRI bodies under /humans/bodies.", live=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.parse_camera()
        if self.target_frame.startswith("/"):
            raise SettingError(f"target_frame is {self.target_frame!r}: give it with no leading /")
        if self.depth_scale:
            depth.parse_depth_scale(self.depth_scale)

    def parse_camera(self) -> Camera | None:
        return Camera.parse(self.camera) if self.camera else None


@dataclass(frozen=True, kw_only=True)
class DriverOptions(FrameOptions):
    source: str = declare_option(
        "kinect", "kinect, demo, or the path of a recording to replay.", live=False
    )
    device_index: int = declare_option(
        0, "The index of the Kinect.", value_range=(0, 15), live=False
    )
    registered: bool = declare_option(False, "Align depth with the colour camera.", live=False)
    video: str = declare_option(
        "none", "A second stream to publish.", choices=("none", "rgb", "ir"), live=False
    )
    tilt_deg: float = declare_option(
        math.nan, "Above the horizon; .nan does not move the motor.", value_range=(-30, 30)
    )
    led: str = declare_option("green", "The state of the Kinect's LED.", choices=LED_STATES)
    frame_skip: int = declare_option(
        0, "Frames to drop after each one published.", value_range=(0, 300)
    )
    base_frame: str = declare_option(
        "kinect_link", "The Kinect's body: x forward, z up.", live=False
    )
    depth_frame: str = declare_option("kinect_depth_optical_frame", "The depth camera.", live=False)
    rgb_frame: str = declare_option("kinect_rgb_optical_frame", "The colour camera.", live=False)
    calibration: str = declare_option(
        "", "A camera_calibration YAML for the depth or the IR images.", live=False
    )
    camera: str = declare_option(
        "", "fx,fy,cx,cy or kinect, to override the source's intrinsics.", live=False
    )
    depth_scale: float = declare_option(
        0.0, "Replay: metres per unit; 0 for the default.", live=False
    )
    topic: str = declare_option(
        "", "Replay: the depth topic or file series, if there are several.", live=False
    )
    camera_info_topic: str = declare_option(
        "", "Replay: the bag's CameraInfo topic, if it is not found automatically.", live=False
    )
    frame_rate: float = declare_option(
        0.0,
        "Replay: the rate in Hz of image files whose names are not times; 0 for 30.",
        value_range=(0, 1000),
        live=False,
    )
    rate: float = declare_option(
        1.0, "Replay: a multiple of the recorded speed.", value_range=(0.01, 1000)
    )
    loop: bool = declare_option(False, "Replay: restart at the end. The demo always does.")
    wait_for_classifier: bool = declare_option(
        False, "Replay: start once a classifier is active, not at the first subscriber.", live=False
    )

    def __post_init__(self) -> None:
        if self.led is False:  # YAML reads an unquoted `off` as a boolean
            object.__setattr__(self, "led", "off")
        super().__post_init__()

    @property
    def is_looping(self) -> bool:
        return self.loop or self.source == "demo"

    def create_device_settings(self) -> DeviceSettings:
        tilt_deg = None if math.isnan(self.tilt_deg) else self.tilt_deg
        return DeviceSettings(self.device_index, self.registered, self.video, tilt_deg, self.led)

    def create_reader_options(self) -> ReaderOptions:
        return ReaderOptions(
            camera=Camera.parse(self.camera) if self.camera else None,
            depth_scale=self.depth_scale or None,
            topic=self.topic or None,
            frame_rate_hz=self.frame_rate or None,
            camera_info_topic=self.camera_info_topic or None,
            calibration_path=Path(self.calibration).expanduser() if self.calibration else None,
        )
