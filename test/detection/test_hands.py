import numpy as np
import pytest

from kinect_rf.detection.hands import HandSelection, pool_palm
from kinect_rf.stages.hands import HandCandidates
from kinect_rf.stages.segmentation import LEFT, RIGHT


def test_a_palm_is_pooled_only_with_near_candidates_of_its_side():
    palms_mm = np.float32([[0, 0, 2000], [100, 0, 2000], [0, 400, 2000], [0, 30, 2000]])
    candidates = HandCandidates(None, [LEFT, LEFT, LEFT, RIGHT], None, palms_mm, None, None)
    selection = HandSelection(candidates, None, [0.8, 0.4, 0.7, 0.9], [0, 3])
    assert pool_palm(selection, 0) == pytest.approx([20, 0, 2000])
    assert pool_palm(selection, 3) == pytest.approx(palms_mm[3])
