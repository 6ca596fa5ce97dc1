"""The options of `kinect-rf train` and the parameters of `trainer_node`."""

from dataclasses import dataclass
from pathlib import Path

from kinect_rf.camera import Camera
from kinect_rf.errors import SettingError
from kinect_rf.options import Options, declare_option
from kinect_rf.recordings.source import ReaderOptions


@dataclass(frozen=True, kw_only=True)
class TrainingRequest(Options):
    bags: tuple[str, ...] = declare_option(("",), "The labelled bags or directories to train on.")
    out: str = declare_option("", "The model file to write. Its report goes beside it.")
    model: str = declare_option(
        "", "The model to start from and compare with; empty for the bundled one."
    )
    from_scratch: bool = declare_option(False, "Train on the bags alone.")
    recipe: str = declare_option(
        "body", "body for metric depth; mask for 8-bit grey.", choices=("body", "mask")
    )
    labels: str = declare_option("", "The label topic, if it is not selected automatically.")
    topic: str = declare_option("", "The depth topic, in a bag that has several.")
    camera: str = declare_option("", "fx,fy,cx,cy or kinect, in place of the bags' own.")
    depth_scale: float = declare_option(0.0, "Metres per unit of the images; 0 for the default.")
    frame_rate: float = declare_option(
        0.0, "Frames per second of image files; 0 to take the stamps from their names."
    )
    camera_info_topic: str = declare_option(
        "", "The CameraInfo topic, if it is not the depth topic's sibling."
    )
    calibration: str = declare_option("", "A calibration file, in place of the bags' CameraInfo.")
    mirrored: bool = declare_option(False, "The images show the scene as a mirror does.")
    rotation: int = declare_option(
        0, "Degrees clockwise that would turn the images upright.", choices=(0, 90, 180, 270)
    )
    seed: int = declare_option(
        0, "The same seed and frames give the same model.", value_range=(0, 2**31)
    )
    scheduler: str = declare_option(
        "", "The address of a Dask scheduler; empty to train on this machine."
    )

    @property
    def paths(self) -> list[Path]:
        """The distinct, resolved `bags`. Raises SettingError if there are none."""
        if not any(self.bags):
            raise SettingError("bags is empty: set it to the recordings to train on")
        # A recording named twice would put the same frames in the training and the validation set.
        return list(dict.fromkeys(Path(bag).expanduser().resolve() for bag in self.bags if bag))

    @property
    def out_path(self) -> Path:
        """The resolved `out`. Raises SettingError if it is empty."""
        if not self.out:
            raise SettingError("out is empty: set it to the model file to write")
        return Path(self.out).expanduser().resolve()

    @property
    def model_path(self) -> Path | None:
        """The starting model, or None for the recipe's default."""
        return Path(self.model).expanduser() if self.model else None

    def get_reader_options(self) -> ReaderOptions:
        """Return the overrides for reading `bags`. Raise FrameError if `camera` is invalid."""
        return ReaderOptions(
            camera=Camera.parse(self.camera) if self.camera else None,
            depth_scale=self.depth_scale or None,
            topic=self.topic or None,
            frame_rate_hz=self.frame_rate or None,
            camera_info_topic=self.camera_info_topic or None,
            calibration_path=Path(self.calibration).expanduser() if self.calibration else None,
        )
