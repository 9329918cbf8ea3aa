"""Rewrites that leave work out must give the same outputs for every input."""

import numpy as np
import pytest

import dlq
from dlq.chips.boards import BOARDS
from dlq.core import interpreter
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import QuantizeOptions
from dlq.pipeline.rewrites import tune
from dlq.schedule.planner import Planner
from tests.support.networks import Network, save_network

PICTURE = {"mean": 127.5, "std": 127.5}


def tuned(net, output, folder, board="esp32dev", **options):
    """The float graph after the rewrites, checked against the one before on far larger inputs."""
    options = QuantizeOptions(board=board, **options)
    before = import_model(net.save(folder, output), options).graph
    after, notes = tune(before, BOARDS[board].chip, BOARDS[board].largest_block, options)
    for scale in (1, 30):
        inputs = [np.float32(net.random.normal(0, scale, (3, p.size))) for p in before.inputs]
        (expected,), (actual,) = interpreter.run(before, inputs), interpreter.run(after, inputs)
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())
    return after, notes


def kinds(graph):
    return [node.op.kind for node in graph.nodes[1:-1]]


def widths(graph):
    return [graph.tensors[node.output].shape[2] for node in graph.nodes if node.op.has_weights]


def pointwise(net, x, outputs, silent=(), unread=(), bias=0.3):
    weights = net.weights(outputs, net.channels[x], 1, 1)
    weights[list(silent)] *= 1e-20
    weights[:, list(unread)] *= 1e-20
    return net.having(net.Relu(net.Conv(x, weights, np.full(outputs, bias))), outputs)


@pytest.mark.parametrize("bias", [0.3, -0.3])
def test_constant_and_unread_channels_go(tmp_path, bias):
    net = Network()
    x = pointwise(net, net.picture(8, 6, 6), 16, silent=range(4), bias=bias)
    y = pointwise(net, x, 8, unread=range(12, 16))
    graph, notes = tuned(net, y, tmp_path)
    assert widths(graph) == [8, 8]
    assert "Removed 8 of the channels" in notes[0]
    assert widths(tuned(net, y, tmp_path, prune=False)[0]) == [16, 8]


def test_they_go_through_depthwise_layers_sums_and_concats(tmp_path):
    net = Network()
    picture = net.picture(8, 6, 6)
    a, b = (pointwise(net, picture, 12, silent=range(4), bias=-1.0) for _ in range(2))
    x = net.conv(net.like(a, net.Add(a, b)), kernel=3)
    joined = net.having(net.Concat(x, pointwise(net, picture, 8), axis=1), 20)
    graph, _ = tuned(net, pointwise(net, joined, 4, unread=range(16, 20)), tmp_path)
    assert sorted(widths(graph)) == [4, 4, 8, 8, 8]


def test_a_constant_channel_stays_where_padding_would_show(tmp_path):
    net = Network()
    x = pointwise(net, net.picture(8, 6, 6), 16, silent=range(8))
    assert widths(tuned(net, net.conv(x, 8, 3), tmp_path)[0]) == [16, 8]


def test_a_channel_that_calibration_never_wakes_stays(tmp_path):
    net = Network()
    x = pointwise(net, net.picture(8, 6, 6), 16, bias=-20.0)
    assert widths(tuned(net, pointwise(net, x, 8), tmp_path)[0]) == [16, 8]


@pytest.mark.parametrize("board", ["esp32s3", "esp32p4"])
def test_raw_sound_is_not_padded_to_eight_channels_for_a_long_filter(tmp_path, board):
    net = Network()
    x = net.Pad(net.input(1, 1, 512), [0, 0, 64, 0, 0, 64], mode="reflect")
    weights = net.weights(64, 1, 128)
    graph, _ = tuned(net, net.Conv(x, weights, strides=[64]), tmp_path, board)
    assert [n.op.weights.size for n in graph.nodes if n.op.has_weights] == [weights.size]


CHAINS = {
    "hard swish": lambda net, x: net.activated(x, "SpelledHardSwish"),
    "mish": lambda net, x: net.Mul(x, net.Tanh(net.Softplus(x))),
    "gelu": lambda net, x: net.Mul(net.Mul(x, 0.5), net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)),
    "bent": lambda net, x: net.Sub(net.Tanh(net.Mul(x, 0.7)), net.Mul(net.Sigmoid(x), x)),
}


@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain_on_one_tensor_is_one_layer(tmp_path, chain):
    net = Network()
    x = net.conv(net.picture(8, 6, 6), 8, then="")
    y = net.conv(net.like(x, CHAINS[chain](net, x)), 8)
    assert len(kinds(tuned(net, y, tmp_path)[0])) == 3


