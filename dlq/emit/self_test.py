"""What NAME_self_test must give. dlq_self_test.c makes the same input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Array, Interval, ceil_div
from dlq.core.graph import Graph, Node, Port
from dlq.core.image import ImageInput
from dlq.core.inference import infer, run_pass
from dlq.core.interpreter import given_values
from dlq.core.offsets import writers
from dlq.core.program import Program
from dlq.ops.boundary import Read
from dlq.ops.conv import Conv

_SEED = 1
_MOST_SAMPLES, _WATCHED_IN_A_ROW = 64, 64
_SHORTEST_PATTERN, _MOST_HALVINGS = 64, 4
_FLOAT_TOLERANCE = 2**-6  # of the largest output: float kernels round differently on each core


@dataclass(frozen=True)
class SelfTest:
    input_ranges: list[Interval]
    input_bytes: int
    checksum: int
    samples: Array | None  # where some layer is float
    sample_step: int
    tolerance: float
    watched_layer: int  # or -1
    watched_checksum: int
    patterns: list[Array | None]  # for each input
    inputs: list[Array]
    pixel_mask: int


def _next_random(state: int) -> int:
    return (state * 1664525 + 1013904223) & 0xFFFFFFFF


def _checksum(words: Array) -> int:
    checksum = 0
    for bits in words.ravel().tolist():
        checksum = _next_random((checksum << 7 | checksum >> 25) & 0xFFFFFFFF ^ bits)
    return checksum


def _watched_node(program: Program) -> Node | None:
    """The last layer with weights that no float layer feeds, unless it is an output as it is.

    A Softmax after it often gives a plain 0 and 1 on a random input, whatever went wrong before.
    """
    graph = program.graph
    exact, watched = {port.tensor for port in graph.inputs}, None
    for layer, (node, call) in enumerate(zip(graph.nodes, program.calls, strict=True)):
        sources = (name for name in node.inputs if graph.tensors[name].data is None)
        if graph.site(node).is_fixed and exact.issuperset(sources):
            exact.add(node.output)
            parts = filter(program.is_among_others, writers(graph)[layer])
            has_sums = call.macs or any(program.calls[part].macs for part in parts)
            watched = node if has_sums and not program.is_among_others(layer) else watched
    if watched and not graph.float_nodes:
        is_output = any(node.output in graph.port_tensors for node in graph.readers[watched.output])
        return None if is_output else watched
    return watched


def _exact_range(limits: Interval) -> Interval:
    """256 steps of a power of two within `limits`, so that C and Python compute the same floats."""
    low, high = limits
    if high <= low:
        return low, low
    step = 2.0 ** math.floor(math.log2(max((high - low) / 257, max(-low, high) * 2**-22)))
    first = round(((low + high) / 2) / step) - 128
    return first * step, (first + 256) * step


def _halved(limits: Interval) -> Interval:
    rest = min(max(limits[0], 0.0), limits[1])
    return (limits[0] + rest) / 2, (limits[1] + rest) / 2


def _pattern(graph: Graph, port: Port) -> Array | None:
    """Values for an input whose features share no range. Repeated, they fill it."""
    read = graph.readers[port.tensor][0].op
    if not isinstance(read, Read) or not read.centring:
        return None
    state, ones = _SEED, np.ones((1, port.size))
    middles, widths = read.raw(0 * ones)[0], (read.raw(ones) - read.raw(0 * ones))[0]
    length = next(
        count
        for count in range(min(_SHORTEST_PATTERN, port.size), port.size + 1)
        if all(np.array_equal(v[count:], v[: port.size - count]) for v in (middles, widths))
    )
    unit = np.array([(state := _next_random(state)) >> 24 for _ in range(length)]) / 512 - 0.25
    return (middles[:length] + unit * widths[:length]).astype(np.float32)


def _near_means(graph: Graph, port: Port, limits: Interval) -> Array | None:
    """Values close to each feature's mean, which a first dense layer knows."""
    node = graph.readers[port.tensor][0]
    layers = [reader.op for reader in graph.readers[node.output] if isinstance(reader.op, Conv)]
    means = layers[0].mean_input if layers else None
    if not isinstance(node.op, Read) or node.op.image or means is None or len(means) != port.size:
        return None
    noise = np.random.default_rng(_SEED).uniform(-1, 1, port.size) * (limits[1] - limits[0])
    return node.op.raw((means + noise)[None])[0].astype(np.float32)


def expected_self_test(
    program: Program,
    image: ImageInput | None,
    ranges: Sequence[Interval],
    tries: int = _MOST_HALVINGS,
) -> SelfTest:
    """Noise over a whole range may need offsets, which leaves the usual kernels untested. Then it
    is halved, and at last moved to where calibration found the inputs."""
    graph = program.graph
    mask = (0xFF >> 2 * (_MOST_HALVINGS - tries)) * 0x01010101
    exact = [
        _exact_range((float(np.float32(low)), float(np.float32(high)))) for low, high in ranges
    ]
    state, inputs, total_words = _SEED, [], 0
    patterns = [_pattern(graph, port) for port in graph.inputs]
    for number, port in enumerate(graph.inputs if not tries else ()):
        if patterns[number] is None:
            patterns[number] = _near_means(graph, port, exact[number])
    for number, (port, (low, high)) in enumerate(zip(graph.inputs, exact, strict=True)):
        is_image = image is not None and image.port == number
        count = ceil_div(port.size, 4) if is_image else port.size
        total_words += count
        if (pattern := patterns[number]) is not None:
            inputs.append(np.resize(pattern, port.size)[None])
            continue
        words = np.array([state := _next_random(state) for _ in range(count)], "<u4")
        if image and is_image:
            words = (words & mask) + (~mask >> 1 & 0x7F7F7F7F)
            pixels = words.view(np.uint8)[: port.size].reshape(image.height, image.width, -1)
            inputs.append(image.convert(pixels)[None])
        else:
            inputs.append((low + (high - low) / 256 * (words >> 24)).astype(np.float32)[None])

    watched, watch = _watched_node(program), [-1, 0]
    inference = infer(graph, inputs)
    if tries and not inference.is_usual.all():
        return expected_self_test(program, image, list(map(_halved, ranges)), tries - 1)
    if watched:
        layers = run_pass(graph, given_values(graph, inputs), inference.offsets)
        layer, values, _ = next(each for each in layers if graph.nodes[each[0]] is watched)
        rows = values.reshape(program.calls[layer].rows, -1)[:, :_WATCHED_IN_A_ROW]
        watch = [layer, _checksum(rows.astype(np.uint16))]
    outputs = np.concatenate([y.ravel() for y in inference.outputs[: len(graph.outputs)]])
    if not graph.float_nodes:
        checksum = _checksum(outputs.astype(np.float32).view(np.uint32))
        return SelfTest(
            exact,
            4 * total_words,
            checksum,
            None,
            0,
            0.0,
            watch[0],
            watch[1],
            patterns,
            inputs,
            mask,
        )
    step = ceil_div(len(outputs), _MOST_SAMPLES)
    # A random input can leave a Log or a Sqrt without an answer. The C skips those outputs.
    outputs[~np.isfinite(outputs)] = np.nan
    tolerance = _FLOAT_TOLERANCE * float(np.nanmax(np.abs(outputs), initial=0))
    return SelfTest(
        exact,
        4 * total_words,
        0,
        outputs[::step],
        step,
        tolerance,
        watch[0],
        watch[1],
        patterns,
        inputs,
        mask,
    )
