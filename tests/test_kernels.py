"""Every C kernel against the numpy reference, on values and formats at their extremes."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dlq import Model
from dlq.chips.boards import BOARDS
from dlq.core.accuracy import Accuracy
from dlq.core.bundle import Bundle
from dlq.core.call import Symbol, leaves
from dlq.core.resources import COMPONENT
from dlq.frontend.onnx.importing import import_graph
from dlq.frontend.onnx.preparing import prepare
from dlq.measure.verifying import first_difference
from dlq.ops.boundary import Centring, Read, Write
from dlq.pipeline.importing import fuse
from dlq.quantizer.formats import apply_formats
from dlq.quantizer.mending import mend
from dlq.schedule.fitting import fit
from tests.support import Net, layers, run_on_emulator, run_on_host
from tests.support.programs import GUARDED_RUN

LARGEST = 32767 / 32768


def extreme_values(random, shape, kind):
    if kind == "lowest":
        return np.full(shape, -1.0)
    if kind == "ends":
        return random.choice([-1.0, LARGEST, 0, 2.0**-15], shape)
    return random.integers(-32768, 32768, shape) / 32768


class ExtremeNet(Net):
    def __init__(self, seed, is_float=False):
        super().__init__(opset=20)
        self.random, self.is_float = np.random.default_rng(seed), is_float

    def weights(self, *shape):
        if self.is_float:
            return self.random.normal(0, 0.3, shape)
        values = extreme_values(
            self.random, shape, self.random.choice(["lowest", "ends", "any", "any"])
        )
        scales = self.random.choice(
            [0, 1e-7, 1e-3, 0.999, 1, 1, 1, 300], (shape[0], *[1] * (len(shape) - 1))
        )
        return values * scales


def centred(graph, random):
    """Some inputs and outputs get an offset and a scale for each column."""

    def changed(node):
        if not isinstance(node.op, Read | Write) or random.random() < 0.8:
            return node
        count = graph.tensors[node.output if isinstance(node.op, Read) else node.inputs[0]].shape[2]
        offsets = random.uniform(-1, 1, count).astype(np.float32)
        centring = Centring(offsets, 2.0 ** random.integers(-4, -1, count))
        return replace(node, op=replace(node.op, centring=centring))

    return replace(graph, nodes=tuple(map(changed, graph.nodes)))


def build(net, outputs):
    """The net with random exponents, so that results saturate, vanish and lie between."""
    graph = fuse(import_graph(prepare(net.model(*outputs), {}, ())[0]))
    graph = centred(graph, np.random.default_rng(len(graph.nodes)))
    names = [node.name for node in graph.nodes]
    graph = mend(graph, {name for name in names if net.random.random() < 0.3})
    limits = {
        name: 2.0 ** net.random.choice([-22, -6, -1, 0, 0, 1, 2, 3, 5, 9, 18])
        for name in graph.tensors
    }
    limits |= {graph.readers[port.tensor][0].output: LARGEST for port in graph.inputs}
    fixed = apply_formats(graph, limits, set(graph.producers) if net.is_float else set())
    program, verdict = fit(fixed, BOARDS["esp32dev"], None, may_stream=False)
    # Small tiles make each kernel start in the middle of its rows, columns and channels.
    tiles = tuple(
        (rows, columns, channels)
        if net.random.random() < 0.5
        else (1, min(columns, 2), min(channels, call.channel_step))
        for (rows, columns, channels), call in zip(program.plan.tiles, program.calls, strict=True)
    )
    program = replace(program, plan=replace(program.plan, tiles=tiles))
    ranges, accuracy = ((-1.0, LARGEST),) * len(graph.inputs), Accuracy({}, 0, "", 0, 0, {})
    model = Model(Bundle("net", b"", graph, program, None, ranges, (), accuracy, verdict, ()))
    kinds = ["any", "ends", "lowest"]
    inputs = [
        np.float32([extreme_values(net.random, p.size, kind) for kind in kinds])
        for p in graph.inputs
    ]
    return model, inputs


@st.composite
def batches(draw, families, each, is_float=False):
    """One model that holds many separate layers, so that one build tests them all."""
    net, outputs = ExtremeNet(draw(st.integers(0, 2**32)), is_float), []
    for family in families * each:
        is_conv = family in (layers.conv, layers.pointwise, layers.depthwise)
        channels = st.sampled_from([4, 8, 24, 32, 36, 64, 68]) if is_conv else st.nothing()
        shape = (
            1,
            draw(layers.CHANNELS | channels),
            draw(st.integers(1, 5)),
            draw(st.integers(1, 7)),
        )
        y, _ = family(draw, net, net.input(*shape), shape)
        outputs.append(layers.pick(draw, net.Identity, net.Identity, net.Relu)(y))
    return build(net, outputs)


def assert_matches(engine, inputs):
    assert first_difference(engine.bundle.graph, inputs, engine.trace(inputs)) is None


@pytest.mark.parametrize("family", layers.INT16_LAYERS)
@settings(max_examples=5)
@given(data=st.data())
def test_int16_kernels_on_the_host(family, data):
    model, inputs = data.draw(batches([family], 12))
    assert_matches(model.host(), inputs)


FLOAT_LAYERS = [*layers.INT16_LAYERS, layers.float_only, layers.float_only, layers.recurrent]


@settings(max_examples=8)
@given(batches(FLOAT_LAYERS, 2, is_float=True))
def test_float_kernels_on_the_host(case):
    assert_matches(case[0].host(), case[1])


@settings(max_examples=8)
@given(batches([layers.conv, layers.pointwise, layers.depthwise, layers.dense], 6))
def test_assembly_on_the_emulator(emulator, case):
    assert_matches(case[0].emulator(), case[1])


@settings(max_examples=3)
@given(batches(layers.INT16_LAYERS, 2), batches(FLOAT_LAYERS, 1, is_float=True))
def test_c_kernels_on_the_emulator(emulator, fixed, floats):
    assert_matches(fixed[0].emulator(portable=True), fixed[1])
    assert_matches(floats[0].emulator(), floats[1])


@settings(max_examples=5)
@given(batches(layers.INT16_LAYERS, 3) | batches(FLOAT_LAYERS, 1, is_float=True))
def test_kernels_stay_in_their_rows_under_sanitizers(case):
    with tempfile.TemporaryDirectory() as work:
        assert run_on_host(GUARDED_RUN, case[0].folder, Path(work)) == "clean\n"


def every_kernel(is_float):
    """A fixed net that reaches each kernel and loop, with lengths at and around their limits."""
    net = ExtremeNet(1, is_float)
    outputs = []
    for inputs in (1, 2, 3, 5, 8, 12, 17, 32, 60, 64, 68, 284, 288, 292, 511, 512, 513):
        x = net.input(1, inputs, 2, 3)
        outputs += [
            net.Conv(x, net.weights(count, inputs, 1, 1), net.weights(count)) for count in (1, 3, 5)
        ]
    x, y = net.input(1, 8, 4, 5), net.input(1, 8, 4, 5)
    for _ in range(12):
        a, b = (
            net.Conv(z, net.weights(8, 1, 3, 3), net.weights(8), group=8, pads=[1] * 4)
            for z in (x, y)
        )
        outputs += [net.Add(a, b), net.Mul(a, b), net.Mul(net.Add(a, x), y)]
    # Only an output far coarser than its products takes the wide multiply.
    outputs += [net.Mul(x, np.full((8, 4, 5), 2.0**-power)) for power in (12, 16, 20, 24)]
    outputs += [
        net.Conv(net.input(1, 1, 14, 6), net.weights(2, 1, 13, 1)),
        net.Conv(net.input(1, 1, 4, 6), net.weights(2, 1, 3, 3)),
        net.MaxPool(x, kernel_shape=[2, 2]),
        net.AveragePool(x, kernel_shape=[2, 2]),
        net.ArgMax(x, axis=1),
        net.ArgMax(x, axis=1, select_last_index=1),
        net.Softmax(net.PRelu(x, net.weights(8, 1, 1)), axis=1),
        net.Tanh(net.Concat(x, y, axis=1)),
        net.Resize(net.Slice(x, [1], [3], [2]), "", [1.0, 1, 2, 2], mode="linear"),
    ]
    if is_float:
        steps = net.input(3, 2, 4)
        outputs += [
            net.LSTM(steps, net.weights(1, 8, 4), net.weights(1, 8, 2), hidden_size=2),
            net.GRU(steps, net.weights(1, 6, 4), net.weights(1, 6, 2), hidden_size=2),
            net.MatMul(steps, net.Transpose(steps, perm=[0, 2, 1])),
            net.LayerNormalization(steps, net.weights(4)),
        ]
    return build(net, outputs)


def test_the_fixed_nets_reach_every_kernel():
    headers = "".join(
        (COMPONENT / "include" / f"dlq_{h}.h").read_text() for h in ("q16", "real", "arch")
    )
    declared = set(
        re.findall(r"\w+", " ".join(re.findall(r"^dlq_kernel (.*?);", headers, re.M | re.S)))
    )
    declared |= set(re.findall(r"DLQ_(?:DOTS|TAPS)_[A-Z]+", headers))
    calls = [
        call
        for is_float in (False, True)
        for call in every_kernel(is_float)[0].bundle.program.calls
    ]
    used = {leaf.name for call in calls for leaf in leaves(call.params) if isinstance(leaf, Symbol)}
    assert declared - used - {call.kernel for call in calls} == set()


@pytest.mark.parametrize("is_float", [False, True])
def test_every_kernel_on_both_engines(emulator, is_float, tmp_path):
    model, inputs = every_kernel(is_float)
    assert_matches(model.host(), inputs)
    assert_matches(model.emulator(), inputs)
    assert run_on_host(GUARDED_RUN, model.folder, tmp_path) == "clean\n"
    if not is_float:
        assert run_on_emulator(GUARDED_RUN, model.folder, tmp_path)[0] == "clean\n"


def test_the_comparison_names_a_wrong_layer():
    model, inputs = every_kernel(is_float=False)
    graph, traced = model.bundle.graph, model.host().trace(inputs)
    node = graph.nodes[5]
    traced[node.output][0, 0] ^= 1
    assert first_difference(graph, inputs, traced) == node.name
