"""The search raises a few layers on the precision ladder, or refuses."""

import numpy as np
import pytest

import dlq
from dlq.demo import CALIBRATION, MODEL
from tests.support import Net, cli, cli_json
from tests.support.public_models import MODELS
from tests.support.shifts import spectra

RANDOM = np.random.default_rng(0)
DATA = RANDOM.uniform(-1, 1, (32, 8)).astype(np.float32)


def judged(result):
    return min(figures.judged_db for figures in result.outputs.values())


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
    assert "a scale for each channel" in model.bundle.accuracy.mends[-1]
    assert not model.bundle.graph.float_nodes
    assert model.verify(RANDOM.uniform(-1, 1, (200, 8)), on="host").failures == []


def test_a_quiet_channel_that_hardly_matters_keeps_room_to_wake_up(tmp_path):
    net, random = Net(), np.random.default_rng(1)
    gains = np.array([200, *[1] * 7])
    hidden = net.Relu(net.MatMul(net.input(1, 8), np.diag(gains * 1.0)))
    path = net.save(tmp_path, net.MatMul(hidden, random.normal(size=(8, 4)) / gains[:, None]))
    x = random.uniform(-1, 1, (232, 8)).astype(np.float32)
    x[:32, -1] /= 100
    x[32:, -1] /= 2
    model = dlq.quantize(path, calibrate=x[:32], min_snr=60)
    assert "a scale for each channel" in model.bundle.accuracy.mends[-1]
    result = model.verify(x[32:], on="python")
    assert not result.failures and not result.slower_samples


def test_two_words_keep_the_weights_out_of_float(tmp_path):
    np.save(tmp_path / "data.npy", DATA)
    path = unbalanced(tmp_path, "Elu")
    facts = cli_json(
        "quantize", path, "--out", tmp_path / "out", "--calibrate", tmp_path / "data.npy"
    )
    assert facts["float_macs"] == 0
    assert "two int16 words" in facts["accuracy"]["mends"][-1]
    assert facts["accuracy"]["extra_cycles"] > 0
    assert facts["accuracy"]["extra_ram_bytes"] > 0
    assert (
        dlq.load(tmp_path / "out").verify(RANDOM.uniform(-1, 1, (200, 8)), on="host").failures == []
    )


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3", "esp32p4", "esp32c3"])
@pytest.mark.parametrize(("channels", "dilation"), [(1, 1), (1, 2), (3, 1)])
def test_two_words_on_each_chip(emulator, tmp_path, board, channels, dilation):
    net, random = Net(), np.random.default_rng(0)
    weights = random.integers(-9, 10, (9, channels, 3, 5)) / 8  # so only the values are rounded
    y = net.Conv(net.input(1, channels, 5, 11), weights, pads=[1, 3] * 2, dilations=[1, dilation])
    x = random.normal(size=(16, channels, 5, 11)).astype(np.float32)
    model = dlq.quantize(net.save(tmp_path, y), calibrate=x, min_snr=100, board=board)
    assert "Conv32" in {node.op.kind for node in model.graph.nodes}
    assert model.verify(x, cases=3, on="emulator").failures == []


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


def test_held_out_samples_steer_nothing(tmp_path):
    net, data = Net(), DATA.copy()
    data[2::4] *= 3
    path = net.save(tmp_path, net.MatMul(net.input(1, 8), RANDOM.normal(size=(8, 4))))
    usual, louder = (dlq.quantize(path, calibrate=each) for each in (DATA, data))
    assert louder.bundle.accuracy.basis == "held out"
    np.testing.assert_array_equal(*(model.run(DATA).popitem()[1] for model in (usual, louder)))
    assert louder.verify(data, on="python").passed


def test_the_bare_command_says_what_it_assumed(tmp_path):
    text = " ".join(cli("quantize", MODEL, "--out", tmp_path).stdout.split())
    for part in (
        "Uncalibrated",
        "which is assumed",
        "Accuracy unknown",
        "--calibrate",
        "--mean 0 --std 255",
        "bytes of RAM",
        "bytes of flash",
    ):
        assert part in text


@pytest.mark.parametrize(("mean", "std"), [(0, 255), (127.5, 127.5), (0, 1), (127, 128)])
def test_float_data_shows_its_pixel_scaling(tmp_path, mean, std):
    net = Net()
    path = net.save(tmp_path, net.Conv(net.input(1, 3, 8, 8), RANDOM.normal(size=(2, 3, 1, 1))))
    image = dlq.quantize(
        path, calibrate=(RANDOM.integers(0, 256, (9, 3, 8, 8)) - mean) / std
    ).bundle.ends.image
    assert (image.mean, image.std) == ((mean,) * 3, (std,) * 3)
    assert dlq.quantize(path, calibrate=RANDOM.normal(size=(9, 3, 8, 8))).bundle.ends.image is None


