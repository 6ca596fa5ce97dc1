"""Every declared stage, by its key in model files."""

from types import ModuleType

from kinect_rf.stages import (
    body,
    body_parts,
    boxes,
    hands,
    heads,
    lying,
    orientation,
    person,
    pose,
    segmentation,
)
from kinect_rf.stages.stage import Stage

BODY_RECIPE = "body"


def _collect_stages(*modules: ModuleType) -> dict[str, Stage]:
    """Return the stages that `modules` declare or import, alone or in a tuple."""
    values = (value for module in modules for value in vars(module).values())
    items = (item for value in values for item in (value if type(value) is tuple else [value]))
    return {item.key: item for item in items if isinstance(item, Stage)}


HEAD_AND_HAND_STAGES = _collect_stages(heads, segmentation, hands, person, boxes, orientation)
STAGES = HEAD_AND_HAND_STAGES | _collect_stages(body, pose, lying, body_parts)
