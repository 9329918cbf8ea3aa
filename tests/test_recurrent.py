"""LSTM, GRU and RNN in integers."""

import numpy as np
import pytest

import dlq
from dlq.core import cells
from dlq.core.status import Status
from dlq.engines.engine import PythonEngine
from dlq.measure.oracle import Oracle
from tests.support import Net
from tests.support.public_models import MODELS

RANDOM = np.random.default_rng(0)
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def layer(net, kind, x, features, units, *states, gain=1.0, **attributes):
    rows = GATES[kind] * units
    weights = [RANDOM.normal(size=(1, rows, n)) * gain / n**0.5 for n in (features, units)]
    bias = RANDOM.normal(size=(1, 2 * rows)) * 0.2
    outputs = 3 if kind == "LSTM" else 2
    return getattr(net, kind)(
        x, *weights, bias, "", *states, hidden_size=units, outputs=outputs, **attributes
    )


def test_a_cell_code_is_the_same_in_floats_and_integers():
    codes = np.arange(-32767, 32768)
    whole = cells.unpack(codes)
    assert np.array_equal(cells.pack(whole), codes)
    assert np.array_equal(cells.expand(codes / 2**14), whole / 2**15)
    assert np.array_equal(cells.compand(whole / 2**15), codes / 2**14)
    assert (np.diff(whole) <= np.maximum(np.abs(whole[1:]) / 2047, 2)).all()


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3", "esp32c3"])
def test_every_kind_is_bit_exact(tmp_path, emulator, board):
    net = Net()
    x, state = net.input(6, 19, 5), net.input(1, 19, 7, name="first")
    outputs = [
        *layer(net, "LSTM", x, 5, 7, state, net.Mul(state, np.float32(3))),
        layer(net, "LSTM", x, 5, 8, activations=["HardSigmoid", "Tanh", "Tanh"])[0],
        layer(net, "GRU", x, 5, 7, state)[0],
        layer(net, "GRU", net.Slice(x, [0], [1], [1]), 5, 16, linear_before_reset=1)[0],
        layer(net, "RNN", x, 5, 3, direction="reverse")[0],
        layer(net, "RNN", x, 5, 6, activations=["Relu"], gain=0.7)[0],
    ]
    data = {"x": RANDOM.normal(size=(16, 6, 19, 5)), "first": RANDOM.uniform(-1, 1, (16, 19, 7))}
    model = dlq.quantize(net.save(tmp_path, *outputs), calibrate=data, board=board)
    assert model.bundle.accuracy.kept_in_float == ()
    result = model.verify(data, 2, on="emulator")
    assert result.failures == []
    assert min(result.snr_db.values()) > 45
    if board == "esp32dev":
        inputs = [values[:2].astype(np.float32) for values in data.values()]
        expected = PythonEngine(model.bundle).run(inputs)
        assert all(map(np.array_equal, model.host(two_cores=True).run(inputs), expected))


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_32_units_are_quick(tmp_path, emulator, kind):
    net, x = Net(), RANDOM.normal(size=(16, 30, 1, 16))
    path = net.save(tmp_path, layer(net, kind, net.input(30, 1, 16), 16, 32)[1])
    model = dlq.quantize(path, calibrate=x)
    profile = model.profile("emulator")
    assert profile.cycles <= 2.5 * profile.macs
    assert model.profile().cycles == pytest.approx(profile.cycles, rel=0.1)
    assert min(model.bundle.accuracy.snr_db.values()) > 45


def counting_lstm(folder):
    """While x[0] is 1, its first cell counts the steps."""
    net = Net()
    weights, recurrent = RANDOM.normal(size=(1, 16, 2)), RANDOM.normal(size=(1, 16, 4)) / 2
    weights[0, ::4], recurrent[0, ::4] = [20, 0], 0
    states = net.input(1, 1, 4, name="h"), net.input(1, 1, 4, name="c")
    x = net.input(1, 1, 2, name="x")
    y = net.LSTM(x, weights, recurrent, "", "", *states, hidden_size=4, outputs=3, name="y")
    return net.save(folder, *y)


