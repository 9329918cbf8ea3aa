"""Unrolled recurrent layers, in the shapes that litert-torch and Keras give them."""

from collections import Counter

import numpy as np
import pytest

import dlq
from dlq.core import interpreter
from dlq.frontend.onnx.steps import Step
from dlq.measure.oracle import Oracle
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import ModelOptions
from tests.support import Net
from tests.support.tflite_files import Lite, options

RANDOM = np.random.default_rng(0)
STEPS, FEATURES, UNITS = 7, 3, 4
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def weights(*shape):
    return RANDOM.normal(0, 0.5, shape).astype(np.float32)


class Unrolled:
    """PyTorch multiplies all the inputs at once, and Keras each step's. Both fold zero states away.

    `change(step, part, value)` may put something else in the place of a part of a step.
    """

    def __init__(self, net, kind, style="keras", features=FEATURES, change=None):
        self.net, self.kind, self.style = net, kind, style
        self.change = change or (lambda step, part, value: value)
        rows = GATES[kind] * UNITS
        self.w, self.r = weights(features, rows), weights(UNITS, rows)
        self.input_bias, self.state_bias = weights(rows), weights(rows)

    def split(self, sums):
        if not isinstance(sums, str):
            return np.split(sums, GATES[self.kind])
        return self.net.Split(sums, [UNITS] * GATES[self.kind], axis=1, outputs=GATES[self.kind])

    def step(self, t, given, h=None, c=None):
        net, own = self.net, self.change(t, "bias", self.state_bias)
        if h:
            own = net.Add(net.MatMul(h, self.change(t, "state weights", self.r)), own)
        if self.kind == "RNN":
            return [net.Tanh(net.Add(given, own))]
        if self.kind == "LSTM":
            i, f, g, o = self.change(t, "gates", self.split(net.Add(given, own)))
            new = net.Mul(self.change(t, "gate", net.Sigmoid(i)), net.Tanh(g))
            c = self.change(t, "cell", net.Add(net.Mul(net.Sigmoid(f), c), new) if c else new)
            return [net.Mul(net.Sigmoid(o), net.Tanh(c)), c]
        (xz, xr, xn), (hz, hr, hn) = self.split(given), self.split(own)
        z, r = net.Sigmoid(net.Add(xz, hz)), net.Sigmoid(net.Add(xr, hr))
        new = net.Tanh(net.Add(xn, net.Mul(r, hn)))
        if self.style == "torch":
            return [net.Add(net.Mul(net.Sub(h, new) if h else net.Neg(new), z), new)]
        fresh = net.Mul(net.Sub(1.0, z), new)
        return [net.Add(net.Mul(z, h), fresh) if h else fresh]

    def __call__(self, x, *states, order=range(STEPS)):
        """Of [sequence][step][feature]: every hidden state, and the last states."""
        net, rows = self.net, {}
        all_given = net.Add(net.MatMul(x, self.w), self.input_bias)
        for t in order:
            given = net.Gather(all_given, t, axis=1)
            if self.style == "keras":
                own = self.change(t, "input", net.Gather(x, t, axis=1))
                product = net.MatMul(own, self.change(t, "input weights", self.w))
                given = net.Add(product, self.input_bias)
            states = self.step(t, given, *states)
            rows[t] = net.Unsqueeze(self.change(t, "hidden", states[0]), [1])
        return net.Concat(*(rows[t] for t in sorted(rows)), axis=1), *states


def imported(path):
    """The float graph, once it has given what onnxruntime gives."""
    model = import_model(path, ModelOptions())
    graph = model.graph
    inputs = [3 * weights(8, *port.shape) for port in graph.inputs]
    expected = Oracle(model.onnx, graph).run(inputs)
    for ours, theirs in zip(interpreter.run(graph, inputs), expected, strict=True):
        assert ours.ravel() == pytest.approx(theirs.ravel(), abs=1e-4)
    return graph


def kinds(graph):
    return Counter(node.op.kind for node in graph.nodes)


def lengths(graph):
    return [node.op.steps for node in graph.nodes if node.op.kind in GATES]


