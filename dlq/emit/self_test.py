"""What NAME_self_test must give. dlq_self_test.c makes the same input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core import interpreter
from dlq.core.fixed import Array, Limits
from dlq.core.graph import Graph
from dlq.core.image import ImageInput

_SEED = 1
_MOST_SAMPLES = 64
_FLOAT_TOLERANCE = 2**-6  # of the largest output: float kernels round differently on each core


@dataclass(frozen=True)
class SelfTest:
    input_ranges: list[Limits]
    input_bytes: int
    checksum: int
    samples: Array | None  # where some layer is float
    sample_step: int
    tolerance: float


def _next_random(state: int) -> int:
    return (state * 1664525 + 1013904223) & 0xFFFFFFFF


def _exact_range(limits: Limits) -> Limits:
    """256 steps of a power of two within `limits`, so that C and Python compute the same floats."""
    low, high = limits
    if high <= low:
        return low, low
    step = 2.0 ** math.floor(math.log2(max((high - low) / 257, max(-low, high) * 2**-22)))
    first = round(((low + high) / 2) / step) - 128
    return first * step, (first + 256) * step


def expected_self_test(
    graph: Graph, image: ImageInput | None, ranges: Sequence[Limits]
) -> SelfTest:
    exact = [
        _exact_range((float(np.float32(low)), float(np.float32(high)))) for low, high in ranges
    ]
    state, inputs, total_words = _SEED, [], 0
    for number, (port, (low, high)) in enumerate(zip(graph.inputs, exact, strict=True)):
        is_image = image is not None and image.port == number
        count = -(-port.size // 4) if is_image else port.size
        words = np.array([state := _next_random(state) for _ in range(count)], "<u4")
        total_words += count
        if image and is_image:
            pixels = words.view(np.uint8)[: port.size].reshape(image.height, image.width, -1)
            inputs.append(image.convert(pixels)[None])
        else:
            inputs.append((low + (high - low) / 256 * (words >> 24)).astype(np.float32)[None])

    outputs = np.concatenate([output.ravel() for output in interpreter.run(graph, inputs)])
    if not graph.float_nodes:
        checksum = 0
        for bits in outputs.astype(np.float32).view(np.uint32).tolist():
            checksum = _next_random((checksum << 7 | checksum >> 25) & 0xFFFFFFFF ^ bits)
        return SelfTest(exact, 4 * total_words, checksum, None, 0, 0.0)
    step = -(-len(outputs) // _MOST_SAMPLES)
    # A random input can leave a Log or a Sqrt without an answer. The C skips those outputs.
    outputs[~np.isfinite(outputs)] = np.nan
    tolerance = _FLOAT_TOLERANCE * float(np.nanmax(np.abs(outputs), initial=0))
    return SelfTest(exact, 4 * total_words, 0, outputs[::step], step, tolerance)
