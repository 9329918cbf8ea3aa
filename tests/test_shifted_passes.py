"""On a chip, a pass with offsets runs on fast loops with other constants. The host does not."""

import numpy as np
import pytest

from dlq.engines.engine import PythonEngine
from dlq.measure.verifying import first_difference
from tests.support.networks import Network, quantized

BOARDS = ["esp32dev", "esp32s3", "esp32p4", "esp32c3"]


def every_layout():
    net = Network()
    x = net.conv(net.conv(net.picture(3, 12, 16), 16, 3, 2), 16, 3)
    y = net.conv(net.conv(net.conv(x, 48, then="Relu6"), kernel=3), 16, then="")
    x = net.conv(net.like(x, net.Add(x, y)), 24, (1, 2), then="LeakyRelu")
    x = net.like(x, net.Add(net.conv(net.conv(x, kernel=5, then=""), 24, 3, then=""), x))
    x = net.like(x, net.Add(x, net.Mul(x, net.Sigmoid(x))))
    x = net.like(
        x, net.PRelu(net.Add(net.Mul(x, net.weights(24, 1, 1)), 0.5), np.full((24, 1, 1), 1.5))
    )
    clamped = net.like(x, net.Clip(net.conv(x, 24, then=""), -90.0, 70.0))
    return net, [net.Mul(x, clamped), net.conv(clamped, 5, then=""), net.GlobalAveragePool(x)]


@pytest.mark.parametrize(
    ("board", "weights"), [*((b, 16) for b in BOARDS), (BOARDS[0], 8), (BOARDS[1], 8)]
)
def test_they_give_python_s_bits(emulator, tmp_path, board, weights):
    model, x = quantized(*every_layout(), tmp_path, board=board, weights=weights, min_snr=-300)
    inputs = [x[:5] * np.float32([1e-3, 0.01, 5, 17, 900]).reshape(-1, 1, 1, 1)]
    inference = PythonEngine(model.bundle).infer(inputs)
    assert inference.is_usual.sum() <= 1 and not inference.statuses.any()
    traced = model.emulator(two_cores=weights == 8).trace(inputs)
    assert first_difference(model.graph, inputs, traced) is None


@pytest.mark.parametrize(("board", "most"), [("esp32dev", 2), ("esp32s3", 4.5)])
def test_such_a_pass_takes_a_few_times_the_usual_one(emulator, tmp_path, board, most):
    net = Network()
    x = net.conv(net.picture(8, 12, 12), 32, 3)
    outputs = net.classify(net.conv(net.conv(net.conv(x, 32, 3), kernel=3), 64), 10)
    model, x = quantized(net, outputs, tmp_path, board=board, min_snr=-300)
    loud, engine = [x[:1] * 16], model.emulator()
    inference = PythonEngine(model.bundle).infer(loud)
    assert not inference.is_usual.any()
    usual, shifted = (sum(engine.time_layers(y, None).cycles) for y in ([x[:1]], loud))
    assert shifted <= most * usual * inference.passes[0]


@pytest.mark.parametrize("board", ["esp32s3", "esp32p4"])
def test_a_table_that_leaves_int16_between_two_knots(emulator, tmp_path, board):
    net = Network()
    x = net.Sub(net.picture(7, 19, 31), 5.0)
    model, x = quantized(net, [net.Softplus(x)], tmp_path, board=board, min_snr=-300)
    assert any(
        getattr(node.op, "table", None) and node.op.table.overshoot for node in model.graph.nodes
    )
    inputs = [x[:3] * np.float32([1, 3, 9]).reshape(-1, 1, 1, 1)]
    for passes in (1, 8):
        for engine in (model.host(most_passes=passes), model.emulator(most_passes=passes)):
            assert first_difference(model.graph, inputs, engine.trace(inputs), passes) is None