def test_nothing_is_written_below_the_minimum_for_an_8_bit_file(tmp_path):
    net, random = Net(), np.random.default_rng(0)

    def rounded(x):
        steps = (np.float32(1 / 128), np.int8(0))
        return net.DequantizeLinear(net.QuantizeLinear(x, *steps), *steps)

    x = rounded(net.input(1, 64))
    for _ in range(4):  # each layer makes any noise several times larger
        x = rounded(net.MatMul(x, random.normal(0, 6, (64, 64))))
    result = dlq.quantize(net.save(tmp_path, x)).verify(
        random.uniform(-1, 1, (99, 64)), on="python"
    )
    assert min(figures.judged_db for figures in result.outputs.values()) >= 40


def test_a_pooled_output_is_judged_as_a_whole(tmp_path):
    net, x = Net(), RANDOM.uniform(0, 1, (32, 3, 48, 48))
    y = net.Relu(net.Conv(net.input(1, 3, 48, 48), RANDOM.normal(size=(16, 3, 3, 3))))
    y = net.GlobalAveragePool(net.Relu(net.Conv(y, RANDOM.normal(size=(8, 16, 3, 3)))))
    assert not dlq.quantize(net.save(tmp_path, y), calibrate=x).bundle.accuracy.mends


def test_8_bit_weights_are_honoured_down_to_ordinary_int8(shared):
    options = {"calibrate": spectra(256, seed=0), "weights": 8}
    model = dlq.quantize(MODELS / "autoencoder.onnx", **options)
    strict = dlq.quantize(MODELS / "autoencoder.onnx", **options, min_snr=55)
    assert model.profile().flash_bytes < 0.7 * strict.profile().flash_bytes
    assert "ordinary int8" in model.bundle.notes[-1]
    assert model.verify(spectra(200, seed=1), on="python").passed


def test_8_bit_weights_do_not_follow_an_int8_conversion_that_fails(tmp_path):
    path, others = (
        unbalanced(tmp_path, "HardSwish"),
        np.random.default_rng(1).uniform(-1, 1, (99, 8)),
    )
    model, unmended = (dlq.quantize(path, calibrate=DATA, weights=8, min_snr=n) for n in (None, -9))
    assert judged(unmended.verify(others, on="python")) < 15
    assert judged(model.verify(others, on="python")) >= model.bundle.accuracy.min_snr_db == 25


def touchy(folder, gain):
    """On faint pictures. Only two words for each value would bring it to 40 dB."""
    net, random, gains = Net(), np.random.default_rng(0), np.array([gain, *[1] * 7])
    first = random.normal(size=(8, 3, 3, 3))
    first -= first.mean((1, 2, 3), keepdims=True)
    hidden = net.Elu(net.Conv(net.input(1, 3, 16, 16), first * gains[:, None, None, None]))
    path = net.save(
        folder, net.Conv(hidden, random.normal(size=(8, 8, 3, 3)) / gains[:, None, None])
    )
    return path, np.float32(random.integers(116, 140, (64, 3, 16, 16)) / 255)


def test_an_error_below_a_pictures_grain_is_not_worth_two_words(tmp_path):
    path, x = touchy(tmp_path, 300)
    usual, fastest, strict = (
        dlq.quantize(path, calibrate=x[:32], mean=0, std=255, min_snr=db) for db in (None, 1, 40)
    )
    assert not usual.graph.float_nodes
    assert usual.profile().cycles <= 1.25 * fastest.profile().cycles < strict.profile().cycles
    assert "lowered from 40 dB to 25" in usual.bundle.notes[-1]
    assert 25 <= judged(usual.verify(x[32:], on="python")) < 40
    assert judged(strict.verify(x[32:], on="python")) >= 40


def test_a_picture_model_still_climbs_to_the_least_default(tmp_path):
    path, x = touchy(tmp_path, 5000)
    model = dlq.quantize(path, calibrate=x[:32], mean=0, std=255)
    assert model.graph.float_nodes
    assert judged(model.verify(x[32:], on="python")) >= 25


def test_grain_excuses_nothing_where_the_input_is_no_picture(tmp_path):
    path, x = touchy(tmp_path, 300)
    model = dlq.quantize(path, calibrate=x[:32] + 0.001)
    assert not model.image
    assert judged(model.verify(x[32:], on="python")) >= model.bundle.accuracy.min_snr_db == 40


def test_made_up_signals_do_not_cost_a_model_its_8_bit_weights(shared):
    model = dlq.quantize(MODELS / "autoencoder.onnx", weights=8)
    assert not model.bundle.accuracy.mends
    assert judged(model.verify(spectra(100, seed=1), on="python")) >= 25
