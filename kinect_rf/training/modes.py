"""The interface between a training run and a recipe, and the table of recipes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, Protocol

from kinect_rf.annotation import GroundTruth
from kinect_rf.detector import Detector
from kinect_rf.files import BUNDLED_MODEL
from kinect_rf.forest import Model
from kinect_rf.forest.diagnostics import ForestDiagnostics
from kinect_rf.frame import Frame, LabelledFrame
from kinect_rf.mask import ground_truth as mask_ground_truth
from kinect_rf.mask.detector import MASK_RECIPE
from kinect_rf.stages.registry import BODY_RECIPE
from kinect_rf.training.adaptation import Adaptation
from kinect_rf.training.data import ground_truth as body_ground_truth
from kinect_rf.training.from_scratch import TrainingFromScratch
from kinect_rf.training.request import TrainingRequest

type ProgressCallback = Callable[[float, str], None]
"""Takes the completed fraction and a description of the current step."""


class TrainingMode(Protocol):
    @property
    def name(self) -> str:
        """The report's `mode`."""

    @property
    def max_frame_count(self) -> int:
        """More frames are subsampled evenly, which bounds memory."""

    def train_model(
        self,
        frames: Iterable[LabelledFrame],
        frame_count: int,
        seed: int,
        work_directory: Path,
        report_progress: ProgressCallback,
    ) -> tuple[Model, ForestDiagnostics | None]:
        """Read about `frame_count` upright `frames` once and to the end, then train on them."""


class ModelRecipe(NamedTuple):
    """What training and evaluation need to know about the models of one `Model.recipe`."""

    reads_grey: bool
    default_model_path: Path | None
    complete_ground_truth: Callable[[Frame, GroundTruth], LabelledFrame]
    create_mode: Callable[[TrainingRequest, Detector | None], TrainingMode]
    """Takes the request and the starting model's detector."""


def _create_body_mode(request: TrainingRequest, start: Detector | None) -> TrainingMode:
    return Adaptation(start) if start and not request.from_scratch else TrainingFromScratch()


def _create_mask_mode(_request: TrainingRequest, _start: Detector | None) -> TrainingMode:
    from kinect_rf.mask.training import MaskTraining  # scikit-learn takes a second to import

    return MaskTraining()


MODEL_RECIPES = {
    BODY_RECIPE: ModelRecipe(
        reads_grey=False,
        default_model_path=BUNDLED_MODEL,
        complete_ground_truth=body_ground_truth.complete_ground_truth,
        create_mode=_create_body_mode,
    ),
    MASK_RECIPE: ModelRecipe(
        reads_grey=True,
        default_model_path=None,
        complete_ground_truth=mask_ground_truth.complete_ground_truth,
        create_mode=_create_mask_mode,
    ),
}
