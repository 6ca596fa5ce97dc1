"""The intrinsics of the Kinect's depth and IR streams, which come from one sensor."""

from collections.abc import Callable
from dataclasses import replace

from kinect_rf.camera import KINECT, KINECT_COLOUR, KINECT_SHAPE, Camera
from kinect_rf.errors import KinectRfError

IR_SHAPE = (488, 640)
IR_OFFSET_PX = (5, 4)  # (x, y) of the IR principal point relative to the depth's


def select_cameras(
    camera: Camera | None,
    load_calibration: Callable[[tuple[int, int]], Camera] | None,
    is_registered: bool,
) -> tuple[Camera, Camera]:
    """Return the cameras of the depth and of the IR stream.

    `camera` overrides the depth's. `load_calibration(shape)` reads a file, which may be for
    either stream. Registered depth has the colour camera's geometry, not the IR camera's.
    """
    if load_calibration:
        try:
            camera = load_calibration(KINECT_SHAPE)
        except KinectRfError as depth_error:
            try:
                ir_camera = load_calibration(IR_SHAPE)
            except KinectRfError:
                raise depth_error from None
            return KINECT_COLOUR if is_registered else _shift_center(ir_camera, -1), ir_camera
    if camera:
        camera.validate_image_shape(KINECT_SHAPE)
    if is_registered:
        return camera or KINECT_COLOUR, _shift_center(KINECT, 1)
    return camera or KINECT, _shift_center(camera or KINECT, 1)


def _shift_center(camera: Camera, sign: int) -> Camera:
    x_offset, y_offset = IR_OFFSET_PX
    return replace(camera, cx=camera.cx + sign * x_offset, cy=camera.cy + sign * y_offset)
