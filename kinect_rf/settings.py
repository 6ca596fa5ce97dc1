"""What a user can tune in the detector."""

from dataclasses import dataclass

from kinect_rf.errors import SettingError
from kinect_rf.options import Options, declare_option


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    head_threshold: float = declare_option(
        0.6, "The minimum score of a person.", value_range=(0, 1)
    )
    hand_threshold: float = declare_option(0.05, "The minimum score of a hand.", value_range=(0, 1))
    min_range_m: float = declare_option(0.3, "The minimum depth of a person.", value_range=(0.3, 6))
    max_range_m: float = declare_option(6.0, "The maximum depth of a person.", value_range=(0.3, 6))
    max_people: int = declare_option(
        12, "The maximum number of people to report, nearest first.", value_range=(1, 32)
    )
    mirrored: bool = declare_option(False, "The images show the scene as a mirror does.")
    rotation: int = declare_option(
        0, "Degrees clockwise that would turn the images upright.", choices=(0, 90, 180, 270)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_range_m >= self.max_range_m:
            raise SettingError(
                f"min_range_m ({self.min_range_m}) must be less than max_range_m ({self.max_range_m})"
            )
