"""Layers write straight into the Concat that reads them."""

import numpy as np
import pytest

from dlq.emit.self_test import expected_self_test
from dlq.engines.engine import PythonEngine
from dlq.measure.verifying import first_difference
from dlq.schedule.checking import is_plan_valid
from tests.support import run_on_host
from tests.support.networks import Network, quantized
from tests.support.programs import GUARDED_RUN


def branches():
    """As in SqueezeNet, Inception and a U-Net. The last is flat, as a detector's heads are."""
    net = Network()
    x = net.conv(net.conv(net.picture(8, 6, 10), 512), 16, then="")  # the peak, which leaves room
    coarse = net.Resize(net.conv(x, 8, stride=2), "", [1.0, 1, 2, 2])
    parts = net.conv(x, 16), net.conv(x, 24, 3, then="Relu6"), net.conv(x, 8, 3, then=""), coarse
    x = net.conv(net.having(net.Concat(*parts, axis=1), 56), 8)
    x = net.conv(net.having(net.Concat(x, net.conv(x, 16, 5), axis=1), 24), 32)
    heads = [net.conv(x, 8, stride=stride, then="Relu") for stride in (1, 2)]
    flat = net.Concat(*(net.Flatten(net.Transpose(y, perm=[0, 2, 3, 1])) for y in heads), axis=1)
    return net, [net.dense(net.having(flat, 8 * 75), 4)]


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3", "esp32p4"])
@pytest.mark.parametrize("weights", [8, 16])
def test_parts_in_place_give_the_same_bits(emulator, tmp_path, board, weights):
    model, x = quantized(*branches(), tmp_path, board=board, weights=weights, min_snr=-300)
    program = model.bundle.program
    steps = sorted(part.pixel_step for part in program.parts.values())
    assert steps == [0, 0, 24, 56, 56, 56, 56] and is_plan_valid(program)
    inputs = [np.concatenate([x[:1], x[:1] * 20])]
    assert PythonEngine(model.bundle).infer(inputs).statuses.tolist() == [0, 0]
    for engine in (model.host(two_cores=True, in_blocks=True), model.emulator(two_cores=True)):
        assert first_difference(model.graph, inputs, engine.trace(inputs)) is None
    assert run_on_host(GUARDED_RUN, model.folder, tmp_path) == "clean\n"


def fire():
    net = Network()
    x = net.conv(net.picture(8, 24, 24), 16, then="")
    both = net.Concat(net.conv(x, 32), net.conv(x, 32, 3), axis=1)
    return net, [net.conv(net.having(both, 64), 8)]


@pytest.mark.parametrize("board", ["esp32dev", "esp32s3"])
def test_such_a_concat_takes_no_time_and_no_second_copy(emulator, tmp_path, board):
    model, _ = quantized(*fire(), tmp_path, board=board, stream=False)
    (concat,) = (layer for layer in model.profile("emulator").layers if layer.kind == "Concat")
    assert concat.cycles < 500
    assert model.bundle.program.plan.peak_bytes < 1.4 * 24 * 24 * 64 * 2


def test_a_wrong_part_shows_in_its_concat(tmp_path):
    model, x = quantized(*fire(), tmp_path, stream=False)
    (concat,) = (node for node in model.graph.nodes if node.op.kind == "Concat")
    traced = model.host().trace([x[:1]])
    traced[concat.output][0, 40] ^= 1
    assert first_difference(model.graph, [x[:1]], traced) == concat.name


def test_the_self_test_watches_the_concat_in_place_of_its_last_part(tmp_path):
    net = Network()
    x = net.conv(net.picture(8, 5, 5), 64, then="")
    both = net.Concat(net.conv(x, 8), net.conv(x, 8, 3), axis=1)
    model, x = quantized(net, [net.Softmax(both, axis=1)], tmp_path)
    bundle = model.bundle
    watched = expected_self_test(bundle.program, None, bundle.input_ranges).watched_layer
    assert model.graph.nodes[watched].op.kind == "Concat"
    assert not model.verify(x, on="host").failures
