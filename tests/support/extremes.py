"""Networks whose values and formats are at their extremes, for testing kernels."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from dlq import Model
from dlq.chips.boards import BOARDS
from dlq.core import interpreter
from dlq.core.accuracy import Accuracy
from dlq.core.bundle import Bundle
from dlq.core.ends import Ends
from dlq.core.precision import Precision
from dlq.frontend.onnx.importing import import_graph
from dlq.frontend.onnx.preparing import prepare
from dlq.ops.boundary import Centring, Read, Write
from dlq.ops.conv import Conv
from dlq.ops.normalize import Softmax
from dlq.ops.softmax_in_lanes import SoftmaxInLanes
from dlq.passes.join_layers import join_shortcuts, join_slopes
from dlq.passes.pair_rows import keep_safe_pairs, pair_rows
from dlq.pipeline.rewrites import fuse
from dlq.quantizer.eight_bit import rounded_codes, with_codes
from dlq.quantizer.formats import apply_formats
from dlq.quantizer.ladder import climbed
from dlq.schedule.fitting import fit
from tests.support import Net, layers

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
        self.fitted = set()  # tensors that must not saturate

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


def with_random_codes(graph, random, chip):
    def coded(node):
        if (
            not isinstance(op := node.op, Conv)
            or op.groups > 1
            or random.random() < 0.7
            or "int16" in node.name
        ):
            return node
        return replace(node, op=with_codes(op, rounded_codes(op.weights), chip))

    return graph.with_nodes(list(map(coded, graph.nodes)))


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


def in_lanes(node, graph, chip):
    size = graph.tensors[node.output].size
    suits = isinstance(node.op, Softmax) and SoftmaxInLanes.suits(node.op, size, chip)
    return replace(node, op=SoftmaxInLanes(node.op.channels)) if suits else node


def build(net, outputs, board="esp32dev"):
    """The net with random exponents, so that results saturate, vanish and lie between."""
    graph = fuse(import_graph(prepare(net.model(*outputs), {}, ())[0]))
    chip = BOARDS[board].chip
    graph = graph.with_nodes([in_lanes(node, graph, chip) for node in graph.nodes])
    graph = centred(
        join_shortcuts(pair_rows(graph, chip), chip), np.random.default_rng(len(graph.nodes))
    )
    names = [node.name for node in graph.nodes]
    raised = {name for name in names if net.random.random() < 0.3 and "int16" not in name}
    raised |= {name for name in names if "wide" in name}
    graph = climbed(graph, dict.fromkeys(raised, Precision.OWN_SCALES), chip)[0]
    graph = graph.with_nodes([replace(node, op=node.op.for_chip(chip)) for node in graph.nodes])
    graph = with_random_codes(graph, net.random, chip)
    kinds = ["any", "ends", "lowest"]
    inputs = [
        np.float32([extreme_values(net.random, p.size, kind) for kind in kinds])
        for p in graph.inputs
    ]
    limits = {
        name: 2.0 ** net.random.choice([-22, -6, -1, 0, 0, 1, 2, 3, 5, 9, 18])
        for name in graph.tensors
    }
    # Saturated outputs are all alike, so half of the layers get ranges that hold their values.
    for node, values in interpreter.trace(graph, inputs):
        if node.output in net.fitted or net.random.random() < 0.5:
            limits[node.output] = 1.5 * float(np.nan_to_num(np.abs(values)).max().clip(1e-6, 1e9))
    limits |= {name: 2.0**18 for name in graph.tensors if "coarse" in name}
    limits |= {graph.readers[port.tensor][0].output: LARGEST for port in graph.inputs}
    floats = set(graph.producers) if net.is_float else set()
    fixed = apply_formats(graph, limits, floats, set(sorted(floats)[::2]))
    fixed, graph = join_slopes(fixed, graph, chip)
    program, verdict = fit(keep_safe_pairs(fixed), BOARDS[board], None, may_stream=False)
    # Small tiles make each kernel start in the middle of its rows, columns and channels.
    tiles = tuple(
        (rows, columns, channels)
        if net.random.random() < 0.5
        else (1, min(columns, 2), min(channels, call.channel_step))
        for (rows, columns, channels), call in zip(program.plan.tiles, program.calls, strict=True)
    )
    program = replace(program, plan=replace(program.plan, tiles=tiles))
    ranges, accuracy = ((-1.0, LARGEST),) * len(graph.inputs), Accuracy({}, 0, "", 0, 0, {})
    model = Model(Bundle("net", b"", graph, program, Ends(), ranges, accuracy, verdict, ()))
    return model, inputs


@st.composite
def batches(draw, families, each, is_float=False, board="esp32dev"):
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
    return build(net, outputs, board)
