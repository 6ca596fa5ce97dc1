"""Write the training report, as JSON and as one self-contained HTML page."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from kinect_rf.files import DATA_DIRECTORY, write_atomically
from kinect_rf.training.evaluation.comparison import ScoredFrame

MAX_IMAGE_SIDE_PX = 960


def get_report_paths(model_path: Path) -> tuple[Path, Path]:
    """Return the paths of the HTML and the JSON report of the model at `model_path`."""
    html_path = model_path.with_name(f"{model_path.stem}.report.html")
    return html_path, html_path.with_suffix(".json")


def write_report(
    model_path: Path, report: dict[str, Any], worst_frames: Sequence[ScoredFrame]
) -> None:
    """Write `report` beside `model_path`. The page also shows `worst_frames`."""
    source = (DATA_DIRECTORY / "report.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True).render(
        report, worst_frames=worst_frames, encode_depth=_encode_depth
    )
    texts = page, json.dumps(report, indent=1)
    for path, text in zip(get_report_paths(model_path), texts, strict=True):
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text, "utf-8", "replace")


def _encode_depth(depth_mm: np.ndarray) -> str:
    """Return a base64 JPEG with an equalized histogram, in which nearer is lighter."""
    grey = depth_mm
    if depth_mm.dtype != np.uint8:
        cumulative_counts = np.bincount(depth_mm[depth_mm > 0], minlength=1).cumsum()
        levels = 225 - 180 * cumulative_counts / max(cumulative_counts[-1], 1)
        grey = levels.astype(np.uint8)[depth_mm] * (depth_mm > 0)
    scale = min(MAX_IMAGE_SIDE_PX / max(grey.shape), 1)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return base64.b64encode(cv2.imencode(".jpg", grey)[1].tobytes()).decode()
