"""The benchmark models and layers, metered on the emulator."""

import csv
import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import dlq
from dlq.measure.profiling import Profile
from tests.support.public_models import SHARED, quantize_public

BASELINE = Path(__file__).with_name("speed_baseline.json")

# The most cycles allowed, for whole models without streaming.
MODELS = {
    "vww": 12e6,
    "kws": 4.2e6,
    "resnet8": 16e6,
    "yunet_s": 34e6,
    "autoencoder": 0.33e6,
    "mnist": 2.5e6,
}
RAM_LIMITS = {"vww": 48 * 1024, "yunet_s": 104 * 1024}
# The most cycles for each MAC. A name is height x width x inputs, outputs, and s2 for stride 2.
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


def peers(work: str) -> tuple[int, int]:
    """The cycles of esp-face and of esp-nn."""
    rows = csv.DictReader((SHARED / "xtensa" / "peers.csv").read_text().splitlines())
    row = next(row for row in rows if row["work"] == _PEER_NAMES.get(work, work))
    return int(row["esp_face_cycles"]), int(row["esp_nn_cycles"])


def _single_layer(name: str) -> dlq.Model:
    """With bias, Relu and SAME padding, as the peers ran it."""
    kind, sizes = name.split("_", 1)
    numbers = [int(n) for n in re.findall(r"\d+", sizes.removesuffix("_s2"))]
    height, width, inputs, *rest = [1, 1, *numbers] if kind == "fc" else numbers
    outputs, taps, groups = (
        rest[0] if rest else inputs,
        3 if "3" in kind else 1,
        inputs if kind == "dw3" else 1,
    )
    random = np.random.default_rng(0)
    constants = {
        "w": random.normal(size=(outputs, inputs // groups, taps, taps)),
        "b": random.normal(size=outputs),
    }
    strides = [2 if name.endswith("_s2") else 1] * 2
    graph = helper.make_graph(
        [
            helper.make_node(
                "Conv",
                ["x", "w", "b"],
                ["sum"],
                group=groups,
                strides=strides,
                auto_pad="SAME_UPPER",
            ),
            helper.make_node("Relu", ["sum"], ["y"]),
        ],
        name,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, inputs, height, width])],
        [onnx.ValueInfoProto(name="y")],
        [
            numpy_helper.from_array(values.astype(np.float32), key)
            for key, values in constants.items()
        ],
    )
    with tempfile.TemporaryDirectory() as work:
        onnx.save(helper.make_model(graph), Path(work, "layer.onnx"))
        return dlq.quantize(Path(work, "layer.onnx"), input_range=(-1, 1), stream=False)


@cache
def model(name: str, variant: str = "") -> dlq.Model:
    if name in LAYERS:
        return _single_layer(name)
    if variant == "streamed":
        return quantize_public(name, ram_limit=RAM_LIMITS[name])
    return quantize_public(name, stream=False, fuse=variant != "unfused")


@cache
def metered(name: str, variant: str = "") -> Profile:
    return model(name, variant).profile("emulator")


def self_test_cycles(name: str, variant: str = "", portable: bool = False) -> int:
    run = model(name, variant).emulator(portable=portable).self_test_run
    assert run.passed, name
    return run.reading.cycles


def tracked_figures(name: str, variant: str = "") -> dict[str, int]:
    profile = metered(name, variant)
    if name in LAYERS:
        return {"cycles": profile.layers[1].cycles}
    keys = ("cycles", "two_core_cycles", "flash_misses", "ram_bytes", "iram_bytes")
    return {key: getattr(profile, key) for key in keys}


TRACKED = [(name, "") for name in (*MODELS, *LAYERS)] + [(name, "streamed") for name in RAM_LIMITS]
