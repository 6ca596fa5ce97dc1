"""`Detector`: a model file and a depth frame in; people and label images out."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, override

import numpy as np
from numba.core import event

from kinect_rf.camera import NO_CAMERA, Camera
from kinect_rf.detection.body_detector import BodyDetector
from kinect_rf.errors import ModelError
from kinect_rf.files import BUNDLED_MODEL
from kinect_rf.forest import Model
from kinect_rf.input_transform import get_input_transform
from kinect_rf.mask.detector import MASK_RECIPE, MaskDetector
from kinect_rf.people import Result
from kinect_rf.settings import Settings
from kinect_rf.stages.loading import load_model
from kinect_rf.stages.registry import BODY_RECIPE


class RecipeDetector(Protocol):
    """What a model's recipe implements."""

    def convert_image(self, image: np.ndarray, camera: Camera) -> np.ndarray:
        """Validate an input image, and return it in the type that `detect_upright` takes."""

    def detect_upright(self, image: np.ndarray, camera: Camera, settings: Settings) -> Result:
        """Detect people in an upright, undistorted image."""

    def warm_up(self) -> None:
        """Compile or load the kernels."""


_DETECTOR_BY_RECIPE: dict[str, Callable[[Model], RecipeDetector]] = {
    BODY_RECIPE: BodyDetector,
    MASK_RECIPE: MaskDetector,
}


class Detector:
    """Finds everyone in a depth frame. It keeps no state between frames, and uses one thread.

    `model` is the path of a model file, or None for the bundled one.
    """

    def __init__(
        self, model: str | os.PathLike[str] | None = None, settings: Settings | None = None
    ) -> None:
        path = BUNDLED_MODEL if model is None else Path(model).expanduser()
        self.model = load_model(path)
        self.settings = settings or Settings()
        if self.model.recipe not in _DETECTOR_BY_RECIPE:
            raise ModelError(
                f"cannot run the model {path}: its recipe {self.model.recipe!r} is unknown; "
                "upgrade kinect_rf"
            )
        self.recipe_detector = _DETECTOR_BY_RECIPE[self.model.recipe](self.model)
        with event.install_listener("numba:compile", _CompilationNotice()):
            self.recipe_detector.warm_up()

    @property
    def is_mask(self) -> bool:
        """Whether the model reads 8-bit grey images, in place of millimetres."""
        return self.model.recipe == MASK_RECIPE

    def detect(self, depth_mm: np.ndarray, camera: Camera = NO_CAMERA) -> Result:
        """Detect people in a (height, width) image of millimetres; 0, 65535 and NaN are no reading.

        A mask model takes an 8-bit grey image instead, and needs no camera.
        """
        detector, settings = self.recipe_detector, self.settings
        image = detector.convert_image(np.asarray(depth_mm), camera)
        transform = get_input_transform(camera, image.shape, settings.rotation, settings.mirrored)
        if transform is None:
            return detector.detect_upright(image, camera, settings)
        upright = transform.transform_image(image)
        return transform.restore_result(
            detector.detect_upright(upright, transform.camera, settings)
        )


class _CompilationNotice(event.Listener):
    is_printed = False

    @override
    def on_start(self, _: event.Event) -> None:
        if not self.is_printed:
            self.is_printed = True
            print(
                "kinect_rf: compiling the kernels for this CPU; this happens once", file=sys.stderr
            )

    @override
    def on_end(self, _: event.Event) -> None:
        pass
