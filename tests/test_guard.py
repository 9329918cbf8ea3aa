"""The accuracy guard mends a model, keeps a few layers in float, or refuses."""

import numpy as np
import pytest

import dlq
from dlq.demo import CALIBRATION, MODEL
from tests.support import Net, cli, cli_json

RANDOM = np.random.default_rng(0)
DATA = RANDOM.uniform(-1, 1, (32, 8)).astype(np.float32)


def unbalanced(folder, activation):
    """One loud channel sets the exponent, and only the quiet ones reach the output."""
    net, gains = Net(), np.array([20_000, *[1] * 7])
    hidden = getattr(net, activation)(
        net.MatMul(net.input(1, 8), RANDOM.normal(size=(8, 8)) * gains, name="loud")
    )
    return net.save(
        folder, net.MatMul(hidden, RANDOM.normal(size=(8, 4)) / gains[:, None], name="quiet")
    )


@pytest.mark.parametrize("activation", ["Relu", "HardSwish"])
def test_quiet_channels_are_mended_without_float(tmp_path, activation):
    path = unbalanced(tmp_path, activation)
    model = dlq.quantize(path, calibrate=DATA)
    assert "noisy layers" in model.bundle.accuracy.mends[-1]
    assert not model.bundle.graph.float_nodes
    assert model.verify(RANDOM.uniform(-1, 1, (200, 8)), on="host").failures == []


def test_what_cannot_be_mended_stays_in_float_at_a_stated_cost(tmp_path):
    np.save(tmp_path / "data.npy", DATA)
    path = unbalanced(tmp_path, "Elu")
    facts = cli_json(
        "quantize", path, "--out", tmp_path / "out", "--calibrate", tmp_path / "data.npy"
    )
    assert {"loud", "quiet"} <= set(facts["accuracy"]["kept_in_float"])
    assert facts["accuracy"]["extra_cycles"] > 0
    assert facts["accuracy"]["extra_ram_bytes"] > 0
    assert (
        dlq.load(tmp_path / "out").verify(RANDOM.uniform(-1, 1, (200, 8)), on="host").failures == []
    )


def test_an_accuracy_out_of_reach_writes_nothing(tmp_path):
    result = cli(
        "quantize",
        MODEL,
        "--out",
        tmp_path / "out",
        "--calibrate",
        CALIBRATION,
        "--std",
        255,
        "--min-snr",
        190,
    )
    assert result.exit_code == 1
    assert "below --min-snr 190" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_model_that_gives_nan_is_refused(tmp_path):
    net = Net()
    with pytest.raises(dlq.DlqError, match="NaN or infinity"):
        dlq.quantize(net.save(tmp_path, net.Relu(net.Log(net.input(1, 8)))), calibrate=DATA)


def test_held_out_samples_reveal_too_narrow_a_range(tmp_path):
    net, data = Net(), DATA.copy()
    data[0] *= 100  # the first sample is held out
    path = net.save(tmp_path, net.MatMul(net.input(1, 8), RANDOM.normal(size=(8, 4))))
    assert dlq.quantize(path, calibrate=DATA).bundle.accuracy.basis == "held out"
    model = dlq.quantize(path, calibrate=data)
    assert "widened" in model.bundle.accuracy.mends[0]
    assert "unchecked" in model.bundle.notes[0]
    assert model.verify(data, on="python").passed


def test_the_bare_command_says_what_it_assumed(tmp_path):
    text = " ".join(cli("quantize", MODEL, "--out", tmp_path).stdout.split())
    for part in (
        "Uncalibrated",
        "over 0..1, which is assumed",
        "--calibrate",
        "--mean 0 --std 255",
        "RAM",
        "Flash",
    ):
        assert part in text


@pytest.mark.parametrize(("mean", "std"), [(0, 255), (127.5, 127.5), (0, 1), (127, 128)])
def test_float_data_shows_its_pixel_scaling(tmp_path, mean, std):
    net = Net()
    path = net.save(tmp_path, net.Conv(net.input(1, 3, 8, 8), RANDOM.normal(size=(2, 3, 1, 1))))
    image = dlq.quantize(
        path, calibrate=(RANDOM.integers(0, 256, (9, 3, 8, 8)) - mean) / std
    ).bundle.image
    assert (image.mean, image.std) == ((mean,) * 3, (std,) * 3)
    assert dlq.quantize(path, calibrate=RANDOM.normal(size=(9, 3, 8, 8))).bundle.image is None


@pytest.mark.parametrize(("min_snr", "has_floats"), [(40, False), (41, True)])
def test_an_8_bit_file_gets_no_float_for_noise_far_below_its_own(tmp_path, min_snr, has_floats):
    net, random = Net(), np.random.default_rng(0)

    def rounded(x):
        steps = (np.float32(1 / 128), np.int8(0))
        return net.DequantizeLinear(net.QuantizeLinear(x, *steps), *steps)

    x = rounded(net.input(1, 64))
    for _ in range(4):  # each layer makes any noise several times larger
        x = rounded(net.MatMul(x, random.normal(0, 6, (64, 64))))
    model = dlq.quantize(net.save(tmp_path, x), min_snr=min_snr)
    assert bool(model.graph.float_nodes) == has_floats
    assert any("file's own rounding" in mend for mend in model.bundle.accuracy.mends) != has_floats
