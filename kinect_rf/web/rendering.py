"""The page's two image layers: shaded depth, and the tint of the labelled pixels."""

import cv2
import numpy as np

from kinect_rf.annotation import LABELS_BY_CLASS_ID
from kinect_rf.frame import Frame
from kinect_rf.training.data.surfaces import rasterize_boxes
from kinect_rf.web.frame_annotation import FrameAnnotation

LABEL_COLOURS = {
    "head": "#4da3ff",
    "hand": "#3ce63c",
    "left_hand": "#ffd21e",
    "right_hand": "#ff5ac8",
}
TINT_ALPHA = 130


def render_depth(depth_mm: np.ndarray) -> np.ndarray:
    """Return a uint8 image: nearer is lighter, and a high-pass term separates hand from chest."""
    if depth_mm.dtype == np.uint8:
        return depth_mm
    samples_mm = depth_mm[::8, ::8][depth_mm[::8, ::8] > 0]
    near_mm, far_mm = np.percentile(samples_mm, (1, 97)) if len(samples_mm) else (0, 1)
    depth = depth_mm.astype(np.float32)
    brightness = np.clip((np.float32(far_mm) - depth) / np.float32(max(far_mm - near_mm, 1)), 0, 1)
    high_pass = np.clip((cv2.blur(depth, (9, 9)) - depth) / 60, -1, 1)
    return ((60 + 160 * brightness + 35 * high_pass) * (depth_mm > 0)).astype(np.uint8)


def render_tint(frame: Frame, annotation: FrameAnnotation) -> np.ndarray:
    """Return a BGRA image of the pixels that the boxes of `annotation` label."""
    palette = np.zeros((256, 4), np.uint8)
    for name, label in LABELS_BY_CLASS_ID.items():
        palette[label] = *bytes.fromhex(LABEL_COLOURS[name][1:])[::-1], TINT_ALPHA
    return palette.take(rasterize_boxes(frame, annotation.to_box_annotations()), axis=0)
