import numpy as np
import pytest

import dlq
from dlq.face.scenes import drawn_scenes
from tests.support import detectors

NAMES = {0: "cat", 1: 'a "dog" */', 2: "écureuil"}


@pytest.fixture(scope="session")
def scenes():
    return drawn_scenes(16, 96, 64)


@pytest.fixture(scope="session")
def yolo(tmp_path_factory, scenes):
    path = detectors.yolov8(tmp_path_factory.mktemp("yolo"), names=NAMES, task="detect")
    return dlq.quantize(path, name="net", detect="yolo", calibrate=scenes)


@pytest.fixture(scope="session")
def fomo(tmp_path_factory):
    path, labels = detectors.fomo(tmp_path_factory.mktemp("fomo")), ["background", "red", "green"]
    return dlq.quantize(path, detect="fomo", std=255, labels=labels)


@pytest.fixture
def squares():
    """For `fomo`: a red U, a red diagonal, and a paler green square that touches the U."""
    small = np.zeros((6, 8, 3), np.uint8)
    small[0:2, [0, 2], 0] = small[2, 0:3, 0] = 255
    small[[4, 5], [7, 6], 0] = 230
    small[2, 3, 1] = 200
    return small.repeat(8, 0).repeat(8, 1)