@pytest.mark.parametrize("shift", [0.0, 0.5])
def test_a_prelu_that_is_spelled_out_is_one_layer_if_it_bends_at_zero(tmp_path, shift):
    net = Network()
    x = net.conv(net.picture(8, 6, 6), kernel=3, then="")
    below = net.Mul(net.Relu(net.Sub(shift, x)), net.random.uniform(-0.9, 0.9, (8, 1, 1)))
    graph, _ = tuned(net, net.Add(net.Relu(x), below), tmp_path)
    assert (kinds(graph) == ["Depthwise", "PRelu"]) == (shift == 0)


@pytest.mark.parametrize(("board", "width"), [("esp32dev", 20), ("esp32s3", 24)])
def test_odd_channel_counts_are_filled_up(tmp_path, board, width):
    net = Network()
    x = net.conv(net.conv(net.picture(8, 12, 12), 19), kernel=3)
    assert widths(tuned(net, net.conv(x, 8), tmp_path, board)[0]) == [width, width, 8]


def residual(net, outputs=16, then=""):
    """Also returns the convolution that the shortcut passes by."""
    x = net.conv(net.picture(8, 10, 10), 16)
    y = net.conv(net.conv(x, kernel=3), outputs, then=then)
    padded = net.Pad(x, [0, outputs - 16], 0.0, [1]) if outputs > 16 else x
    return net.like(y, net.Relu(net.Add(padded, y))), y


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3", "esp32c6"])
@pytest.mark.parametrize("outputs", [16, 24])
def test_a_residual_add_and_its_padding_join_the_convolution(tmp_path, board, outputs):
    net = Network()
    graph, _ = tuned(net, residual(net, outputs)[0], tmp_path, board)
    assert kinds(graph) == ["Conv", "Depthwise", "Conv+Add"]


def test_an_add_stays_after_a_clamp_or_a_result_that_is_read_again(tmp_path):
    net = Network()
    assert "Add" in kinds(tuned(net, residual(net, then="Relu")[0], tmp_path)[0])
    net = Network()
    assert "Add" in kinds(tuned(net, net.Mul(*residual(net)), tmp_path)[0])


def test_a_joined_layer_can_stay_in_float(tmp_path):
    net = Network()
    path = net.save(tmp_path, residual(net, 24)[0])
    data = np.float32(net.random.normal(size=(16, 8, 10, 10)))
    model = dlq.quantize(path, calibrate=data, min_snr=100)
    assert {"Add", "Gather"} <= {node.op.kind for node in model.graph.float_nodes}
    assert model.verify(data, on="host").failures == []


def test_a_shortcut_from_an_input_with_large_offsets_stays_right(tmp_path):
    net = Network()
    x = net.picture(16, 6, 6)
    path = net.save(tmp_path, net.Add(net.conv(x, 16, then=""), x))
    data = np.float32(net.random.normal(size=(32, 16, 6, 6)) + 300 * np.arange(16)[:, None, None])
    assert dlq.quantize(path, calibrate=data).verify(data, on="host").failures == []


def test_slopes_join_the_convolution_and_keep_its_bits(tmp_path, monkeypatch):
    net = Network()
    x = net.conv(net.picture(8, 10, 10), 16, then="")
    path = net.save(tmp_path, net.PRelu(x, np.linspace(-0.9, 0.9, 16).reshape(16, 1, 1)))
    data = np.float32(net.random.normal(size=(16, 8, 10, 10)))
    joined = dlq.quantize(path, calibrate=data)
    monkeypatch.setattr("dlq.pipeline.rewrites.join_slopes", lambda *given: given[:2])
    apart = dlq.quantize(path, calibrate=data)
    assert (kinds(joined.graph), kinds(apart.graph)) == (["Conv+PRelu"], ["Conv", "PRelu"])
    np.testing.assert_equal(joined.run(data, on="host"), apart.run(data, on="host"))
    assert joined.verify(data, on="host").failures == []


def test_equal_tables_are_stored_once(tmp_path):
    net = Network()
    x = net.conv(net.picture(8, 6, 6), 8, then="")
    path = net.save(tmp_path, net.Tanh(x), net.Tanh(net.MaxPool(x, kernel_shape=[2, 2])))
    model = dlq.quantize(path, input_range=(-1, 1))
    tables = [layer.weight_bytes for layer in model.profile().layers if layer.kind == "Tanh"]
    assert model.profile().constant_bytes < sum(tables) + 1000
    assert (model.folder / "src" / "net_coefficients.h").read_text().count("_values[") == 1
    assert model.verify(cases=2, on="host").failures == []


def test_a_global_pool_streams(tmp_path):
    net = Network()
    output = net.GlobalAveragePool(net.conv(net.picture(3, 96, 96), 16, 3))
    model = dlq.quantize(net.save(tmp_path, output), **PICTURE, ram_limit="16K")
    assert model.verify(cases=2, on="host").failures == []


