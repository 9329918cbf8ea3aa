"""Pixel scaling comes from options, from the file or from data, and is never guessed."""

import numpy as np
import pytest

import dlq
from dlq.data.pictures import list_pictures
from dlq.demo import CALIBRATION, MODEL
from tests.support import Net, cli
from tests.support.public_models import DATA, MODELS

RANDOM = np.random.default_rng(0)


def test_a_range_never_becomes_the_scaling(tmp_path):
    net, data = Net(), RANDOM.normal(size=(9, 3, 8, 8))
    path = net.save(tmp_path, net.Conv(net.input(1, 3, 8, 8), RANDOM.normal(size=(2, 3, 1, 1))))
    for calibrate in (data, None):
        assert dlq.quantize(path, calibrate=calibrate, input_range=(-5, 5)).image is None


def test_pixels_are_refused_for_calibration_without_a_scaling():
    with pytest.raises(dlq.DlqError, match="suggest --mean 0 --std 255"):
        dlq.quantize(MODEL, calibrate=CALIBRATION)


def test_the_bare_command_takes_floats_and_refuses_pictures(shared, tmp_path):
    assert cli("quantize", MODELS / "ultraface_slim.onnx", "--out", tmp_path).exit_code == 0
    assert dlq.load(tmp_path).run(RANDOM.uniform(-0.2, 0.2, (1, 3, 240, 320)))
    refusal = cli("run", tmp_path, list_pictures(DATA / "faces")[0])
    assert refusal.exit_code == 1
    assert "suggest --mean 12" in " ".join(refusal.output.split())