@pytest.mark.parametrize("state", [None, "h=y_1,c=y_2"])
def test_a_cell_may_grow_far_beyond_calibration(tmp_path, state):
    x = RANDOM.uniform(-1, 1, (1000, 1, 2)).astype(np.float32)
    model = dlq.quantize(counting_lstm(tmp_path), calibrate={"x": x[:64]}, state=state)
    assert not model.graph.float_nodes
    x[:900, 0, 0], x[900:, 0, 0] = 1, 0.05

    def outputs(engine):
        states = [np.zeros((1, 1, 4), np.float32)] * 2 * (not state)
        for step in x:
            y, *states = engine.run([*states, step[None]])
            yield y

    expected = np.array(list(outputs(Oracle(model.onnx, model.graph))))
    assert np.array(list(outputs(model.host()))) == pytest.approx(expected, abs=0.01)


def test_saturation_is_reported(tmp_path):
    net = Net()
    x, first = net.input(9, 1, 2), net.input(1, 1, 2, name="first")
    growing = net.RNN(x, np.eye(2)[None], np.eye(2)[None], hidden_size=2, activations=["Relu"])
    path = net.save(tmp_path, growing, layer(net, "GRU", x, 2, 2, first)[0])
    calm = np.float32([1, -1] * 5)[:9, None, None] * RANDOM.uniform(0.9, 1, (32, 9, 1, 2))
    states = RANDOM.uniform(-1, 1, (32, 1, 2))
    model = dlq.quantize(path, calibrate={"x": calm, "first": states})
    inputs = [np.float32([calm[0], 2 * np.abs(calm[0]), calm[0]]), np.float32(states[:3])]
    inputs[1][2] = 2.2
    for engine in (PythonEngine(model.bundle), model.host()):
        statuses = engine.attempt(inputs).statuses.tolist()
        assert statuses == [Status.OK, Status.ERROR_SATURATED, Status.ERROR_SATURATED]


def test_the_guard_can_keep_the_loop_in_float(tmp_path):
    net, x = Net(), RANDOM.normal(size=(16, 5, 2, 3))
    steps = net.input(5, 2, 3)
    outputs = [*layer(net, "LSTM", steps, 3, 4)[:2], layer(net, "GRU", steps, 3, 4)[0]]
    model = dlq.quantize(net.save(tmp_path, *outputs), calibrate=x, min_snr=100)
    assert {"LSTM", "GRU"} <= {node.op.kind for node in model.graph.float_nodes}
    assert model.verify(x, on="host").failures == []


@pytest.mark.parametrize("name", ["trained_lstm_int8", "dtln_noise_suppression"])
def test_8_bit_files_stay_small(shared, name):
    path = MODELS / "tflite" / f"{name}.tflite"
    model = dlq.quantize(path)
    assert not model.graph.float_nodes
    assert model.profile().constant_bytes <= 1.1 * path.stat().st_size


def test_a_cell_may_come_from_a_layer_and_go_to_one(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    x, start = net.input(5, 1, 4), net.MatMul(net.input(1, 1, 4), random.normal(size=(4, 6)))
    weights = [random.normal(0, 0.4, (1, 24, n)) for n in (4, 6)]
    cell = net.LSTM(x, *weights, "", "", "", start, hidden_size=6, outputs=3)[2]
    path = net.save(tmp_path, net.MatMul(cell, random.normal(size=(6, 3))))
    model = dlq.quantize(path, input_range=(-1, 1))
    curves = [getattr(node.op, "function", None) for node in model.graph.nodes]
    assert [each.name for each in curves if each] == ["compand", "expand"]
    result = model.verify(cases=8, on="host")
    assert result.failures == []
    assert min(result.snr_db.values()) > 40
