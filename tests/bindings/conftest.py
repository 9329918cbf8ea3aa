import numpy as np
import pytest

import dlq
from dlq.engines.building import cache_folder
from dlq.face.scenes import drawn_scenes
from tests.support import detectors
from tests.support.sounds import OKAY_NABU


def installed(name):
    if not (folder := cache_folder() / name).is_dir():
        pytest.skip(f"{name} is missing; tools/install-bindings.sh installs it")
    return folder


@pytest.fixture(scope="session")
def nabu(shared):
    return dlq.quantize(OKAY_NABU, name="wake_word")


@pytest.fixture(scope="session")
def scenes():
    return np.asarray(drawn_scenes(16, 96, 64))


@pytest.fixture(scope="session")
def yolo(tmp_path_factory, scenes):
    names = {0: "cat", 1: 'a "dog" */', 2: "écureuil"}
    path = detectors.yolov8(tmp_path_factory.mktemp("yolo"), names=names, task="detect")
    return dlq.quantize(path, name="pets", detect="yolo", calibrate=scenes)
