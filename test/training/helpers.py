"""In-process shortcuts to training and evaluation."""

import json
from dataclasses import replace

import numpy as np

from kinect_rf import Camera, Result
from kinect_rf.people import StoredLabelImages
from kinect_rf.recordings.source import ReaderOptions
from kinect_rf.training.evaluation.metrics import DetectionMetrics
from kinect_rf.training.evaluation.report import get_report_paths
from kinect_rf.training.request import TrainingRequest
from kinect_rf.training.run import evaluate_model, train_model


def ignore_progress(*_):
    pass


def evaluate_bag(path, detector, **options):
    return evaluate_model([path], detector, ReaderOptions(), ignore_progress, **options)


def train_on_bag(path, output_path, **options):
    request = TrainingRequest(bags=(str(path),), out=str(output_path), **options)
    return train_model(request, ignore_progress)


def score_frames(frames, detector):
    metrics = DetectionMetrics()
    for labelled in frames:
        metrics.add_frame(labelled, detector.detect(labelled.frame.depth_mm, labelled.frame.camera))
    return metrics.to_json()


def read_report(model_path):
    return json.loads(get_report_paths(model_path)[1].read_text())


def create_result(labelled, people, headless=()):
    """Return a result with the true label images, and the given people."""
    images = StoredLabelImages(labelled.labels, labelled.instances, labelled.labels * 0)
    return Result(images, list(people), list(headless))


def mirror_frame(frame, boxes):
    """Return what a mirrored camera would record. Left and right remain the person's own."""
    width, (fx, fy, cx, cy) = frame.depth_mm.shape[1], frame.camera.intrinsics
    camera = Camera(fx, fy, width - 1 - cx, cy)
    return replace(frame, depth_mm=frame.depth_mm[:, ::-1].copy(), camera=camera), [
        replace(each, box=(width - each.box[2], each.box[1], width - each.box[0], each.box[3]))
        for each in boxes
    ]


def rotate_frame(frame, boxes):
    """Return what a camera would record whose images need a clockwise quarter turn."""
    width, (fx, fy, cx, cy) = frame.depth_mm.shape[1], frame.camera.intrinsics
    camera = Camera(fy, fx, cy, width - 1 - cx)
    return replace(frame, depth_mm=np.rot90(frame.depth_mm).copy(), camera=camera), [
        replace(each, box=(each.box[1], width - each.box[2], each.box[3], width - each.box[0]))
        for each in boxes
    ]
