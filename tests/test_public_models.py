"""Real models from many exporters: accuracy, bit-exactness, and the planner's quality."""

import dataclasses
import wave

import numpy as np
import pytest

import dlq
from dlq.data.datasets import bind
from dlq.data.sources import open_source
from dlq.measure.oracle import Oracle
from dlq.measure.verifying import first_difference
from dlq.quantizer.synthetic import synthetic_samples
from dlq.schedule.planner import Planner
from tests.support import public, run_on_host
from tests.support.programs import GUARDED_RUN
from tests.support.public_models import DATA, MODELS, PUBLIC, splits

pytestmark = pytest.mark.usefixtures("shared")

LEAST_SNR = {"mnist": 50, "kws": 50, "resnet8": 50, "vww": 50, "yunet_s": 48}
WITH_FLOAT_LAYERS = {"silero_vad"}
TOO_SLOW_TO_EMULATE = {"mobilefacenet", "ultraface"}


@pytest.mark.parametrize("name", PUBLIC)
def test_it_quantizes_and_the_engines_agree(emulator, name):
    model, data = public(name), splits(name)[1]
    result = model.verify(data, None if name in LEAST_SNR else 32, on="python")
    assert result.failures == []
    assert min(result.snr_db.values()) >= LEAST_SNR.get(name, 40)
    assert result.bit_exact == (name not in WITH_FLOAT_LAYERS)
    if name in LEAST_SNR:
        assert not any(layer.saturated for layer in result.layers)

    plan = Planner(model.graph, model.bundle.program.chip).unstreamed
    assert plan.arena_bytes - model.bundle.program.chip.read_ahead <= 1.05 * plan.peak_bytes

    source = open_source(data) if PUBLIC[name].data else None
    graph = model.bundle.graph
    samples = (
        bind(source, graph.inputs, model.bundle.ends.image)
        if source
        else synthetic_samples(graph, model.bundle.input_ranges, 4)
    )
    inputs = samples.read(range(4))
    assert first_difference(graph, inputs, model.host().trace(inputs)) is None
    if name not in TOO_SLOW_TO_EMULATE:
        engine, inputs = model.emulator(), samples.read([0])
        assert first_difference(graph, inputs, engine.trace(inputs)) is None
        assert engine.self_test()
        metered = engine.self_test_run.reading.cycles
        assert model.profile().cycles == pytest.approx(metered, rel=0.1)


@pytest.mark.parametrize(("name", "divisor"), [("mnist", 255), ("vww", 255), ("resnet8", 1)])
def test_the_bare_command_finds_the_range(name, divisor):
    model = dlq.quantize(MODELS / PUBLIC[name].file)
    assert 1 <= model.bundle.input_ranges[0][1] / (255 / divisor) <= 4
    pixels = bind(open_source(splits(name)[1]), model.graph.inputs, public(name).image).spread(64)
    result = model.verify(pixels.read(pixels.indices)[0], on="python")
    assert (result.failures, model.image) == ([], None)
    assert min(result.snr_db.values()) >= 40
    assert not model.bundle.graph.float_nodes


def test_the_standard_test_data_set():
    folder = MODELS / "mnist-12"
    data = folder / "test_data_set_0"
    result = dlq.quantize(folder / "model.onnx", calibrate=data).verify(data, on="host")
    assert result.passed
    assert min(result.expected_snr_db.values()) > 58
    assert public("mnist").verify(data, on="host").inputs_out_of_range > 0  # it is no digit


@pytest.mark.parametrize(
    "name", ["mnist", "kws", "resnet8", "autoencoder", "vww", "shufflenet", "silero_vad"]
)
def test_generated_code_runs_clean_under_sanitizers(name, tmp_path):
    model = dlq.Model(dataclasses.replace(public(name).bundle, name="net"))
    assert run_on_host(GUARDED_RUN, model.folder, tmp_path) == "clean\n"


def test_the_demo_model_reads_the_mnist_test_set(digits):
    result = digits.evaluate(DATA / "mnist.npz", on="host")
    assert result.samples == 10_000
    assert result.top1 >= 0.97
    assert result.agreement > 0.999


def test_eval_gives_the_known_float_accuracy():
    assert public("kws").evaluate(DATA / "kws.npz").float_top1 == pytest.approx(0.913, abs=1e-3)


def test_silero_hears_speech_with_the_state_fed_back():
    with wave.open(str(DATA / "speech.wav")) as file:
        left = np.frombuffer(file.readframes(file.getnframes()), "<i2")[:: file.getnchannels()]
    audio = np.pad(left / np.float32(32768), (64, 0))
    model = public("silero_vad")

    def scores(engine):
        state = [np.zeros((1, 1, 128), np.float32)] * 2
        for start in range(0, len(audio) - 576, 512):
            score, *state = engine.run([audio[None, start : start + 576], *state])
            yield score.item()

    floats = list(scores(Oracle(model.bundle.onnx, model.bundle.graph)))
    assert min(floats) < 0.3 and max(floats) > 0.99
    assert list(scores(model.host())) == pytest.approx(floats, abs=0.02)
