"""An answer is right, or its status says that it is not."""

import wave

import numpy as np
import pytest

import dlq
from dlq.core.status import Status
from dlq.engines.engine import Attempt, PythonEngine
from dlq.engines.host import HostEngine
from dlq.measure.oracle import Oracle
from tests.support import Net, cli, public, run_on_emulator, run_on_host
from tests.support.public_models import DATA, MODELS, splits
from tests.support.reported import reported
from tests.support.shifts import odd_frames, outcome, shifted_signals, spectra

RANDOM = np.random.default_rng(0)
FAR = 30_000  # the input still fits, and the layer `sum` passes its bound


@pytest.mark.parametrize("name", ["autoencoder", "kws", "sensor"])
def test_shifted_signals(shared, tmp_path, name):
    if name == "autoencoder":
        model, x = (
            dlq.quantize(MODELS / "autoencoder.onnx", calibrate=spectra(64, seed=0)),
            spectra(16, seed=1),
        )
    elif name == "kws":
        model, x = public("kws"), splits("kws")[1][:16]
    else:
        path, x = reported("raw_sensor_readings", tmp_path)
        model, x = dlq.quantize(path, calibrate=x[:128]), x[128:]
    assert not model.graph.float_nodes
    assert outcome(model, x)[0] == 0
    flagged, lowest_db = outcome(model, shifted_signals(x))
    assert flagged <= 0.01
    assert lowest_db >= 30


@pytest.mark.parametrize("name", ["resnet8", "vww"])
def test_every_frame_is_a_legal_input(shared, name):
    flagged, lowest_db = outcome(public(name), odd_frames(public(name), splits(name)[1], 16))
    assert flagged <= 0.01
    assert lowest_db >= 30


def test_the_range_before_a_sigmoid_is_only_what_matters(tmp_path):
    net, x = Net(), RANDOM.uniform(-1, 1, (64, 4))
    y = net.Sigmoid(net.MatMul(net.input(1, 4), RANDOM.normal(size=(4, 3)) * 30, name="logits"))
    model = dlq.quantize(net.save(tmp_path, y), calibrate=x)
    assert model.graph.tensors["logits"].exponent == -11
    assert model.verify(x, on="host").saturated_samples == 0


@pytest.fixture(scope="module")
def cancelling(tmp_path_factory):
    """Its two channels cancel in calibration, so the layer `sum` overflows when they do not."""
    net, half = Net(), RANDOM.uniform(-1, 1, (32, 1, 24, 24))
    x = np.concatenate([half, -half + 0.02 * RANDOM.normal(size=half.shape)], axis=1)
    y = net.Conv(net.input(1, 2, 24, 24), np.ones((8, 2, 3, 3)), name="sum")
    y = net.Conv(y, RANDOM.normal(size=(4, 8, 1, 1)))
    path = net.save(tmp_path_factory.mktemp("cancelling"), y)
    return dlq.quantize(path, calibrate=x), x.astype(np.float32)


NAMING_PROGRAM = """
#include <stdio.h>
#include "net.h"
static void start(dlq_helper *self, void (*work)(void *), void *share) { (void)self, work(share); }
static void await(dlq_helper *self) { (void)self; }
int main(void)
{
    static uint32_t arena[NET_ARENA_BYTES / 4 + 1];
    static float x[NET_INPUT_X_SIZE], y[4 * 22 * 22];
    const int places[] = {0, NET_INPUT_X_SIZE - 1, -1};
    dlq_helper other = {start, await};
    dlq_context context = dlq_arena(arena, sizeof arena);
    for (int i = 0; i < 9; i++) {
        int place = places[i % 3];
        context.helper = i < 3 ? NULL : &other;
        context.most_passes = i < 6;
        for (int j = 0; j < NET_INPUT_X_SIZE; j++) x[j] = 0.0f;
        for (int j = 0; j < 3 && place >= 0; j++)
            for (int k = 0; k < 3; k++) x[place ? place - 24 * j - k : 24 * j + k] = 0.9f;
        int status = net_run(&context, x, y);
        const char *name = context.saturated_layer_name;
        printf("%d %d %s %d\\n", status, (int)context.saturated_layer, name ? name : "-",
               context.passes > 1);
    }
    return 0;
}
"""


def test_a_caller_can_limit_the_passes_on_one_core_and_two(cancelling, emulator, tmp_path):
    model = cancelling[0]
    assert any(step.split for step in model.bundle.program.plan.steps if step.layer == 1)
    expected = "7 1 sum 0\n7 1 sum 0\n0 -1 - 0\n" * 2 + "0 -1 - 1\n0 -1 - 1\n0 -1 - 0\n"
    assert run_on_host(NAMING_PROGRAM, model.folder, tmp_path) == expected
    assert run_on_emulator(NAMING_PROGRAM, model.folder, tmp_path)[0] == expected


def test_verify_counts_saturated_samples_and_goes_on(cancelling, tmp_path):
    model, x = cancelling
    data = np.concatenate([x, FAR * np.abs(x[:3])])
    result = model.verify(data, on="host")
    assert (result.saturated_samples, result.engines[0].samples) == (3, 35)
    assert len(result.failures) == 1
    assert "layer 'sum' saturates first" in result.failures[0]
    assert min(result.snr_db.values()) > 40
    statuses = model.host(two_cores=True).attempt([data]).statuses
    assert statuses.tolist() == [Status.OK] * 32 + [Status.ERROR_SATURATED] * 3

    np.save(tmp_path / "loud.npy", FAR * np.abs(x[:1]))
    ran = cli("run", model.folder, tmp_path / "loud.npy")
    assert (ran.exit_code, "'sum'" in ran.output) == (1, True)