@pytest.mark.parametrize("sequences", [1, 2])
@pytest.mark.parametrize("style", ["torch", "keras"])
@pytest.mark.parametrize("kind", GATES)
def test_the_steps_become_one_layer(tmp_path, kind, style, sequences):
    net = Net()
    outputs = Unrolled(net, kind, style)(net.input(sequences, STEPS, FEATURES))
    graph = imported(net.save(tmp_path, *outputs))
    assert lengths(graph) == [STEPS]
    assert set(kinds(graph)) <= {"Input", kind, "Gather", "Output"}


@pytest.mark.parametrize(("kind", "style"), [("LSTM", "torch"), ("GRU", "keras")])
def test_stacked_layers_in_both_directions(tmp_path, kind, style):
    net = Net()
    x = net.input(1, STEPS, FEATURES)
    for features in (FEATURES, 2 * UNITS):
        orders = range(STEPS), reversed(range(STEPS))
        halves = [Unrolled(net, kind, style, features)(x, order=order)[0] for order in orders]
        x = net.Concat(*halves, axis=2)
    path, data = net.save(tmp_path, x), weights(32, STEPS, FEATURES)
    assert lengths(graph := imported(path)) == [STEPS] * 4
    assert kinds(graph)["Concat"] == 1  # between the layers; no step's result is collected
    model = dlq.quantize(path, calibrate=data)
    assert not model.graph.float_nodes
    assert model.verify(data, on="python").failures == []


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_first_states_may_be_inputs_or_another_layers_last(tmp_path, kind):
    net = Net()
    x = net.input(1, STEPS, FEATURES)
    first = [net.input(1, UNITS) for _ in range(1 + (kind == "LSTM"))]
    _, *encoded = Unrolled(net, kind, "torch")(x, *first)
    graph = imported(net.save(tmp_path, *Unrolled(net, kind)(x, *encoded)))
    assert lengths(graph) == [STEPS] * 2
    assert [port.is_state for port in graph.inputs] == [False] + [True] * len(first)


ODD_PARTS = {
    "state weights": lambda net, value: value + np.float32(1e-3),
    "input weights": lambda net, value: value + np.float32(1e-6),
    "bias": lambda net, value: value + np.float32(1e-3),
    "gates": lambda net, value: value[::-1],
    "gate": lambda net, value: net.Tanh(value),
    "cell": lambda net, value: net.Clip(value, -1e4, 1e4),
}


@pytest.mark.parametrize("at", [0, 3, 6])
@pytest.mark.parametrize("odd", ODD_PARTS)
def test_a_step_that_differs_stays_as_it_is(tmp_path, odd, at):
    def change(step, part, value):
        return ODD_PARTS[odd](net, value) if (step, part) == (at, odd) else value

    net = Net()
    rows, *_ = Unrolled(net, "LSTM", change=change)(net.input(1, STEPS, FEATURES))
    expected = [3, 3] if at == 3 else [STEPS - 1]
    is_unread = (odd, at) == ("state weights", 0)
    assert lengths(imported(net.save(tmp_path, rows))) == ([STEPS] if is_unread else expected)


def test_a_difference_is_found_where_trial_inputs_saturate_the_gate(tmp_path):
    def change(step, part, value):
        return value + np.eye(4 * UNITS, dtype="f4")[0] if (step, part) == (6, "bias") else value

    net = Net()
    layer = Unrolled(net, "LSTM", change=change)
    layer.w[:, 0], layer.input_bias[0] = 1e-3, -100  # as for a pressure in pascals
    rows, *_ = layer(net.input(1, STEPS, FEATURES))
    assert lengths(imported(net.save(tmp_path, rows))) == [STEPS - 1]


@pytest.mark.parametrize("shown", ["gate", "cell", "hidden"])
def test_something_else_may_read_only_a_hidden_state(tmp_path, shown):
    net, parts = Net(), {}
    layer = Unrolled(net, "LSTM", change=lambda *given: parts.setdefault(given[:2], given[2]))
    _, last, _ = layer(net.input(1, STEPS, FEATURES))
    graph = imported(net.save(tmp_path, net.Add(last, net.Exp(parts[3, shown]))))
    assert lengths(graph) == [STEPS] * (shown == "hidden")


