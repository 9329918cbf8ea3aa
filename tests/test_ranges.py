"""Ranges follow the input, so that an unusual one gets a right answer."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dlq
from dlq.core.precision import Precision
from dlq.core.status import Status
from dlq.engines.engine import PythonEngine
from dlq.measure.oracle import Oracle
from dlq.measure.verifying import first_difference
from dlq.quantizer.quantizing import quantize_graph
from tests.support.random_graphs import ALL_LAYERS, networks, random_inputs
from tests.support.reported import reported


def assert_is_right(model, x, share=0.01):
    """On the host, in the same bits as in Python."""
    attempt = model.host(two_cores=True).attempt([x])
    assert (attempt.statuses == Status.OK).all()
    expected = Oracle(model.onnx, model.graph).run([x])[0]
    assert np.abs(attempt.outputs[0] - expected).max() <= share * expected.std()
    few = x[:500]
    assert model.verify(few, on="host").failures == []


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3"])
@pytest.mark.parametrize(
    "case",
    ["glitch_in_the_calibration", "real_anomaly", "another_season", "rare_rows_in_a_long_table"],
)
def test_calibration_neither_spoils_nor_limits(shared, tmp_path, case, board):
    path, calibration, x = reported(case, tmp_path)
    model = dlq.quantize(path, calibrate=calibration, board=board)
    assert not model.graph.float_nodes
    assert_is_right(model, x)


@pytest.mark.parametrize("stated", [None, (0, 110_000)])
def test_raw_readings_without_data(shared, tmp_path, stated):
    path, _, x = reported("raw_readings_without_data", tmp_path)
    model = dlq.quantize(path, input_range=stated)
    assert_is_right(model, x)
    assert PythonEngine(model.bundle).infer([x]).is_usual.all()


@pytest.mark.parametrize("case", ["burst_into_a_state", "slow_running_mean"])
def test_states_follow_too(shared, tmp_path, case):
    path, calibration, x = reported(case, tmp_path)
    assert_is_right(dlq.quantize(path, calibrate=calibration, state="s=next"), x)


def test_a_search_that_goes_on_keeps_slow_states_in_float(shared, tmp_path, monkeypatch):
    path, calibration, _ = reported("slow_running_mean", tmp_path)

    def in_float():
        model = dlq.quantize(path, calibrate=calibration, state="s=next", min_snr=1)
        return {node.name for node in model.graph.float_nodes}

    def going_on(graph, *others):
        """From earlier samples that showed no slow state."""
        return quantize_graph(graph, *others, {graph.nodes[0].name: Precision.FULL_SUMS})

    slow = in_float()
    monkeypatch.setattr("dlq.pipeline.quantizing.quantize_graph", going_on)
    assert slow and in_float() == slow


def test_decibels_of_a_power(shared, tmp_path):
    path, x = reported("decibels_of_a_power", tmp_path)
    assert dlq.quantize(path, calibrate=x).verify(x, on="host").failures == []


def test_boxes_are_judged_in_pixels(shared, tmp_path):
    path, x = reported("still_boxes_in_float", tmp_path)
    model = dlq.quantize(path, calibrate=x, detect="yolo")
    assert {node.op.kind for node in model.graph.nodes}.isdisjoint({"Conv32"})
    assert not model.graph.float_nodes
    assert model.verify(x, on="python").failures == []


def test_8_bits_never_cost_more_ram_than_they_save(shared, tmp_path):
    path, calibration, _ = reported("one_output_from_many_inputs", tmp_path)
    eight, sixteen = (
        dlq.quantize(path, calibrate=calibration, board="esp32s3", weights=bits).profile().ram_bytes
        for bits in (8, 16)
    )
    assert eight <= sixteen


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3", "esp32c3"])
@settings(max_examples=25)
@given(networks(ALL_LAYERS, st.integers(1, 6)))
def test_any_network_at_any_scale_is_right_in_the_same_bits(board, network):
    net, outputs = network
    x = random_inputs(net, 24)
    with tempfile.TemporaryDirectory() as work:
        model = dlq.quantize(net.save(Path(work), *outputs), calibrate=x, min_snr=-300, board=board)
    scaled = np.concatenate([x[:2] * scale for scale in np.float32([1e-3, 1 / 16, 1, 4, 16, 300])])
    inference, engine = PythonEngine(model.bundle).infer([scaled]), model.host(two_cores=True)
    assert first_difference(model.graph, [scaled], engine.trace([scaled])) is None
    assert engine.attempt([scaled]).statuses.tolist() == inference.statuses.tolist()
    truths = Oracle(model.onnx, model.graph).run([scaled])
    is_tame = np.all([np.abs(y).reshape(len(y), -1).max(1) < 1e4 for y in truths], axis=0)
    assert not inference.statuses[:10][is_tame[:10]].any()
