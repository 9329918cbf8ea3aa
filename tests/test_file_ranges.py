"""A quantized tensor's range is a clamp, and `verify` notices where dlq reads a file otherwise."""

import numpy as np
import pytest

import dlq
from dlq.frontend.onnx import ranges
from tests.support import Net
from tests.support.reported import reported

SAMPLES = np.random.default_rng(0).normal(0, 2, (16, 4, 6, 6)).astype(np.float32)
OPERATORS = {
    "input": lambda net, x: x,
    "max pool": lambda net, x: net.MaxPool(x, kernel_shape=[2, 2]),
    "average pool": lambda net, x: net.AveragePool(x, kernel_shape=[2, 2]),
    "mean": lambda net, x: net.GlobalAveragePool(x),
    "concat": lambda net, x: net.Concat(x, net.Neg(x), axis=1),
    "leaky relu": lambda net, x: net.LeakyRelu(x, alpha=0.5),
    "pad": lambda net, x: net.Pad(x, [0, 0, 1, 1] * 2, 3.0),
    "slice": lambda net, x: net.Slice(x, [1], [3], [1]),
    "tanh": lambda net, x: net.Tanh(x),
    "sigmoid": lambda net, x: net.Sigmoid(x),
    "hard swish": lambda net, x: net.HardSwish(x),
}


def rounded(net, x, most):
    steps = np.float32(most / 127), np.int8(0)
    return net.DequantizeLinear(net.QuantizeLinear(x, *steps), *steps)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_range_clamps_after_every_operator(tmp_path, name):
    net = Net()
    x = net.input(1, 4, 6, 6)
    y = OPERATORS[name](net, x if name == "input" else rounded(net, x, 10))
    model = dlq.quantize(net.save(tmp_path, rounded(net, y, 0.3)), calibrate=SAMPLES)
    result = model.verify(SAMPLES, on="host")
    assert result.failures == []
    assert np.abs(*model.run(SAMPLES).values()).max() == pytest.approx(0.3, abs=0.003)


def test_a_range_that_cuts_nothing_costs_no_layer(tmp_path):
    net = Net()
    x = rounded(net, net.Conv(net.input(1, 4, 6, 6), np.ones((4, 4, 1, 1))), 10)
    y = rounded(net, net.MaxPool(x, kernel_shape=[2, 2]), 10)
    model = dlq.quantize(net.save(tmp_path, y), calibrate=SAMPLES)
    assert [node.op.kind for node in model.graph.nodes] == ["Input", "Conv", "MaxPool", "Output"]


@pytest.mark.parametrize(
    ("case", "tensor"), [("clip_folded_into_a_range", "q"), ("range_of_a_mean", "t2")]
)
def test_verify_names_the_tensor_whose_clamp_is_dropped(
    shared, tmp_path, monkeypatch, case, tensor
):
    path, *_, samples = reported(case, tmp_path)
    result = dlq.quantize(path, calibrate=samples).verify(samples, on="python")
    assert result.failures == []
    assert min(each.pooled_db for each in result.as_it_is.outputs.values()) > 35

    monkeypatch.setattr(ranges, "_reach", lambda *_: (0, 0))  # as if nothing could pass a range
    (failure,) = dlq.quantize(path, calibrate=samples).verify(samples, on="python").failures
    assert failure.endswith(f"far more than the file's rounding explains, first at {tensor!r}")
