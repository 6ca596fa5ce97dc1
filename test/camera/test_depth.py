import numpy as np
import pytest

from kinect_rf import depth
from kinect_rf.errors import KinectRfError


def test_depth_scale_is_metres_per_unit_or_its_inverse():
    image = np.array([[0, 5000], [7503, 65535]], np.uint16)
    for scale in (5000, 0.0002):
        assert depth.to_millimetres(image, scale).tolist() == [[0, 1000], [1501, 0]]
    for ambiguous_scale in (1, 0.2, 0, -1):
        with pytest.raises(KinectRfError, match="metres per unit"):
            depth.to_millimetres(image, ambiguous_scale)


def test_depth_scale_of_one_is_accepted_for_float_images():
    assert depth.to_millimetres(np.full((2, 2), 1.5, np.float32), 1).tolist() == [[1500] * 2] * 2


@pytest.mark.parametrize(
    ("value", "dtype", "scale", "expected_median"),
    [
        (1800, np.float32, None, "1800 m with depth_scale unset"),
        (9000, np.uint16, None, "9 m with depth_scale unset"),
        (1800, np.uint16, 10000, "0.18 m with depth_scale 10000"),
        (9000, np.uint16, 5000, None),
        (1.8, np.float32, None, None),
        (0, np.uint16, None, None),
        (65535, np.uint16, None, None),
        (np.inf, np.float32, None, None),
    ],
)
def test_range_diagnosis_names_the_median_and_the_scale(value, dtype, scale, expected_median):
    image = np.full((480, 640), value, dtype)
    image[:300] = 0
    message = depth.diagnose_depth_range(depth.sample_readings_m(image, scale), scale)
    assert f"median depth is {expected_median}" in message if expected_median else message is None
