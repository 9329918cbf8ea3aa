"""The meter is deterministic, so speed and memory targets can be tests."""

import json

import pytest

from dlq.core import interpreter
from dlq.data.datasets import bind
from dlq.data.sources import open_source
from tests.support import speed
from tests.support.public_models import splits

pytestmark = pytest.mark.usefixtures("shared", "emulator")


def assert_no_worse_than_the_baseline(name, variant=""):
    """If a figure grows on purpose, run `python -m tools.benchmark_speed --update`."""
    baseline = json.loads(speed.BASELINE.read_text())[f"{name} {variant}".strip()]
    for key, figure in speed.tracked_figures(name, variant).items():
        assert figure <= 1.02 * baseline[key], key


@pytest.mark.parametrize("name", speed.MODELS)
def test_models(name):
    profile, (esp_face, esp_nn) = speed.metered(name), speed.peers(name)
    assert profile.cycles <= min(speed.MODELS[name], esp_face)
    assert profile.flash_misses <= 1.2 * profile.constant_bytes / 32
    assert profile.iram_bytes <= 16 * 1024
    assert profile.stack_bytes <= 2048
    assert speed.model(name).profile().cycles == pytest.approx(profile.cycles, rel=0.1)
    if name in ("vww", "resnet8", "yunet_s"):
        assert profile.cycles / profile.two_core_cycles >= 1.7
    assert speed.self_test_cycles(name, portable=True) < esp_nn
    assert_no_worse_than_the_baseline(name)


@pytest.mark.parametrize("name", speed.LAYERS)
def test_layers(name):
    layer = speed.metered(name).layers[1]
    assert layer.cycles / layer.macs <= speed.LAYERS[name]
    assert_no_worse_than_the_baseline(name)


@pytest.mark.parametrize("name", speed.RAM_LIMITS)
def test_streaming(name):
    streamed, whole = speed.model(name, "streamed"), speed.model(name)
    profile = speed.metered(name, "streamed")
    assert profile.ram_bytes <= speed.RAM_LIMITS[name] < whole.profile().ram_bytes
    assert profile.cycles <= 1.1 * speed.self_test_cycles(name)
    assert profile.stack_bytes <= 2048
    assert_no_worse_than_the_baseline(name, "streamed")

    inputs = bind(open_source(splits(name)[1]), whole.bundle.graph.inputs, whole.bundle.image).read(
        [0]
    )
    expected = [values.tobytes() for values in interpreter.run(whole.bundle.graph, inputs)]
    for engine in (whole.host(), streamed.host(two_cores=True), streamed.emulator(in_blocks=True)):
        assert [values.tobytes() for values in engine.run(inputs)] == expected
