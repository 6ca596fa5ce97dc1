"""Depth sensor models. The magnitude of each artifact is sampled for each frame."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kinect_rf.synth.sensors import active_stereo, structured_light, time_of_flight
from kinect_rf.synth.sensors.buffers import RenderBuffers


@dataclass(frozen=True)
class Sensor:
    """A sensor model, its range of focal length over image width, and its sampling probability."""

    simulate_sensor: Callable[[RenderBuffers], tuple[np.ndarray, np.ndarray]]
    """Returns the depth in metres, 0 where invalid, and the surface ids."""
    focal_per_width: tuple[float, float]
    probability: float


SENSORS = {
    "structured_light": Sensor(structured_light.simulate_sensor, (0.78, 0.93), 0.6),
    "time_of_flight": Sensor(time_of_flight.simulate_sensor, (0.62, 0.8), 0.14),
    "active_stereo": Sensor(active_stereo.simulate_sensor, (0.52, 0.72), 0.26),
}
