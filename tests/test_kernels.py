"""Every C kernel against the numpy reference, on values and formats at their extremes."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dlq.core.call import Symbol, leaves
from dlq.core.component import registry
from dlq.core.offsets import MOST_PASSES
from dlq.core.resources import COMPONENT
from dlq.engines.engine import PythonEngine
from dlq.measure.verifying import first_difference
from tests.support import layers, run_on_emulator, run_on_host
from tests.support.extremes import ExtremeNet, batches, build
from tests.support.programs import GUARDED_RUN


def assert_matches(engine, inputs):
    """In one pass the usual kernels saturate. With more, the shifted ones take over."""
    for passes in (1, MOST_PASSES if engine.name == "host" else 2):
        engine.setup = replace(engine.setup, most_passes=passes)
        inputs = inputs if passes == 1 or engine.name == "host" else [x[:1] for x in inputs]
        assert first_difference(engine.bundle.graph, inputs, engine.trace(inputs), passes) is None
        python = PythonEngine(engine.bundle, passes).infer(inputs)
        assert engine.attempt(inputs).statuses.tolist() == python.statuses.tolist()
        if not python.saturated.any():
            break


@pytest.mark.parametrize("family", layers.INT16_LAYERS)
@settings(max_examples=4)
@given(data=st.data())
def test_int16_kernels_on_the_host(family, data):
    board = data.draw(st.sampled_from(["esp32dev", "esp32s3", "esp32c3", "esp32p4"]))
    model, inputs = data.draw(batches([family], 15, board=board))
    assert_matches(model.host(), inputs)


FLOAT_LAYERS = [*layers.INT16_LAYERS, layers.float_only, layers.float_only, layers.recurrent]


@settings(max_examples=8)
@given(batches(FLOAT_LAYERS, 2, is_float=True))
def test_float_kernels_on_the_host(case):
    assert_matches(case[0].host(), case[1])


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3", "esp32p4"])
@settings(max_examples=5)
@given(data=st.data())
def test_assembly_on_the_emulator(emulator, board, data):
    families = [
        layers.conv,
        layers.pointwise,
        layers.depthwise,
        layers.dense,
    ] * 5 + layers.INT16_LAYERS * 2
    model, inputs = data.draw(batches(families, 1, board=board))
    assert_matches(model.emulator(), inputs)


@pytest.mark.parametrize(
    ("board", "chip"),
    [
        ("esp32c6", "esp32c6"),
        ("esp32dev", "esp32s3"),
        ("esp32s3", "esp32"),
        ("esp32dev", "esp32c3"),
        ("esp32p4", "esp32s3"),
        ("esp32s3", "esp32p4"),
    ],
)
@settings(max_examples=2)
@given(data=st.data())
def test_any_folder_runs_on_any_chip(emulator, board, chip, data):
    model, inputs = data.draw(batches(layers.INT16_LAYERS, 3, board=board))
    assert_matches(model.emulator(chip=chip), inputs)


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


def in_each_form(net, name, x, *shape, shortcut=None, **attributes):
    """A convolution for each form of a loop, and one that may saturate."""
    outputs = []
    for form in ("open", "relu", "clamp", "any"):
        weights, bias = net.random.normal(size=shape), net.random.normal(size=shape[0])
        y = net.Conv(x, weights, bias, name=f"{name} {form} {len(net.nodes)}", **attributes)
        y = net.Add(y, shortcut) if shortcut else y
        y = net.Relu(y) if form == "relu" else net.Clip(y, -0.5, 1.5) if form == "clamp" else y
        net.fitted |= set() if form == "any" else {y}
        outputs.append(y)
    return outputs


def first_layers(net):
    outputs = []
    for name in ("int16", "int16 wide"):
        for pads in ([0, 0, 1, 1], [1, 1, 1, 0]):
            x = net.input(1, 3, 4, 8)
            outputs += in_each_form(net, name, x, 3, 3, 3, 3, pads=pads, strides=[2, 2])
    for width, pads in ((104, [1, 1, 1, 0]), (104, [1, 0, 1, 1]), (10, [0] * 4)):
        window = {"pads": pads, "strides": [1, 2], "name": f"int16 {len(net.nodes)}"}
        outputs.append(net.Conv(net.input(1, 3, 3, width), net.weights(2, 3, 3, 3), **window))
    return outputs


def joined_layers(net):
    outputs = []
    for inputs, kernel, added in ((16, 1, 16), (24, 1, 8), (32, 1, 16), (72, 1, 8), (8, 3, 16)):
        x, second = net.input(1, inputs, 4, 9), net.input(1, added, 4, 9)
        second = net.Pad(net.Neg(second), [0, 16 - added], 0.0, [1])
        shape, window = (16, inputs, kernel, kernel), {"pads": [kernel // 2] * 4}
        outputs += in_each_form(net, "int16", x, *shape, shortcut=second, **window)
        for is_fitted in (False, True):
            y = net.Conv(x, net.random.normal(size=shape), name=f"int16 {len(net.nodes)}", **window)
            net.fitted |= {y} if is_fitted else set()
            outputs.append(net.PRelu(y, np.linspace(-0.999, 0.999, 16).reshape(16, 1, 1)))
    return outputs


def every_loop(net):
    outputs = first_layers(net) + joined_layers(net)
    for inputs in (2, 3, 8, 10, 16, 24, 32, 40, 48, 56, 64, 136, 292):
        outputs += in_each_form(net, "int16", net.input(1, inputs, 1, 5), 16, inputs, 1, 1)
    outputs += in_each_form(net, "int16", net.input(1, 21, 1, 1), 8, 21, 1, 1)
    outputs += in_each_form(net, "int16", net.input(1, 68, 1, 1), 3, 68, 1, 1)
    outputs += in_each_form(net, "int16", net.input(1, 64, 1, 1), 3, 64, 1, 1)
    outputs += in_each_form(net, "int16 wide", net.input(1, 64, 1, 1), 3, 64, 1, 1)
    for inputs in (12, 40):
        name = f"int16 coarse {inputs}{' wide' * (inputs > 12)}"
        outputs.append(
            net.Conv(
                net.input(1, inputs, 1, 1), net.random.normal(size=(3, inputs, 1, 1)), name=name
            )
        )
    for k, inputs, stride in ((3, 1, 1), (3, 3, 2), (5, 1, 2), (5, 3, 1)):
        x, window = (
            net.input(1, inputs, 4, 8 + stride),
            {"pads": [k // 2] * 4, "strides": [stride] * 2},
        )
        outputs += in_each_form(net, "int16", x, 16, inputs, k, k, **window)
    outputs += in_each_form(net, "int16", net.input(1, 40, 3, 4), 16, 40, 3, 3, pads=[1] * 4)
    for inputs, height, pads in ((8, 6, [1] * 4), (12, 9, [0, 2, 0, 1]), (32, 8, [2, 0, 2, 0])):
        x = net.Relu(net.input(1, inputs, height, 23))  # for Winograd's method
        outputs += in_each_form(net, "int16", x, 2 * inputs - 1, inputs, 3, 3, pads=pads)
    for inputs in (8, 16):  # whose weights stay in registers
        outputs += in_each_form(net, "int16", net.input(1, inputs, 2, 17), 3, inputs, 1, 1)
    for channels, height, width, pads in ((12, 5, 45, [1] * 4), (4, 43, 5, [2, 0, 0, 1])):
        x = net.input(1, channels, height, width)  # for the planar loops
        outputs += in_each_form(net, "int16", x, channels, 1, 3, 3, group=channels, pads=pads)
    for inputs, filters in ((1, 16), (3, 5)):  # down the columns
        x, window = net.input(1, inputs, 31, 6), {"pads": [4, 1, 3, 2], "strides": [2, 2]}
        outputs += in_each_form(net, "int16", x, filters, inputs, 8, 4, **window)
    x = net.input(1, 16, 6, 7)
    for name, (y, k) in zip(
        ["int16"] * 4 + ["int16 wide"], [(1, 3), (1, 5), (3, 3), (5, 5), (3, 3)], strict=True
    ):
        outputs += in_each_form(net, name, x, 16, 1, y, k, group=16, pads=[y // 2, k // 2] * 2)
    return outputs


@cache
def every_kernel(is_float, board="esp32dev"):
    """A fixed net that reaches each kernel and loop, with lengths at and around their limits."""
    net = ExtremeNet(1, is_float)
    outputs = joined_layers(net)[:6] if is_float else every_loop(net)
    for inputs in (1, 2, 3, 5, 8, 12, 17, 32, 60, 64, 68, 284, 288, 292, 511, 512, 513):
        x = net.input(1, inputs, 2, 3 if inputs % 3 else 1)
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
    tiny = 2.0**-20 * net.random.normal(size=(8, 4, 5))
    outputs += [net.Mul(x, tiny, name="coarse"), net.Add(x, tiny), net.Add(x, 1 / tiny)]
    outputs += [
        net.Conv(net.input(1, 1, 14, 6), net.weights(2, 1, 13, 1)),
        net.Conv(net.input(1, 1, 4, 6), net.weights(2, 1, 3, 3)),
        net.MaxPool(x, kernel_shape=[2, 2]),
        net.AveragePool(x, kernel_shape=[2, 2]),
        net.ArgMax(x, axis=1),
        net.ArgMax(x, axis=1, select_last_index=1),
        net.Softmax(net.PRelu(x, net.weights(8, 1, 1)), axis=1),
        net.PRelu(x, np.linspace(-0.999, 0.999, 8).reshape(8, 1, 1)),
        net.PRelu(x, np.linspace(-3, 3, 8).reshape(8, 1, 1)),
        net.LeakyRelu(net.input(1, 3, 2, 5), alpha=0.1),
        net.MaxPool(net.input(1, 7, 5, 6), kernel_shape=[3, 3], pads=[1] * 4),
        net.Gather(x, np.array([3, 0, 7, 1, 6, 2]), axis=1),
        net.Tanh(net.Concat(x, y, axis=1)),
        *(net.Tanh(net.Mul(net.Add(x, y), net.Add(y, y))) for _ in range(4)),
        net.Resize(net.Slice(x, [1], [3], [2]), "", [1.0, 1, 2, 2], mode="linear"),
    ]
    outputs += [net.Abs(x), net.Softsign(net.Mul(net.input(1, 8, 4, 5), 900.0, name="wild"))]
    net.fitted |= {"wild", *outputs[-2:]}
    for channels in (8, 3):  # whole vectors, and a few values left over
        z = net.input(1, channels, 19, 23)
        outputs += [
            net.HardSwish(z, name=f"int16 gate {channels}"),
            net.Tanh(z, name=f"int16 table {channels}"),
        ]
        net.fitted |= {*outputs[-2:]}
    many = net.input(1, 16, 8, 9)
    outputs += [net.Softmax(many, axis=1), net.Softmax(net.input(9, 128))]
    outputs += [net.AveragePool(many, kernel_shape=[k, k], pads=[k // 2] * 4) for k in (2, 3, 5)]
    outputs += [net.Abs(net.Resize(z, "", [1.0, 1, 2, n])) for z, n in ((many, 2), (x, 3), (z, 5))]
    halves = [net.Slice(many, [first], [16], [1], [2]) for first in (0, 1)]
    outputs += [
        net.Abs(net.Concat(net.Neg(halves[0]), halves[1], many, axis=1)),
        net.Abs(halves[0]),
    ]
    outputs += [net.Add(x, y), net.Mul(x, net.weights(8, 1, 1)), net.Softmax(net.input(2, 300))]
    outputs += [net.Mul(x, net.ReduceMean(y, [2, 3])), net.Sub(net.ReduceMax(y, [2, 3]), x)]
    for name in ("ReduceSum", "ReduceMean", "ReduceMax"):
        outputs += [getattr(net, name)(net.input(1, 16, 25, n), [2, 3]) for n in (1, 40, 41)]
    for rows, depth in ((5, 4), (2, 8), (20, 7), (4, 300), (16, 5), (8, 24)):
        steps = net.input(3, rows, depth)
        outputs += [
            net.MatMul(steps, net.Transpose(steps, perm=[0, 2, 1])),
            net.LayerNormalization(steps, net.weights(depth)),
        ]
    if is_float:
        steps = net.input(3, 2, 4)
        outputs += [
            net.LSTM(steps, net.weights(1, 8, 4), net.weights(1, 8, 2), hidden_size=2),
            net.RNN(steps, net.weights(1, 2, 4), net.weights(1, 2, 2), hidden_size=2),
            net.Gather(net.weights(4, 3), net.ArgMax(steps, axis=2)),
            net.GRU(steps, net.weights(1, 6, 4), net.weights(1, 6, 2), hidden_size=2),
        ]
    return build(net, outputs, board)


STREAM_KERNELS = [
    name
    for name in registry()
    if f" {name}" in (COMPONENT / "include" / "dlq_stream.h").read_text()
]
EVERY_KERNEL = [(False, "esp32dev"), (False, "esp32s3"), (False, "esp32p4"), (True, "esp32dev")]


def test_the_fixed_nets_reach_every_kernel():
    declared = {
        name
        for name, function in registry().items()
        if function.kind in ("KERNEL", "ON_MAC16", "ON_PIE") or name.startswith("dlq_stage")
    }
    calls = [call for case in EVERY_KERNEL for call in every_kernel(*case)[0].bundle.program.calls]
    symbols = [
        leaf.name for call in calls for leaf in leaves(call.params) if isinstance(leaf, Symbol)
    ]
    used = {*symbols, *(call.kernel for call in calls)}
    # Pictures and streams have tests of their own.
    assert declared - used <= {"dlq_read_image", *STREAM_KERNELS}


@pytest.mark.parametrize(("is_float", "board"), EVERY_KERNEL)
def test_every_kernel_on_both_engines(emulator, is_float, board, tmp_path):
    model, inputs = every_kernel(is_float, board)
    assert_matches(model.host(), inputs)
    assert_matches(model.emulator(), inputs)
    assert run_on_host(GUARDED_RUN, model.folder, tmp_path) == "clean\n"
    if not is_float:
        assert (
            run_on_emulator(GUARDED_RUN, model.folder, tmp_path, model.bundle.program.chip.name)[0]
            == "clean\n"
        )


def test_the_comparison_names_a_wrong_layer():
    model, inputs = every_kernel(False, "esp32dev")
    graph, traced = model.bundle.graph, model.host().trace(inputs)
    node = graph.nodes[5]
    traced[node.output][0, 0] ^= 1
    assert first_difference(graph, inputs, traced) == node.name
