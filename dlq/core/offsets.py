"""How exponents follow the input, as in dlq_passes.c.

In one inference each layer's output has an offset on its exponent. They all start at 0, unless an
input or a state is too large for its format, or an input is very small. A layer that saturates
gets a larger offset, as do those that grow with it, and the model runs again. If that left a
tensor too few bits, one more pass takes the offsets that its values showed to be enough.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dlq.core.fixed import MAX_EXPONENT, MIN_EXPONENT, Array, Watch
from dlq.core.graph import Graph, Node
from dlq.core.saturation import sensed_ranges
from dlq.core.shifts import (
    ANY_OFFSET,
    INT32_MAX,
    MOST_OFFSET,
    NO_OFFSET,
    ONLY_COARSER,
    Growth,
    Offsets,
    in_steps,
)

MOST_PASSES = 8  # DLQ_MOST_PASSES
_FIRST_GAIN, _LATER_GAIN = 2, 4
_FEWEST_BITS, _WANTED_BITS = 13, 14  # of the 15 that a magnitude has
_NEVER, _ALWAYS = -128, 127


@dataclass(frozen=True)
class Leeway:
    """As dlq_leeway."""

    growth: Growth
    least: int
    most: int
    low_until: int = _NEVER
    high_until: int = _NEVER
    limits: tuple[int, int] = (-INT32_MAX, INT32_MAX)

    def watch(self, offset: int) -> Watch:
        low, high = offset < self.low_until, offset < self.high_until
        return Watch(Watch.LOW * low | Watch.HIGH * high)


def _common(first: Offsets, second: Offsets) -> Offsets:
    return max(first[0], second[0]), min(first[1], second[1])


def _accepted_offsets(graph: Graph) -> dict[str, Offsets]:
    """What each tensor's readers can take. A copy or a ring hands its own readers' wishes back."""
    accepted = dict.fromkeys(graph.tensors, ANY_OFFSET)
    before = None
    while accepted != before:
        before = dict(accepted)
        for ring in graph.rings:
            both = _common(accepted[ring.past.tensor], accepted[ring.newest.tensor])
            accepted[ring.past.tensor] = accepted[ring.newest.tensor] = _common(both, ONLY_COARSER)
        for node in reversed(graph.nodes):
            site = graph.site(node)
            is_copy = node.op.growth is Growth.AS_COPY and site.output.exponent is not None
            for position, name in enumerate(node.inputs):
                if site.inputs[position].exponent is not None:
                    own = _common(accepted[name], node.op.input_offsets(site, position))
                    accepted[name] = _common(own, accepted[node.output]) if is_copy else own
        if not graph.rings:
            break
    return accepted


def _until(magnitude: float, exponent: int) -> int:
    """The least offset at which int16 holds it."""
    if not 0 < magnitude < math.inf:
        return _ALWAYS if magnitude > 0 else _NEVER
    return max(min(math.ceil(math.log2(magnitude)) - 15 - exponent, _ALWAYS), _NEVER)


@lru_cache(maxsize=2)
def leeways(graph: Graph) -> list[Leeway]:
    """For each layer."""
    accepted, sensed = _accepted_offsets(graph), sensed_ranges(graph)
    spans = {ring.past.tensor: accepted[ring.past.tensor] for ring in graph.rings}

    def leeway(node: Node) -> Leeway:
        op, tensor = node.op, graph.tensors[node.output]
        if op.growth is Growth.AS_COPY:
            leasts, mosts = zip(*(spans.get(name, NO_OFFSET) for name in node.inputs), strict=True)
            return Leeway(op.growth, max(leasts), max(mosts))
        if tensor.exponent is None:  # its offset only foretells those of later int16 tensors
            grows = op.growth is not Growth.NOT and op.bound == math.inf
            return Leeway(op.growth, *(ANY_OFFSET if grows else NO_OFFSET))
        exponent, (low, high) = tensor.exponent, op.full_reach
        untils = _NEVER, _NEVER
        if op.can_saturate:
            ends = -max(low, sensed[node.output][0]), min(high, sensed[node.output][1])
            untils = _until(ends[0], exponent), _until(ends[1], exponent)
        most = MOST_OFFSET if op.is_measured else max(*untils, 0)
        own = _common(
            (tensor.least_offset, most), (MIN_EXPONENT - exponent, MAX_EXPONENT - exponent)
        )
        own = NO_OFFSET if op.growth is Growth.NOT else _common(own, accepted[node.output])
        return Leeway(op.growth, *own, *untils, in_steps((low, high), exponent))

    found = []
    for node in graph.nodes:
        found.append(leeway(node))
        spans[node.output] = found[-1].least, found[-1].most
    return found


@lru_cache(maxsize=2)
def writers(graph: Graph) -> list[list[int]]:
    """For each layer and input: the layer that writes it, or -1."""
    numbers = {node.output: number for number, node in enumerate(graph.nodes)}
    return [[numbers.get(name, -1) for name in node.inputs] for node in graph.nodes]


def can_shift(graph: Graph, layer: int) -> bool:
    """Whether the layer computes in int16, and any of its tensors can get an offset."""
    near = [leeways(graph)[number] for number in (layer, *writers(graph)[layer]) if number >= 0]
    return graph.site(graph.nodes[layer]).is_fixed and any(each.least or each.most for each in near)


def inputs_of(graph: Graph, layer: int, by_layer: Array) -> Array:
    """From [sample][layer] to [sample][input of that layer]."""
    sources = np.array(writers(graph)[layer])
    return by_layer[:, sources] * (sources >= 0)


def raise_offsets(
    graph: Graph, offsets: Array, saturated: Array, passes: int, measured: Mapping[int, Array]
) -> Array:
    """The offsets for the next pass. Both arrays are [sample][layer].

    Before the first pass, `measured` has what the layers that read inputs and rings found.
    """
    moved, gains = offsets.copy(), np.zeros_like(offsets)
    step = _FIRST_GAIN if passes == 1 else _LATER_GAIN
    for layer, leeway in enumerate(leeways(graph)):
        is_copy, before = leeway.growth is Growth.AS_COPY, offsets[:, layer]
        own = inputs_of(graph, layer, moved if is_copy else gains)
        gain = own.max(1)
        if is_copy and passes:
            gain = np.maximum(gain - before, 0)
        elif leeway.growth is Growth.AS_PRODUCT:
            gain = own[:, 0] + own[:, -1]
        elif leeway.growth is Growth.AS_ROOT:
            gain = (gain + 1) >> 1
        elif leeway.growth is Growth.AS_MEAN and passes == 1:
            gain = np.zeros_like(gain)
        gain = np.where(saturated[:, layer], np.maximum(gain, step), gain)
        if layer in measured:
            gain = np.maximum(gain, measured[layer]) if is_copy else measured[layer]
        moved[:, layer] = np.clip(before + gain, leeway.least, leeway.most)
        gains[:, layer] = moved[:, layer] - before
    return moved


def has_own_range(graph: Graph, layer: int) -> bool:
    op = graph.nodes[layer].op
    return op.growth is not Growth.AS_COPY and not op.is_measured and can_shift(graph, layer)


def bits_taken(values: Array) -> Array:
    """For each sample."""
    flat = values.reshape(len(values), -1)
    return np.frexp(np.maximum(flat.max(1), ~flat.min(1)).astype(float))[1]


def is_coarse(offsets: Array, bits: Array) -> Array:
    """`bits` is 15 for a layer that has no range of its own."""
    return (offsets > 1) & (bits < _FEWEST_BITS)


def lower_offsets(graph: Graph, offsets: Array, bits: Array) -> Array:
    moved = np.maximum(offsets - np.maximum(_WANTED_BITS - bits, 0), np.minimum(offsets, 0))
    for layer, leeway in enumerate(leeways(graph)):
        if leeway.growth is Growth.AS_COPY and not graph.nodes[layer].op.is_measured:
            moved[:, layer] = np.minimum(moved[:, layer], inputs_of(graph, layer, moved).max(1))
        moved[:, layer] = np.maximum(moved[:, layer], leeway.least)
    return moved
