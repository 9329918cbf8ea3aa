"""Pixel scaling comes from options, from the file or from data, and is never guessed."""

import re

import numpy as np
import pytest
from PIL import Image

import dlq
from dlq.data.pictures import list_pictures
from dlq.demo import CALIBRATION, MODEL
from tests.support import Net, cli
from tests.support.public_models import DATA, IMAGENET, MODELS
from tests.support.reported import reported

RANDOM = np.random.default_rng(0)


def test_a_range_never_becomes_the_scaling(tmp_path):
    net, data = Net(), RANDOM.normal(size=(9, 3, 8, 8))
    path = net.save(tmp_path, net.Conv(net.input(1, 3, 8, 8), RANDOM.normal(size=(2, 3, 1, 1))))
    for calibrate in (data, None):
        assert dlq.quantize(path, calibrate=calibrate, input_range=(-5, 5)).image is None


def test_pixels_are_refused_for_calibration_without_a_scaling():
    with pytest.raises(dlq.DlqError, match=r"--mean 0 --std 255 for 0..1, or --mean 127.5"):
        dlq.quantize(MODEL, calibrate=CALIBRATION)


def test_the_bare_command_takes_floats_and_refuses_pictures(shared, tmp_path):
    assert cli("quantize", MODELS / "ultraface_slim.onnx", "--out", tmp_path).exit_code == 0
    assert dlq.load(tmp_path).run(RANDOM.uniform(-0.2, 0.2, (1, 3, 240, 320)))
    refusal = cli("run", tmp_path, list_pictures(DATA / "faces")[0])
    assert refusal.exit_code == 1
    assert "The usual ones are --mean 0 --std 255" in " ".join(refusal.output.split())


def test_a_doubtful_range_settles_nothing(shared, tmp_path):
    path, pictures = reported("imagenet_range_as_pixel_scaling", tmp_path)
    assert dlq.quantize(path).image is None
    with pytest.raises(dlq.DlqError, match=r"--mean 123.675,116.28,103.53") as refusal:
        dlq.quantize(path, calibrate=pictures)
    assert "0..255" not in str(refusal.value)
    (white,) = dlq.quantize(path, **IMAGENET).run(pictures).values()
    np.testing.assert_allclose(white[0], [2.25, 2.43, 2.64], atol=0.01)


def test_a_detectors_kind_wins_over_a_doubtful_range(tmp_path):
    net, steps = Net(), (np.float32(0.018658), np.int8(-14))
    x = net.DequantizeLinear(net.QuantizeLinear(net.input(1, 3, 32, 32), *steps), *steps)
    cells = net.Sigmoid(net.Conv(x, RANDOM.normal(0, 0.1, (7, 3, 8, 8)), strides=[8, 8]))
    model = dlq.quantize(net.save(tmp_path, net.Reshape(cells, [1, 7, 16])), detect="yolo")
    assert (model.image.mean, model.image.std) == ((0, 0, 0), (255, 255, 255))


def test_no_scaling_is_listed_that_the_file_contradicts(tmp_path):
    net, steps = Net(), (np.float32(251 / 255), np.int8(-128))
    x = net.DequantizeLinear(net.QuantizeLinear(net.input(1, 3, 8, 8), *steps), *steps)
    note, *_ = dlq.quantize(net.save(tmp_path, net.Conv(x, np.ones((2, 3, 1, 1))))).bundle.notes
    assert note.endswith("The usual ones are --mean 0 --std 1 for 0..255.")


def test_the_weights_give_no_hint(shared, tmp_path):
    note, *_ = dlq.quantize(reported("hint_for_a_grey_model", tmp_path)[0]).bundle.notes
    assert "for 0..1" in note
    assert "for -1..1" in note


def test_labels_show_a_wrong_scaling(shared, tmp_path):
    photos = np.load(DATA / "cifar10.npz")
    for number, (pixels, label) in enumerate(zip(photos["x"][::8], photos["y"][::8], strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / str(label) / f"{number}.png")
    with pytest.raises(dlq.DlqError, match=r"near chance. With --mean 0 --std 1 it gets [678]\d%"):
        dlq.quantize(MODELS / "resnet8.onnx", calibrate=tmp_path, mean=0, std=255)
    notes = dlq.quantize(MODELS / "resnet8.onnx", calibrate=tmp_path, mean=0, std=1).bundle.notes
    assert any(re.match(r"The float model gets [678]\d% of 63 labelled", note) for note in notes)
