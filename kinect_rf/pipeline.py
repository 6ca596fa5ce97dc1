"""`Pipeline`: the detector, the tracks and the gestures of one depth stream."""

import functools
import os
from dataclasses import replace

import numpy as np

from kinect_rf.camera import Camera
from kinect_rf.detection.body import PART_JOINTS
from kinect_rf.detection.label_images import BodyLabelImages, Instance
from kinect_rf.detection.people import create_skeleton, get_body_box
from kinect_rf.detector import Detector
from kinect_rf.errors import FrameError
from kinect_rf.geometry import Plane, Point, Ray
from kinect_rf.gestures import ActivityRecognizer
from kinect_rf.gestures.hough import HoughForest
from kinect_rf.input_transform import InputTransform, get_input_transform
from kinect_rf.people import Person, Result
from kinect_rf.stages.view import DepthView
from kinect_rf.tracking import Tracker
from kinect_rf.tracking.association import validate_stamp
from kinect_rf.tracking.follower import Follower, measure_parts, warm_up_tracking
from kinect_rf.tracking.track import CameraFrames, Track

_IDENTITY = np.eye(4)
_OPTICAL_FRAMES = CameraFrames(_IDENTITY[:3].tolist(), _IDENTITY[:3].tolist())


class Pipeline:
    """The one owner of a stream's state. `detector` may be replaced between frames.

    `gestures` is the path of a file from `kinect-rf train-gestures`.
    """

    def __init__(
        self, detector: Detector | None = None, gestures: str | os.PathLike[str] | None = None
    ) -> None:
        self.detector = detector or Detector()
        self._follower, self._activities = Follower(), ActivityRecognizer(gestures)
        self._coordinate_system: object = None
        _warm_up_kernels()

    def load_gestures(self, gestures: str | os.PathLike[str] | HoughForest | None) -> None:
        """Replace the custom gestures, and keep the tracks."""
        self._activities = ActivityRecognizer(gestures)

    def process(
        self,
        depth_mm: np.ndarray,
        camera: Camera,
        stamp_s: float,
        camera_pose: np.ndarray | None = None,
        labels: bool = True,
    ) -> Result:
        """Track the people in one (height, width) frame of millimetres, taken at `stamp_s` seconds.

        `camera_pose` is the 4x4 transform, in metres, from the optical frame to a fixed frame.
        With `labels=False` the result has no label images.
        """
        validate_stamp(stamp_s)
        detector, settings = self.detector, self.detector.settings
        if detector.is_mask:  # which has no pose to follow
            result = detector.detect(depth_mm, camera)
            return replace(result, people=Tracker().update(result.people, stamp_s))
        image = detector.recipe_detector.convert_image(np.asarray(depth_mm), camera)
        transform = get_input_transform(camera, image.shape, settings.rotation, settings.mirrored)
        frames = _create_frames(camera_pose, transform)

        coordinate_system = camera_pose is None, settings.rotation, settings.mirrored
        has_changed = coordinate_system != self._coordinate_system
        self._coordinate_system = coordinate_system
        for track_id in self._follower.remove_expired_tracks(stamp_s, has_changed):
            self._activities.remove_track(track_id)

        if transform is None:
            return self._process_view(
                DepthView.from_image(image, camera.intrinsics), frames, stamp_s, labels
            )
        view = DepthView.from_image(transform.transform_image(image), transform.camera.intrinsics)
        return _restore_result(self._process_view(view, frames, stamp_s, labels), transform)

    def _process_view(
        self, view: DepthView, frames: CameraFrames, stamp_s: float, labels: bool
    ) -> Result:
        model, settings, downsampled = (
            self.detector.model,
            self.detector.settings,
            view.downsample(),
        )
        tracks = self._follower.update(model, downsampled, settings, frames, stamp_s)
        self._activities.update_floor(downsampled, stamp_s)
        people: list[Person] = []
        headless: list[Person] = []
        for track in tracks:
            measure_parts(model, view, settings, track, stamp_s)
            person = self._create_person(track, view, downsampled, frames, stamp_s)
            (people if person.head else headless).append(person)
        all_tracks, images = self._follower.tracks, None
        if labels:
            instances = [
                Instance(all_tracks[each.id or 0].body.pose_mm, {}) for each in people + headless
            ]
            images = BodyLabelImages(model, view, downsampled, instances)
        occluded = [
            each.predict_person(frames, stamp_s)
            for each in all_tracks.values()
            if not each.is_visible
        ]
        return Result(images, people, headless, occluded, self._activities.floor)

    def _create_person(
        self,
        track: Track,
        view: DepthView,
        downsampled: DepthView,
        frames: CameraFrames,
        stamp_s: float,
    ) -> Person:
        positions, state = track.update_filters(frames, stamp_s)
        parts = head, left_hand, right_hand = [
            track.move_part(index, positions[joint].tolist(), view)
            for index, joint in enumerate(PART_JOINTS)
        ]
        joints = create_skeleton(track.body, positions, parts)
        track.posture, gestures, pointing = self._activities.update_track(
            track.id, joints, downsampled, stamp_s
        )
        return Person(
            head, left_hand, right_hand, track.id, get_body_box(view, track.body.pose_mm), track.body.score,
            joints, frames.rotate_to_optical(state.velocity), state, track.posture, gestures, pointing,
        )  # fmt: skip


@functools.cache
def _warm_up_kernels() -> None:
    warm_up_tracking()
    ActivityRecognizer().warm_up()


def _create_frames(
    camera_pose: np.ndarray | None, transform: InputTransform | None
) -> CameraFrames:
    if camera_pose is None and transform is None:
        return _OPTICAL_FRAMES
    pose = _IDENTITY if camera_pose is None else np.asarray(camera_pose, float)
    if pose.shape != (4, 4):
        raise FrameError(f"camera_pose must be a 4x4 matrix; got the shape {pose.shape}")
    rotation, rows = pose[:3, :3], pose.tolist()
    error = np.abs(rotation @ rotation.T - _IDENTITY[:3, :3]).max() + 0 * pose.sum()
    if not error < 0.01 or rows[3] != [0, 0, 0, 1]:
        raise FrameError(
            "camera_pose must be a rigid transform: a rotation, a translation in the last column, "
            f"and a last row of 0, 0, 0, 1; got {rows}"
        )
    if transform is None:
        return CameraFrames(rows[:3], rows[:3])
    return CameraFrames(
        np.column_stack([rotation @ transform.axes.T, pose[:3, 3]]).tolist(), rows[:3]
    )


def _restore_result(result: Result, transform: InputTransform) -> Result:
    """Map a result from the upright view to the input's pixels and optical frame."""

    def restore_vector(vector: Point) -> Point:
        return tuple((vector @ transform.axes).tolist())

    def restore_pointing(person: Person) -> Person:
        if not (ray := person.pointing):
            return person
        target = ray.target and restore_vector(ray.target)
        return replace(
            person, pointing=Ray(restore_vector(ray.origin), restore_vector(ray.direction), target)
        )

    restored, floor = transform.restore_result(result), result.floor
    return Result(
        restored.images,
        list(map(restore_pointing, restored.people)),
        list(map(restore_pointing, restored.headless)),
        list(map(transform.restore_person, result.occluded)),
        floor and Plane(restore_vector(floor.normal), floor.offset),
    )
