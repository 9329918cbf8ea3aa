"""The meter is deterministic, so speed and memory targets can be tests."""

import json

import numpy as np
import pytest

from dlq.core.image import Frame
from dlq.engines.engine import PythonEngine
from dlq.measure.verifying import first_difference
from dlq.quantizer.synthetic import synthetic_samples
from tests.support import operator_speed, speed
from tests.support.speed import ESP32, P4, RISC_V, S3

pytestmark = pytest.mark.usefixtures("emulator")


def cases(limits):
    return [(name, board) for board, names in limits.items() for name in names]


def assert_no_worse_than_the_baseline(*case):
    """If a figure grows on purpose, run `python -m tools.benchmark_speed --update`."""
    baseline = json.loads(speed.BASELINE.read_text())[speed.baseline_key(*case)]
    for key, figure in speed.tracked_figures(*case).items():
        assert figure <= 1.02 * baseline[key], key


def assert_is_lean(name, board):
    profile = speed.metered(name, board)
    assert profile.iram_bytes <= 16 * 1024
    assert profile.stack_bytes <= 2048
    assert speed.model(name, board).profile().cycles == pytest.approx(profile.cycles, rel=0.1)
    if name.endswith(("vww", "resnet8", "yunet_s")) and board != RISC_V:
        assert profile.flash_misses <= 1.2 * profile.constant_bytes / 32
        assert profile.cycles / profile.two_core_cycles >= (1.7 if board == ESP32 else 1.6)


def one_input(model):
    return synthetic_samples(model.graph, model.bundle.input_ranges, 1).read([0])


@pytest.mark.parametrize(("name", "board"), cases(speed.NETWORKS))
def test_networks(name, board):
    profile, model = speed.metered(name, board), speed.model(name, board)
    assert profile.cycles / profile.macs <= speed.NETWORKS[board][name]
    assert profile.unit == "modelled cycles"
    assert_is_lean(name, board)
    if board in (P4, RISC_V):
        inputs = one_input(model)
        assert first_difference(model.graph, inputs, model.emulator().trace(inputs)) is None
    else:
        assert_no_worse_than_the_baseline(name, board)


@pytest.mark.parametrize(("name", "board"), cases(speed.PUBLIC))
def test_public_models(shared, name, board):
    profile, peers = speed.metered(f"public {name}", board), speed.peers(name, board)
    assert profile.cycles <= speed.PUBLIC[board][name]
    assert profile.cycles < peers["esp_face" if board == ESP32 else "esp_dl_int16"]
    assert profile.flash_misses <= 1.2 * profile.constant_bytes / 32
    assert_is_lean(f"public {name}", board)
    if board == ESP32:
        assert speed.self_test_cycles(f"public {name}", portable=True) < peers["esp_nn"]
    if name == "vww" and board != P4:
        assert profile.flash_bytes <= 100 * 1024


@pytest.mark.parametrize("board", [ESP32, S3])
@pytest.mark.parametrize("name", speed.LAYERS)
def test_layers(name, board):
    assert speed.layer_cycles(name, board) <= speed.LAYERS[name] * speed.metered(name, board).macs
    assert_no_worse_than_the_baseline(name, board)


@pytest.mark.parametrize("board", [S3, P4])
def test_every_layer_beats_espressif_s_int16(shared, board):
    for name in speed.LAYERS:
        assert speed.layer_cycles(name, board) < speed.peers(name, board)["esp_dl_int16"], name


def test_vww_takes_a_camera_s_frame_within_1_8_million_cycles(shared):
    model, pixels = speed.model("public vww", S3), np.random.default_rng(0).bytes(320 * 240 * 2)
    timing = model.emulator().time_layers(
        [np.zeros((1, 96 * 96 * 3))], Frame(pixels, 320, 240, "rgb565")
    )
    assert sum(timing.cycles) <= 1.8e6


def test_tables_on_the_s3():
    names = ("HardSwish", "Sigmoid", "Tanh", "Swish", "Gelu", "Elu", "Softplus", "Softsign")
    tables = {n: operator_speed.ELEMENTWISE[n] for n in names}
    cycles = operator_speed.cycles_for_a_value(S3, operator_speed.LARGE, tables)
    assert cycles.pop("HardSwish") <= 3 and max(cycles.values()) <= 7


def test_a_tiny_network_has_little_overhead():
    assert speed.call_cycles("tiny") <= 2000


def test_no_elementwise_operator_takes_more_than_20_cycles_for_a_value():
    cycles = operator_speed.cycles_for_a_value(
        ESP32, operator_speed.LARGE, operator_speed.ELEMENTWISE
    )
    assert {name: each for name, each in cycles.items() if not 1 < each <= 20} == {}


@pytest.mark.parametrize("name", speed.RAM_LIMITS)
def test_streaming(name):
    limit = speed.RAM_LIMITS[name]
    streamed, whole = speed.model(name, ESP32, ram_limit=limit), speed.model(name, ESP32)
    profile = speed.metered(name, ESP32, ram_limit=limit)
    assert profile.ram_bytes <= limit < whole.profile().ram_bytes
    assert profile.cycles <= 1.1 * speed.self_test_cycles(name)
    assert profile.stack_bytes <= 2048
    assert_no_worse_than_the_baseline(name, ESP32, True)

    inputs = one_input(whole)
    expected = [values.tobytes() for values in PythonEngine(whole.bundle).run(inputs)]
    for engine in (whole.host(), streamed.host(two_cores=True), streamed.emulator(in_blocks=True)):
        assert [values.tobytes() for values in engine.run(inputs)] == expected


def test_fast_weights_trade_ram_for_flash_stalls():
    plain, fast = speed.metered("kws", S3), speed.metered("kws", S3, fast_weights="32K")
    moved = fast.ram_bytes - plain.ram_bytes
    assert 24 * 1024 < moved <= 33 * 1024
    assert plain.flash_misses - fast.flash_misses >= 0.9 * moved / 32
    assert fast.cycles == pytest.approx(plain.cycles, rel=0.01)


@pytest.mark.parametrize(("name", "most"), [("kws", 1.75e6), ("yunet_s", 13e6)])
def test_two_cores_of_the_esp32(shared, name, most):
    assert speed.metered(f"public {name}", ESP32).two_core_cycles <= most