def test_a_plan_in_internal_ram_wins_over_psram(tmp_path):
    path = save_network("mobilenet_v2", tmp_path)
    pictures = np.random.default_rng(0).integers(0, 256, (1, 224, 224, 3), np.uint8)
    model = dlq.quantize(
        path, calibrate=pictures, **PICTURE, board="esp32cam", weights=16, min_snr=0
    )
    program = model.bundle.program
    assert program.plan.arena_bytes <= BOARDS["esp32cam"].internal_ram
    assert "PSRAM" not in model.bundle.verdict.text
    planner = Planner(model.graph, program.chip)
    least = planner.smallest.arena_bytes
    assert planner.fastest(least) and not planner.fastest(least - 64)


def test_a_chip_with_one_core_reserves_one_scratch(tmp_path):
    path = save_network("conv3_16x16x8_8", tmp_path)
    one, two = (
        dlq.quantize(path, input_range=(-1, 1), board=board).bundle.program.scratch[1].bytes
        for board in ("esp32c6", "esp32p4")
    )
    assert two == 2 * one


def shuffled(net, x, size=6):
    channels = net.channels[x]
    groups = net.Reshape(x, [1, 2, channels // 2, size, size])
    turned = net.Transpose(groups, perm=[0, 2, 1, 3, 4])
    return net.like(x, net.Reshape(turned, [1, channels, size, size]))


def part(net, x, start, end):
    return net.having(net.Slice(x, [start], [end], [1]), end - start)


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3"])
@pytest.mark.parametrize("then", ["Relu", "Tanh"])
def test_a_convolution_writes_shuffled_and_split_channels(tmp_path, board, then):
    net = Network()
    x = shuffled(net, net.conv(net.picture(8, 6, 6), 24, then=then))
    a, b = part(net, x, 0, 8), part(net, x, 8, 24)
    y = net.Mul(net.conv(a, 8, 3), net.conv(net.conv(b, kernel=3), 8))
    assert "Gather" not in kinds(tuned(net, y, tmp_path, board)[0])


def test_a_shuffle_goes_into_the_weights_that_read_it(tmp_path):
    net = Network()
    picture = net.picture(8, 6, 6)
    x = net.having(net.Concat(net.conv(picture, 8), net.conv(picture, 4, 3), axis=1), 12)
    plain, x = x, shuffled(net, x)
    summed = net.like(x, net.Add(net.conv(x, kernel=3), net.conv(x, 12)))
    both = net.having(net.Concat(plain, summed, axis=1), 24)
    assert "Gather" not in kinds(tuned(net, net.conv(both, 8), tmp_path)[0])


@pytest.mark.parametrize("case", ["overlap", "also read whole", "sum", "softmax"])
def test_a_copy_stays_where_no_weights_can_take_it(tmp_path, case):
    net = Network()
    x = net.conv(net.picture(8, 6, 6), 16)
    if case == "overlap":
        y = net.Mul(net.conv(part(net, x, 0, 12), 8), net.conv(part(net, x, 8, 16), 8))
    elif case == "also read whole":
        y = net.Mul(net.conv(part(net, x, 0, 8), 8), net.conv(x, 8))
    elif case == "sum":
        y = net.conv(net.like(x, net.Add(x, shuffled(net, x))), 8)
    else:
        y = net.Mul(net.Softmax(shuffled(net, x), axis=1), net.conv(x, 16))
    assert "Gather" in kinds(tuned(net, y, tmp_path)[0])


def test_a_head_s_parts_are_joined_once(tmp_path):
    """As YOLOv8 does, it joins boxes and classes, then its strides, and splits them again."""
    net = Network()
    x, strides = net.conv(net.picture(3, 8, 8), 8), []
    for stride in (1, 2):
        both = net.Concat(net.conv(x, 16, stride=stride), net.conv(x, 8, stride=stride), axis=1)
        strides.append(net.Reshape(net.Transpose(both, perm=[0, 2, 3, 1]), [1, -1, 24]))
    cells = net.Concat(*strides, axis=1)
    boxes = net.Softmax(net.Reshape(net.Slice(cells, [0], [16], [2]), [1, -1, 8]))
    file = net.save(tmp_path, boxes, net.Softmax(net.Slice(cells, [16], [24], [2])))
    samples = net.random.normal(size=(16, 3, 8, 8)).astype(np.float32)
    model = dlq.quantize(file, calibrate=samples)
    kinds = [node.op.kind for node in model.graph.nodes]
    assert (kinds.count("Concat"), kinds.count("Gather")) == (2, 0)
    assert not model.verify(samples, on="host").failures
