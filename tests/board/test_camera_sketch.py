"""The sketch for any picture model, from its own platformio.ini, with a stand-in camera."""

import subprocess

import numpy as np
import pytest

import dlq
from tests.support import Net, detectors
from tests.support.offline_pio import beside, pio_run
from tests.support.public_models import ROOT


def colours(folder):
    net = Net()
    return net.save(folder, net.ReduceMean(net.input(1, 3, 8, 8), [2, 3], keepdims=0))


@pytest.mark.parametrize(
    ("make", "options", "environment", "line"),
    [
        (colours, {"labels": ["red", "green", "blue"]}, "esp32cam", "green (1.00)"),
        (
            detectors.fomo,
            {"labels": ["red", "green"], "detect": "fomo", "board": "esp32s3"},
            "xiao_esp32s3",
            "class 1 green (0.98) at 0,0, size 160x120",
        ),
    ],
)
def test_it_serves_a_classifier_and_a_detector(tmp_path, make, options, environment, line):
    model = dlq.quantize(make(tmp_path), name="vision", std=255, **options)
    model.save(tmp_path / "coefficients" / "vision")
    sketch = beside(model, ROOT / "examples" / "arduino_camera")
    program = pio_run(sketch, environment, tmp_path, ["camera", "arduino"])
    np.full(160 * 120, 0x07E0, ">u2").tofile(tmp_path / "frame0")
    assert subprocess.check_output([program], cwd=tmp_path, text=True, timeout=60) == line + "\n"
    starter = model.folder / "examples" / "run_model" / "run_model.ino"
    assert "examples/arduino_camera" in starter.read_text()
