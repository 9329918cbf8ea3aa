"""The benchmark models and layers, metered on the emulator.

A name that begins with "public " is a trained model from the shared folder. Any other is an
untrained network of tests/support/networks.py, which needs no download.
"""

import csv
import tempfile
from functools import cache
from pathlib import Path

import dlq
from dlq.data.pictures import list_pictures
from dlq.measure.profiling import Profile
from tests.support import networks, run_on_emulator
from tests.support.public_models import (
    DATA,
    MODELS,
    SHARED,
    TFLITE,
    quantize_public,
    quantize_tflite,
)
from tests.support.shifts import spectra

BASELINE = Path(__file__).with_name("speed_baseline.json")
ESP32, S3, P4, RISC_V = "esp32dev", "esp32s3", "esp32p4", "esp32c6"

# The most cycles for each MAC of a whole model, without streaming.
NETWORKS = {
    ESP32: {
        "vww": 1.43,
        "kws": 1.42,
        "resnet8": 1.19,
        "yunet_s": 1.67,
        "autoencoder": 1.25,
        "odd_mobilenet": 1.55,
        "mobilenet_v3": 2.2,
        "transformer": 3.0,
    },
    S3: {"vww": 0.26, "kws": 0.263, "resnet8": 0.184, "yunet_s": 0.3, "odd_mobilenet": 0.35},
    P4: {"vww": 0.2537, "odd_mobilenet": 0.33},
    RISC_V: {"kws": 4.5, "resnet8": 4.5},
}
# The most cycles, where a model's own weights decide what can be left out, or its shape is its own.
PUBLIC = {
    ESP32: {
        "vww": 6e6,
        "kws": 3.77e6,
        "resnet8": 11.7e6,
        "yunet_s": 28e6,
        "autoencoder": 0.33e6,
        "mnist": 1.09e6,
    },
    S3: {"vww": 1.5e6, "kws": 0.7e6, "resnet8": 2.3e6, "yunet_s": 5.2e6},
    P4: {"vww": 1.25e6, "kws": 0.7e6, "resnet8": 2.2e6, "yunet_s": 4.8e6},
}
RAM_LIMITS = {"vww": 48 * 1024, "yunet_s": 104 * 1024}
# The most cycles for each MAC on the ESP32.
LAYERS = {
    "pw_48x48x8_16": 2.6,
    "pw_24x24x16_32": 1.8,
    "pw_12x12x64_64": 1.25,
    "pw_6x6x128_128": 1.25,
    "conv3_96x96x3_8_s2": 1.9,
    "conv3_32x32x16_16": 1.25,
    "conv3_8x8x64_64": 1.25,
    "dw3_24x24x32": 3.0,
    "dw3_48x48x16_s2": 3.0,
    "dw3_6x6x128": 3.0,
    "fc_640_128": 1.1,
}
_PEER_NAMES = {"yunet_s": "yunet_s_160x128", "mnist": "mnist-12"}


def peers(work: str, board: str = ESP32) -> dict[str, int]:
    """The cycles of each peer, by the columns of its peers.csv."""
    table = SHARED / (board if board in (S3, P4) else "xtensa") / "peers.csv"
    rows = csv.DictReader(table.read_text().splitlines())
    row = next(row for row in rows if row["work"] == _PEER_NAMES.get(work, work))
    return {key.removesuffix("_cycles"): int(row[key]) for key in row if key.endswith("_cycles")}


@cache
def model(name: str, board: str = ESP32, **options) -> dlq.Model:
    options = {"board": board, "stream": "ram_limit" in options} | options
    public = name.removeprefix("public ")
    if public == "fastestdet":
        pictures = list_pictures(DATA / "coco")[:16]
        scaling = {"mean": 0, "std": 255, "color": "bgr"}
        return dlq.quantize(MODELS / "fastestdet.onnx", calibrate=pictures, **scaling, **options)
    if public == "autoencoder":
        options = {"calibrate": spectra(256, seed=0)} | options
    if public != name:
        return (quantize_tflite if public in TFLITE else quantize_public)(public, **options)
    scaling = (
        {"mean": 127.5, "std": 127.5} if name in networks.PICTURES else {"input_range": (-1, 1)}
    )
    with tempfile.TemporaryDirectory() as work:
        return dlq.quantize(networks.save_network(name, Path(work)), **scaling, **options)


@cache
def metered(name: str, board: str = ESP32, **options) -> Profile:
    return model(name, board, **options).profile("emulator")


def self_test_cycles(name: str, board: str = ESP32, portable: bool = False, **options) -> int:
    run = model(name, board, **options).emulator(portable=portable).self_test_run
    assert run.passed, name
    return run.reading.cycles


def layer_cycles(name: str, board: str = ESP32) -> int:
    """Without the conversions from and to float."""
    return sum(layer.cycles for layer in metered(name, board).layers if layer.macs)


def call_cycles(name: str, board: str = ESP32) -> int:
    """Of NAME_run alone, for a network with one input and one output."""
    source = """
    #include "meter.h"
    #include "net.h"
    static uint32_t arena[NET_ARENA_BYTES / 4 + 1];
    static float input[1024] = {0.5f, -0.25f}, output[1024];
    int main(void)
    {
        dlq_context context = dlq_arena(arena, sizeof arena);
        METER_START();
        dlq_status status = net_run(&context, input, output);
        METER_STOP();
        return status;
    }
    """
    built = model(name, board)
    with tempfile.TemporaryDirectory() as work:
        readings = run_on_emulator(
            source, built.folder, Path(work), built.bundle.program.chip.name
        )[1]
    return readings[0].cycles


def tracked_figures(name: str, board: str, is_streamed: bool = False) -> dict[str, int]:
    if name in LAYERS:
        return {"cycles": layer_cycles(name, board)}
    profile = metered(name, board, **({"ram_limit": RAM_LIMITS[name]} if is_streamed else {}))
    keys = ("cycles", "two_core_cycles", "flash_misses", "ram_bytes", "iram_bytes")
    return {key: getattr(profile, key) for key in keys}


def baseline_key(name: str, board: str, is_streamed: bool = False) -> str:
    return f"{name} on {board}{', streamed' * is_streamed}"


# RISC-V is left out: its compiler is the system's, whose version varies.
TRACKED = [(name, board) for board in (ESP32, S3) for name in (*NETWORKS[board], *LAYERS)]
TRACKED += [(name, ESP32, True) for name in RAM_LIMITS]
