"""Meters layers of the matrix3d API on the emulator."""

import csv
import re

import numpy as np

from dlq.matrix3d import Quantized
from tests.support.matrix3d_driver import Call, run_on_emulator
from tests.support.public_models import SHARED

_SAME, _XTENSA, _EXPONENT = 1, 1, -8
_DEPTHWISE_SPEEDUP = 3


def layer_call(work: str, prelu: bool = False) -> Call:
    """Weights span all of int16, so no sum can be proven to fit 32 bits."""
    random = np.random.default_rng(0)

    def values(exponent: int, *shape: int) -> Quantized:
        return Quantized(random.integers(-32768, 32768, shape).astype(np.int16), exponent)

    kind, rest = work.removesuffix("_s2").split("_", 1)
    sizes, stride = list(map(int, re.findall(r"\d+", rest))), 1 + work.endswith("_s2")
    outputs = sizes[-1]
    bias, alpha = values(_EXPONENT, outputs), values(-15, outputs)
    bias.items >>= 4
    alpha.items = (alpha.items >> 2) + 8192  # 0 to 0.5
    if kind == "fc":
        matrices = [values(_EXPONENT, outputs), values(-12, sizes[0])]
        matrices += [values(-15, outputs, sizes[0], 1), bias]
        return Call("dl_matrix3dqq_fc_with_bias", [*matrices, _XTENSA, work])
    height, width, channels = sizes[:3]
    image = values(-12, height, width, channels)
    if kind == "pw":
        out, weights = (
            values(_EXPONENT, height, width, outputs),
            values(-15, outputs, 1, 1, channels),
        )
        name = "dl_matrix3dqq_conv_1x1_with_" + ("prelu" if prelu else "bias_relu")
        return Call(name, [out, image, weights, alpha if prelu else bias, _XTENSA, work])
    rest_of_call = [bias, *[alpha] * prelu, stride, stride, _SAME, _EXPONENT]
    if kind == "conv3":
        name = "dl_matrix3dqq_conv_3x3_with_bias_" + ("prelu" if prelu else "relu")
        return Call(name, [image, values(-15, outputs, 3, 3, channels), *rest_of_call, work])
    name = "dl_matrix3dqq_depthwise_conv_3x3_with_bias" + "_prelu" * prelu
    return Call(name, [image, values(-15, 3, 3, channels), *rest_of_call, *[1] * (not prelu), work])


def peer_cycles() -> dict[str, int]:
    with (SHARED / "xtensa" / "peers.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if re.match(r"(pw|conv3|dw3|fc)_", row["work"])]
    return {row["work"]: int(row["esp_face_cycles"]) for row in rows}


def measure(works: list[str], prelu: bool = False) -> list[int]:
    replies = run_on_emulator([layer_call(work, prelu) for work in works])
    assert not any(reply.error for reply in replies)
    return [reply.cycles for reply in replies]


def wanted_speedup(work: str) -> int:
    return _DEPTHWISE_SPEEDUP if work.startswith("dw") else 1
