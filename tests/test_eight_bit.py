"""Weights that are stored in 8 bits."""

import numpy as np
import pytest

import dlq
from dlq.quantizer.eight_bit import exact_codes, rounded_codes
from tests.support.networks import Network, save_network


def decoded(codes):
    return codes.levels * codes.steps[:, None]


def test_weights_on_a_grid_are_found_and_others_are_not():
    random = np.random.default_rng(0)
    levels = random.integers(-127, 128, (6, 40))
    weights = np.float32(levels * random.uniform(1e-4, 2, (6, 1)))
    np.testing.assert_allclose(decoded(exact_codes(weights)), weights, rtol=1e-5, atol=1e-9)
    assert exact_codes(np.float32(random.normal(size=(6, 40)))) is None


def test_carrying_errors_beats_plain_rounding_on_correlated_inputs():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(2000, 6)) @ random.normal(size=(6, 64))
    inputs += random.normal(0, 0.05, inputs.shape)
    weights = random.normal(size=(16, 64))
    plain, carried = (
        np.std(inputs @ (decoded(rounded_codes(weights, covariance)) - weights).T)
        for covariance in (None, np.cov(inputs.T))
    )
    assert carried < plain / 3


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3", "esp32c6"])
def test_a_dense_model_halves_its_flash_and_gains_time(emulator, tmp_path, board):
    net = Network()
    x = net.having(net.input(1, 256), 256)
    path = net.save(tmp_path, net.dense(net.dense(x, 128), 64, then=""))
    data = np.float32(net.random.normal(size=(400, 8)) @ net.random.normal(size=(8, 256)))
    wide, narrow = (dlq.quantize(path, calibrate=data, board=board, weights=w) for w in (None, 8))
    assert narrow.profile().constant_bytes < 0.56 * wide.profile().constant_bytes
    assert narrow.profile().milliseconds_with_stalls < wide.profile().milliseconds_with_stalls
    result = narrow.verify(data, cases=100)
    assert result.failures == []
    assert [engine.engine for engine in result.engines] == ["host", "emulator"]


def test_long_sums_of_bytes_are_exact_and_quick(emulator, tmp_path):
    net = Network()
    levels = net.random.integers(-127, 128, (3001, 40))
    levels[:, 0], levels[:, 1] = 127, np.abs(levels[:, 1])
    model = dlq.quantize(
        net.save(tmp_path, net.MatMul(net.input(1, 3001), levels / 127)),
        calibrate=np.float32([[-1], [1]]).repeat(3001, 1),
        min_snr=0,
    )
    assert model.bundle.program.calls[1].params["has_long_sums"]
    data = np.float32([np.full(3001, -1), net.random.uniform(-1, 1, 3001), np.ones(3001)])
    assert model.verify(data).failures == []
    assert model.profile("emulator").layers[1].cycles < 3 * levels.size


def test_the_search_keeps_16_bits_where_8_are_too_coarse(tmp_path):
    model = dlq.quantize(
        save_network("fc_256_64", tmp_path), input_range=(-1, 1), weights=8, min_snr=55
    )
    assert min(model.verify(on="python").snr_db.values()) >= 55
    assert model.profile().constant_bytes > 2 * 256 * 64
    assert not model.graph.float_nodes
    assert any("1 layers were kept out of 8 bits" in note for note in model.bundle.notes)


def test_only_the_layers_that_need_it_go_back_to_16_bits(tmp_path):
    net = Network()
    x = net.having(net.input(1, 256), 256)
    faint = net.Mul(net.dense(net.dense(x, 256), 64, then=""), 1e-3)
    path = net.save(tmp_path, net.Add(net.dense(x, 64, then=""), faint))
    data = np.float32(net.random.normal(size=(400, 256)))
    model = dlq.quantize(path, calibrate=data, weights=8, min_snr=52)
    assert any("2 of 3 layers" in note for note in model.bundle.notes)


def test_columns_with_offsets_keep_8_bits(tmp_path):
    net = Network()
    x = net.dense(net.having(net.input(1, 256), 256), 128, then="")
    path = net.save(tmp_path, net.Add(x, np.linspace(-900, 900, 128)))
    data = net.random.normal(size=(400, 8)) @ net.random.normal(size=(8, 256)) + 500
    model = dlq.quantize(path, calibrate=np.float32(data), weights=8)
    assert any("own offsets" in mend for mend in model.bundle.accuracy.mends)
    assert model.profile().constant_bytes < 1.3 * 256 * 128


def test_a_model_that_would_not_fit_gets_8_bits_by_itself(tmp_path):
    net = Network()
    path = net.save(tmp_path, net.dense(net.having(net.input(1, 512), 512), 2600, then=""))
    model = dlq.quantize(path, input_range=(-1, 1), min_snr=30)
    assert model.profile().constant_bytes < 1.1 * 512 * 2600
    assert any("8 bits, rounded" in note for note in model.bundle.notes)


def test_a_model_that_fits_neither_way_keeps_16_bits(tmp_path):
    net = Network()
    path = net.save(tmp_path, net.dense(net.having(net.input(1, 512), 512), 5000, then=""))
    assert dlq.quantize(path, input_range=(-1, 1), min_snr=30).profile().constant_bytes > 5e6