def test_verify_notices_an_engine_that_hides_saturation(cancelling, monkeypatch):
    honest = HostEngine.attempt
    monkeypatch.setattr(HostEngine, "attempt", lambda *a: Attempt.flawless(honest(*a).outputs))
    failures = cancelling[0].verify(FAR * np.abs(cancelling[1][:2]), on="host").failures
    assert "the host engine returns DLQ_OK for DLQ_ERROR_SATURATED" in failures


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_float_first_layer_refuses_bad_input(tmp_path, value):
    net = Net()
    model = dlq.quantize(
        net.save(tmp_path, net.Div(net.input(1, 4), net.input(1, 4))), input_range=(1, 2)
    )
    assert model.graph.nodes[0] in model.graph.float_nodes
    inputs = np.ones((2, 2, 4), np.float32)
    inputs[0][1, 2] = value
    for engine in (PythonEngine(model.bundle), model.host()):
        assert engine.attempt(inputs).statuses.tolist() == [Status.OK, Status.ERROR_INPUT_RANGE]


def leaky_sum(folder, state_name):
    net, weights = Net(), np.random.default_rng(1).normal(size=(4, 4))
    news = net.Tanh(net.MatMul(net.input(1, 4), weights))
    kept = net.Mul(net.input(1, 4, name=state_name), np.float32(0.95))
    return net.save(folder, net.Add(kept, news, name="out")), weights


@pytest.mark.parametrize("name", ["state", "b"])
@pytest.mark.parametrize("given", ["nothing", "x", "zeros", "small states"])
def test_a_stream_runs_for_ever_on_its_own_state(tmp_path, name, given):
    path, weights = leaky_sum(tmp_path, name)
    x = RANDOM.normal(size=(64, 4)).astype(np.float32)
    data = {"x": {"x": x}, "zeros": {"x": x, name: 0 * x}, "small states": {"x": x, name: x[::-1]}}
    engine = dlq.quantize(path, calibrate=data.get(given)).host()
    state, exact = np.zeros((1, 4), np.float32), np.zeros((1, 4))
    for step in [*x, *[x[np.abs(x @ weights).max(1).argmax()]] * 300]:
        (state,) = engine.run([step[None], state])
        exact = 0.95 * exact + np.tanh(step @ weights)
    assert np.abs(exact).max() > 15
    assert state == pytest.approx(exact, abs=0.3)


def test_a_wild_state_is_followed_as_far_as_the_bound(tmp_path):
    model = dlq.quantize(leaky_sum(tmp_path, "state")[0])
    x = np.zeros((1, 4), np.float32)
    for engine in (PythonEngine(model.bundle), model.host()):
        for state in (np.nan, 1e12):
            assert engine.attempt([x, x + state]).statuses[0] == Status.ERROR_INPUT_RANGE
        assert engine.run([x, x + 1e5])[0] == pytest.approx(x + 0.95e5, rel=1e-3)


def test_a_state_that_was_cut_off_keeps_its_status_until_a_reset(shared, tmp_path):
    path, calibration, x = reported("burst_into_a_state", tmp_path)
    model = dlq.quantize(path, calibrate=calibration, state="s=next")
    for engine in (PythonEngine(model.bundle, most_passes=1), model.host(most_passes=1)):
        statuses = engine.attempt([x]).statuses
        assert not statuses[:200].any()
        assert (statuses[240:] == Status.ERROR_SATURATED).all()
        engine.reset()
        assert not engine.attempt([x[:50]]).statuses.any()


def test_two_plain_inputs_are_not_taken_for_a_state(tmp_path):
    net = Net()
    model = dlq.quantize(net.save(tmp_path, net.Add(net.input(1, 4), net.input(1, 4))))
    assert not any(port.is_state or port.fed_by for port in model.graph.inputs)


def test_convolution_caches_start_at_zero_and_are_fed_back(shared):
    with wave.open(str(DATA / "speech.wav")) as file:
        left = np.frombuffer(file.readframes(file.getnframes()), "<i2")[:: file.getnchannels()]
    frames = np.lib.stride_tricks.sliding_window_view(left / 32768, 512)[::256]
    bins = np.fft.rfft(frames * np.sqrt(np.hanning(513)[:-1]))
    mix = np.stack([bins.real, bins.imag], -1)[:, :, None].astype(np.float32)[:64]
    model = dlq.quantize(MODELS / "gtcrn_simple.onnx", calibrate={"mix": mix[:48]})
    assert [port.fed_by for port in model.graph.inputs[1:]] == [
        port.name for port in model.graph.outputs[1:]
    ]

    def enhanced(engine):
        caches = [np.zeros((1, *port.sample_shape), np.float32) for port in model.graph.inputs[1:]]
        for frame in mix:
            clean, *caches = engine.run([frame[None], *caches])
            yield clean

    expected = np.array(list(enhanced(Oracle(model.onnx, model.graph))))
    errors = np.array(list(enhanced(model.host()))) - expected
    assert np.square(errors).sum() < 1e-3 * np.square(expected).sum()
