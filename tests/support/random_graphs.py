"""Random networks, quantized and planned."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import dlq
from dlq.core.inference import infer
from dlq.core.program import Split
from dlq.measure.verifying import first_difference
from dlq.schedule.planner import Planner
from tests.support import Net, layers

ALL_LAYERS = [
    *layers.INT16_LAYERS,
    layers.movement,
    layers.affine,
    layers.float_only,
    layers.recurrent,
]
STREAMING_LAYERS = [
    *[layers.conv, layers.pointwise, layers.depthwise, layers.pool, layers.binary, layers.concat]
    * 2,
    layers.residual,
    layers.residual,
    layers.sloped,
    layers.affine,
    layers.curve,
    layers.resize,
    layers.movement,
    layers.softmax,
    layers.float_only,
]


class TrainedLikeNet(Net):
    def __init__(self, seed):
        super().__init__(opset=20)
        self.random = np.random.default_rng(seed)

    def weights(self, *shape):
        return self.random.normal(0, 1, shape) / np.sqrt(np.prod(shape[1:]))


@st.composite
def networks(draw, families, heights):
    net = TrainedLikeNet(draw(st.integers(0, 2**32)))
    shape = (1, draw(layers.CHANNELS), draw(heights), draw(st.integers(1, 9)))
    x, outputs = net.input(*shape), []
    for _ in range(draw(st.integers(1, 7))):
        if np.prod(shape) < 20_000:
            x, shape = draw(st.sampled_from(families))(draw, net, x, shape)
            outputs += [x] * (draw(st.integers(0, 5)) == 0)
    return net, list(dict.fromkeys([*outputs, x]))


def random_inputs(net, count):
    shape = [d.dim_value for d in net.inputs[0].type.tensor_type.shape.dim]
    return net.random.uniform(-1, 1, (count, *shape[1:])).astype(np.float32)


def planned(network, share, board="esp32dev", **options):
    net, outputs = network
    data = random_inputs(net, 2)
    with tempfile.TemporaryDirectory() as work:
        model = dlq.quantize(
            net.save(Path(work), *outputs), calibrate=data, min_snr=-300, board=board, **options
        )
    planner = Planner(model.graph, model.bundle.program.chip)
    least, most = planner.smallest.arena_bytes, planner.unstreamed.arena_bytes
    limit = least + int(share * (most - least))
    program = planner.program(planner.fastest(limit))
    return dlq.Model(replace(model.bundle, program=program)), limit, [data]


SCALES = st.sampled_from([5, 40, 3000, 1e-3])
TALL_NETWORKS = networks(STREAMING_LAYERS, st.integers(6, 24))


@st.composite
def wide_networks(draw):
    """Enough weights for two cores to share a layer by its channels, in any number."""
    net = TrainedLikeNet(draw(st.integers(0, 2**32)))
    channels, side = draw(st.integers(40, 150)), draw(st.integers(1, 4))
    x = net.input(1, channels, side, side)
    for _ in range(draw(st.integers(1, 3))):
        outputs, kernel = draw(st.integers(17, 150)), draw(st.sampled_from([1, 1, 3]))
        groups = channels if kernel == 3 and draw(st.booleans()) else 1
        outputs = channels if groups > 1 else outputs
        weights = net.weights(outputs, channels // groups, kernel, kernel)
        x = net.Conv(x, weights, net.weights(outputs), group=groups, pads=[kernel // 2] * 4)
        x, channels = draw(st.sampled_from([net.Relu, net.Identity, net.LeakyRelu]))(x), outputs
    return net, [x]


@dataclass
class Coverage:
    graphs: int = 0
    streamed: int = 0
    with_8_bits: int = 0
    cut_by_channels: int = 0
    shifted: int = 0


def check_on_both_cores(board, count):
    """On the emulator, one core and two must each give Python's bits in every layer."""
    coverage = Coverage()

    @settings(
        max_examples=count,
        phases=[Phase.generate],
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        TALL_NETWORKS | wide_networks(),
        st.sampled_from([0, 0.5, 1]),
        st.sampled_from([8, 16]),
        SCALES,
    )
    def check(network, share, bits, scale):
        model, _, inputs = planned(network, share, board, weights=bits)
        engine, plan = model.emulator(in_blocks=share < 1), model.bundle.program.plan
        inputs = [np.concatenate([inputs[0], inputs[0][:1] * scale])]
        coverage.shifted += bool(infer(model.graph, inputs).offsets.any())
        for cores in (1, 2):
            assert (
                first_difference(model.graph, inputs, engine.on_cores(cores).trace(inputs)) is None
            )
        coverage.graphs += 1
        coverage.streamed += plan.is_streamed
        coverage.with_8_bits += any(getattr(node.op, "codes", None) for node in model.graph.nodes)
        coverage.cut_by_channels += any(step.split == Split.SPLIT_CHANNELS for step in plan.steps)

    check()
    return coverage
