"""State that the model keeps, and signals that stream along time."""

import json
import subprocess

import numpy as np
import pytest

import dlq
from dlq.core.errors import DlqError
from dlq.core.status import Status
from dlq.engines.engine import PythonEngine
from dlq.engines.wasm import quantized_wasm
from dlq.measure.oracle import Oracle
from tests.support import Net, cli, require, run_on_host
from tests.support.docs import compile_snippets
from tests.support.public_models import MODELS

RANDOM = np.random.default_rng(0)
CHANNELS = 12


def causal(net, x, name, taps, dilation, steps, groups=1):
    """A layer of a streaming network as PyTorch exports it. Returns it, and its next cache."""
    past = (taps - 1) * dilation
    window = net.Concat(net.input(1, CHANNELS, past, name=name), x, axis=2)
    weights = RANDOM.normal(size=(CHANNELS, CHANNELS // groups, taps)) / (taps * 4) ** 0.5
    y = net.Relu(net.Conv(window, weights, dilations=[dilation], group=groups))
    return y, net.Slice(window, [steps], [past + steps], [2], name=f"{name}_next")


def streaming_net(folder, steps=1):
    net = Net()
    y, first = causal(net, net.input(1, CHANNELS, steps), "a", 3, 8, steps)
    y, second = causal(net, y, "b", 11, 1, steps, groups=CHANNELS)
    leaky = net.Add(
        net.Mul(net.input(1, CHANNELS, steps, name="c"), np.float32(0.8)), y, name="c_next"
    )
    return net.save(folder, first, net.Tanh(leaky, name="y"), second, leaky)


def quantized(folder, steps=1, **options):
    x = RANDOM.normal(size=(100, CHANNELS, steps)).astype(np.float32)
    state = "a=a_next,b=b_next,c=c_next"
    return dlq.quantize(streaming_net(folder, steps), calibrate=x, state=state, **options), x


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return quantized(tmp_path_factory.mktemp("stream"))


def test_histories_become_rings_that_only_the_taps_are_read_from(stream):
    model, graph = stream[0], stream[0].graph
    assert [port.name for port in (*graph.inputs, *graph.outputs)] == ["x", "y"]
    assert not graph.float_nodes
    assert not {"Concat", "Gather"} & {node.op.kind for node in graph.nodes}
    recalled = [node.op.count for node in graph.nodes if node.op.kind == "Recall"]
    assert sorted(recalled) == [1, 3, 11]
    assert model.bundle.program.state_layout.bytes < (2 * CHANNELS + 1) * (17 + 11 + 2) + 64


def test_the_engines_agree_with_float_over_a_stream(stream, emulator):
    model, x = stream
    result = model.verify(x[:40])
    assert (result.failures, result.bit_exact) == ([], True)
    assert [check.samples for check in result.engines] == [40, 40]
    assert result.snr_db["y"] > 50


def test_several_steps_in_a_call(tmp_path):
    model, x = quantized(tmp_path, steps=3)
    assert dlq.load(model.folder).verify(x[:30], on="host").failures == []


def test_batches_go_on_from_each_other_and_a_refused_step_changes_nothing(stream, emulator):
    model, x = stream
    whole = model.run(x[:30])["y"]
    assert not np.array_equal(whole[20:], model.run(x[20:30])["y"])
    spoiled = np.insert(x[7:30], 5, np.nan, axis=0)
    for engine in (PythonEngine(model.bundle), model.host(), model.emulator()):
        engine.run([x[40:45]])
        engine.reset()
        first, rest = engine.run([x[:7]]), engine.attempt([spoiled])
        assert np.flatnonzero(rest.statuses).tolist() == [5]
        assert np.array_equal([*first[0], *rest.outputs[0][rest.statuses == Status.OK]], whole)


def test_each_file_starts_from_a_reset(stream, tmp_path):
    model, x = stream
    for name in "ab":
        np.savetxt(tmp_path / f"{name}.csv", x[:9, :, 0], delimiter=",")
    for on in ("python", "host"):
        first, second = np.split(model.run(tmp_path, on)["y"], 2)
        assert np.array_equal(first, second)


PROGRAM = """
#include <stdio.h>
#include <string.h>
#include "net.h"
static float step(dlq_context *context)
{
    float x[NET_INPUT_X_SIZE], y[NET_OUTPUT_Y_SIZE] = {0}, sum = 0;
    for (int i = 0; i < NET_INPUT_X_SIZE; i++) x[i] = (float)(i % 3) - 1;
    printf("%d", (int)net_run(context, x, y));
    for (int i = 0; i < NET_OUTPUT_Y_SIZE; i++) sum += y[i];
    return sum;
}
int main(void)
{
    static uint32_t arena[NET_ARENA_BYTES / 4], state[NET_STATE_BYTES / 4];
    static uint32_t test[NET_SELF_TEST_BYTES / 4];
    dlq_context own = dlq_arena(arena, sizeof arena), allocated;
    step(&own);
    own.state = state, own.state_bytes = sizeof state - 1;
    step(&own);
    own.state_bytes++;
    memset(state, 0x5a, sizeof state);
    step(&own);
    if (net_reset(&own) || dlq_arena_alloc(&allocated, &net_model)) return 1;
    float first = step(&own), second = step(&own), other = step(&allocated);
    memset(arena, 0x5a, sizeof arena);
    float third = step(&own);
    step(&allocated);
    int is_apart = third == step(&allocated) && other == first;
    net_reset(&own);
    int is_reset = step(&own) == first;
    printf(" %d %d %d %d", first != second, is_apart, is_reset, net_self_test(test, sizeof test));
    dlq_arena_free(&allocated);
    return 0;
}
"""


def test_the_caller_owns_the_state(stream, tmp_path):
    assert run_on_host(PROGRAM, stream[0].folder, tmp_path) == "8880000000 1 1 1 0"


def test_the_page_s_snippet_compiles(stream, tmp_path):
    compile_snippets("state.md", stream[0].folder, tmp_path)


def test_webassembly_keeps_it_too(stream, tmp_path):
    require("node")
    model, x = stream
    for name, content in quantized_wasm(model.bundle).items():
        (tmp_path / name.removeprefix("wasm/")).write_bytes(content)
    script = f"""const model = await (await import("./net.mjs")).load();
    const steps = {json.dumps(x[:20, :, 0].tolist())};
    model.run(steps[3]), model.reset();
    console.log(JSON.stringify(steps.map((x) => [...model.run(x).y])));"""
    printed = subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=tmp_path)
    assert np.array_equal(json.loads(printed), model.run(x[:20])["y"][..., 0])


def test_without_the_option_the_caller_keeps_the_state(tmp_path):
    graph = dlq.quantize(streaming_net(tmp_path), input_range=(-1, 1)).graph
    assert (len(graph.inputs), len(graph.outputs), graph.keeps_state) == (4, 4, False)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [("q=y", "no input 'q'"), ("a=q", "no output 'q'"), ("a=b_next", "has the shape")],
)
def test_a_wrong_pair_is_refused(tmp_path, pairs, message):
    with pytest.raises(DlqError, match=message):
        dlq.quantize(streaming_net(tmp_path), state=pairs)