@pytest.mark.parametrize("delay", [1, 2])
def test_steps_that_feed_later_inputs_stay(tmp_path, delay):
    def change(step, part, value):
        parts[step, part] = value
        is_fed = part == "input" and step >= delay
        return net.Sin(parts[step - delay, "hidden"]) if is_fed else value

    net, parts = Net(), {}
    rows, _ = Unrolled(net, "GRU", features=UNITS, change=change)(net.input(1, STEPS, UNITS))
    assert lengths(imported(net.save(tmp_path, rows))) == []


def test_sequences_that_swap_their_cells_stay(tmp_path):
    def change(step, part, value):
        return net.Gather(value, [1, 0]) if part == "cell" else value

    net = Net()
    rows, *_ = Unrolled(net, "LSTM", change=change)(net.input(2, STEPS, FEATURES))
    assert lengths(imported(net.save(tmp_path, rows))) == []


def test_ranges_that_clamp_keep_the_steps(tmp_path):
    def change(step, part, value):
        if part != "cell":
            return value
        return net.DequantizeLinear(net.QuantizeLinear(value, *steps), *steps)

    net, steps = Net(), (np.float32(1 / 256), np.int8(0))
    rows, *_ = Unrolled(net, "LSTM", change=change)(net.input(1, STEPS, FEATURES))
    assert lengths(imported(net.save(tmp_path, rows))) == []


def test_a_tflite_file_with_8_bit_weights(tmp_path):
    """ai-edge-quantizer gives its DEQUANTIZE a code in the newer field alone."""
    lite, row, sums = Lite(), {"shape": [1, UNITS]}, {"shape": [1, 4 * UNITS]}
    xs = lite.UNPACK(
        lite.input(1, STEPS, FEATURES),
        shape=[1, FEATURES],
        outputs=STEPS,
        options=options("Unpack", num=STEPS, axis=1),
    )
    w, r = (
        lite.DEQUANTIZE(lite.constant(RANDOM.integers(-99, 99, (4 * UNITS, n), "i1"), scale=0.01))
        for n in (FEATURES, UNITS)
    )
    for code in lite.model.operatorCodes[1:]:
        code.deprecatedBuiltinCode = 0
    h = c = None
    for x in xs:
        total = lite.FULLY_CONNECTED(x, w, None, **sums)
        total = lite.ADD(total, lite.FULLY_CONNECTED(h, r, None, **sums)) if h else total
        cut = options("Split", numSplits=4)
        i, f, g, o = lite.SPLIT(np.array(1), total, outputs=4, options=cut, **row)
        new = lite.MUL(lite.LOGISTIC(i), lite.TANH(g))
        c = lite.ADD(lite.MUL(lite.LOGISTIC(f), c), new) if c else new
        h = lite.MUL(lite.LOGISTIC(o), lite.TANH(c))
    path, data = lite.save(tmp_path, h), weights(32, STEPS, FEATURES)
    assert lengths(imported(path)) == [STEPS]
    result = dlq.quantize(path, calibrate=data).verify(data, on="python")
    assert result.failures == []
    assert min(result.as_it_is.snr_db.values()) > 45


@pytest.mark.parametrize("shown", ["hidden", "cell"])
def test_the_search_grows_with_the_number_of_steps(tmp_path, monkeypatch, shown):
    visits, visit = Counter(), Step._visit
    monkeypatch.setattr(Step, "_visit", lambda *given: visits.update([steps]) or visit(*given))
    for steps in (20, 80):
        net, parts = Net(), {}
        layer = Unrolled(net, "LSTM", "torch")
        layer.change = lambda *given, parts=parts: parts.setdefault(given[:2], given[2])
        _, last, _ = layer(net.input(1, steps, FEATURES), order=range(steps))
        import_model(net.save(tmp_path, last, parts[steps // 2, shown]), ModelOptions())
    assert visits[80] < 4.5 * visits[20]
