"""The detector of the body recipe: metric depth in, people in 3D out."""

import numpy as np

from kinect_rf import depth
from kinect_rf.camera import KINECT, NO_CAMERA, Camera
from kinect_rf.detection import heads, search
from kinect_rf.detection.body import PartEstimate, is_arm_connected
from kinect_rf.detection.people import create_result
from kinect_rf.errors import FrameError
from kinect_rf.forest import Model
from kinect_rf.forest.trees import move_to_huge_pages
from kinect_rf.people import Result
from kinect_rf.settings import Settings
from kinect_rf.stages.heads import HEAD_CLASSIFIER, Head
from kinect_rf.stages.pose import move_arm
from kinect_rf.stages.segmentation import LEFT
from kinect_rf.stages.view import DepthView


class BodyDetector:
    def __init__(self, model: Model) -> None:
        self._model = model
        move_to_huge_pages(model.forests.values())

    def convert_image(self, image: np.ndarray, camera: Camera) -> np.ndarray:
        """Return any array of millimetres as C-ordered uint16."""
        if camera is NO_CAMERA:
            raise FrameError("the camera is missing: call detect(depth_mm, Camera(fx, fy, cx, cy))")
        depth.validate_image(image)
        if image.dtype == np.uint16:  # the kernels already treat 65535 as no reading
            return np.ascontiguousarray(image)
        depth_mm = depth.to_millimetres(image, 0.001)
        if 0 < depth_mm.max() < 100:
            raise FrameError(
                "no depth reaches 100 mm, so this looks like metres: multiply it by 1000"
            )
        return depth_mm

    def detect_upright(self, image: np.ndarray, camera: Camera, settings: Settings) -> Result:
        view = DepthView.from_image(image, camera.intrinsics)
        downsampled = view.downsample()
        bodies = search.search_frame(self._model, downsampled, settings)
        return create_result(self._model, view, downsampled, settings, bodies)

    def warm_up(self) -> None:
        """Run every kernel now, so that the first person to appear does not stall a robot."""
        model, settings = self._model, Settings(head_threshold=0, hand_threshold=0)
        view = DepthView.from_image(np.full((48, 64), 2000, np.uint16), KINECT.intrinsics)
        downsampled, mode = view.downsample(), np.array([-1000, -750, 2000, 1, 0], np.float32)
        search.search_frame(model, downsampled, settings)
        head = Head(mode[:3], 0.0, 0.0)
        search.search_heads(model, downsampled, settings, [head])
        _grid, selection = search.vote_for_hands(model, downsampled, head)
        body = search.regress_head_pose(model, downsampled, selection, 1.0)
        search.suppress_duplicates([body, body])
        is_arm_connected(model, downsampled, body.pose_mm, LEFT)
        move_arm(body.pose_mm, False, mode[:3])
        search.search_anchors(model, downsampled, settings, heads.scan_view(downsampled), [body])
        HEAD_CLASSIFIER.infer(model, downsampled, mode[None])
        body.parts = [PartEstimate(1.0, True)] * len(body.parts)
        assert create_result(model, view, downsampled, settings, [body]).labels is not None