@pytest.mark.parametrize("kind", ["only output", "turning", "padded", "swapped"])
def test_odd_states(tmp_path, kind):
    net, state = Net(), "s=s_next"
    x, s = net.input(1, 4), net.input(1, 4, name="s")
    outputs = [net.Add(net.Mul(s, np.float32([0.5, 0.1, -0.3, 0.7])), x, name="y")]
    if kind == "only output":
        state = "s=y"
    elif kind == "turning":  # two of its values never come from anywhere
        parts = net.Gather(s, [1, 0], axis=1), net.Slice(x, [0], [2], [1])
        outputs.append(net.Concat(*parts, axis=1, name="s_next"))
    elif kind == "padded":
        outputs.append(
            net.Pad(net.Gather(x, [3, 0], axis=1), [0, 1, 0, 1], np.float32(9), name="s_next")
        )
    else:
        state += ",t=t_next"
        outputs.append(net.Identity(net.input(1, 4, name="t"), name="s_next"))
        outputs.append(net.Identity("y", name="t_next"))
    data = RANDOM.normal(size=(64, 4))
    model = dlq.quantize(net.save(tmp_path, *outputs), calibrate=data, state=state)
    assert model.verify(data, on="python").failures == []


def test_the_guard_sees_errors_that_build_up(tmp_path):
    """One step of this slow mean is exact to 60 dB. Its changes are too small for int16, though."""
    net = Net()
    x, mean = net.input(1, 4), net.input(1, 4, name="mean")
    new = net.Add(mean, net.Mul(x, np.float32([1, 2e-5, 1, 1])), name="new")
    path = net.save(tmp_path, net.Mul(new, np.float32([1, 5e4, 1, 1]), name="y"), new)
    data = RANDOM.uniform(0.5, 1, (128, 4)).astype(np.float32)
    model = dlq.quantize(path, calibrate=data, state="mean=new")
    (expected,) = Oracle(model.onnx, model.graph).run([data])
    assert model.run(data, "host")["y"] == pytest.approx(expected, abs=0.5)


def test_a_wake_word_step_is_quick(shared, emulator, tmp_path):
    made = cli("quantize", MODELS / "tflite" / "mww_okay_nabu_v2.tflite", "--out", tmp_path)
    assert "kept between calls" in made.stdout
    model = dlq.load(tmp_path)
    metered = model.profile("emulator").cycles
    assert metered <= 110_000
    assert model.profile().cycles == pytest.approx(metered, rel=0.1)


@pytest.mark.parametrize("ending", ["mean", "signal"])
def test_a_long_signal_streams_along_time(tmp_path, ending):
    net, random = Net(), np.random.default_rng(0)

    def conv(x, inputs, taps, **attributes):
        weights = random.normal(size=(16, inputs, taps)) / (inputs * taps) ** 0.5
        return net.Relu(net.Conv(x, weights, **attributes))

    y = conv(net.input(1, 2, 2052), 2, 5)
    chomped = net.Slice(conv(y, 16, 3, dilations=[4], pads=[8, 8]), [0], [2048], [2])
    y = net.MaxPool(net.Add(y, chomped), kernel_shape=[2], strides=[2])
    y = conv(y, 16, 3, strides=[2], pads=[1, 1])
    path = net.save(tmp_path, net.GlobalAveragePool(y) if ending == "mean" else y)
    x = random.normal(size=(8, 2, 2052)) * random.uniform(0.3, 1, (8, 2, 1))
    whole, small = (dlq.quantize(path, calibrate=x, ram_limit=n, min_snr=20) for n in ("1M", "24K"))
    assert whole.profile().ram_bytes > 128 * 1024
    assert small.profile().cycles < 1.2 * whole.profile().cycles
    assert small.verify(x[:2], on="host").failures == []
