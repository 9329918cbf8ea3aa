"""Scales tensors so that they use the whole of int16, at no cost at run time.

A layer with weights can multiply its output by any factor, which the next ones divide out again.
Pools, copies and sums pass a factor on, so the tensors that they join share one. Anything else
pins its tensors: inputs, outputs and curves.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dlq.core.fixed import INT16_MAX, Array
from dlq.core.graph import Graph, Node
from dlq.core.grouping import find_leaders
from dlq.core.influence import influences
from dlq.core.shifts import Growth
from dlq.quantizer.calibration import Ranges
from dlq.quantizer.levelling import level

# Factors come in steps of 2^(1/8), so that the last bit of a calibration cannot change a weight.
_STEPS = 8
_MOST_LIFT = 1024.0
_GIVEN_BACK = 0.6  # of the bits by which a lifted channel's noise would lie below the mean
_ONE = np.ones(1)
ByTensor = Mapping[str, Array]


def _passed_on(graph: Graph, node: Node) -> tuple[str, ...]:
    """The inputs whose factor the node's output shares."""
    gates = [n in graph.producers and graph.producers[n].op.bound <= 1 for n in node.inputs]
    return tuple(node.inputs[position] for position in node.op.shares_factor(gates))


def _groups(graph: Graph) -> list[list[str]]:
    """The sets of tensors that share a factor, and are free to choose it."""
    numbers, pairs = {name: i for i, name in enumerate(graph.tensors)}, []
    pinned = graph.tensors.keys() - graph.producers.keys()
    for node in graph.nodes:
        shared = _passed_on(graph, node)
        pairs += [(numbers[name], numbers[node.output]) for name in shared]
        if shared:
            pinned |= set(node.inputs) - set(shared)
        elif not node.op.takes_factors:
            pinned |= {*node.inputs, node.output}
    groups = defaultdict(list)
    for name, leader in zip(numbers, find_leaders(len(numbers), pairs), strict=True):
        groups[leader].append(name)
    return [group for group in groups.values() if pinned.isdisjoint(group)]


def _needs(graph: Graph, name: str, ranges: Ranges) -> Array:
    """Each channel's share of the tensor's range."""
    node, needs = graph.producers[name], ranges.channel_limits[name]
    if node.op.growth is Growth.AS_PRODUCT:  # a gate that stayed shut may open as far as others did
        ungated = ranges.channel_limits[_passed_on(graph, node)[0]] + 1e-30
        needs = np.maximum(needs, np.quantile(needs / ungated, 0.9) * ungated)
    return np.clip(needs / max(ranges.limits[name], 1e-30), 1 / _MOST_LIFT, 1)


def _channel_factors(
    graph: Graph, group: list[str], ranges: Ranges, trust: float, influence: ByTensor
) -> tuple[Array, Array]:
    """Also gives how much each tensor's range grows. One with fewer channels takes the first."""
    channels, same = {name: graph.tensors[name].shape[2] for name in group}, np.ones(len(group))
    if not trust or not all(
        graph.producers[name].op.writes_channels(count)
        and all(node.op.reads_channels(count) for node in graph.readers[name])
        for name, count in channels.items()
    ):
        return _ONE, same
    needs = np.full((len(group), max(channels.values())), 1 / _MOST_LIFT)
    noise = np.full(needs.shape[1], 1e-150)
    for row, name in zip(needs, group, strict=True):
        row[: channels[name]] = _needs(graph, name, ranges)
        noise[: channels[name]] += influence[name] * ranges.limits[name] ** 2
    if trust == 1:  # a needless lift risks another pass, and coarsens the weights around it
        noise *= np.square(needs.max(0))
        surplus = np.sqrt(np.maximum(noise.mean() / noise, 1))
        needs = np.minimum(needs * surplus**_GIVEN_BACK, 1)

    def growth(lifts: Array) -> Array:
        return np.maximum((needs * lifts).max(1), 1)

    def waste(lifts: Array) -> float:
        return np.square(growth(lifts)[:, None] / (needs * lifts))[needs > 1 / _MOST_LIFT].sum()

    # A gate can leave a channel loud in one tensor and quiet in the next. They may share the loss.
    safe = 1 / needs.max(0)
    shared = [np.sqrt(safe / row) for row in needs] * bool(safe.max() > 1 and trust == 1)
    lifts = min([safe, *shared, *(each**2 / safe for each in shared)], key=waste) ** trust
    lifts = 2.0 ** (np.floor(4 * np.log2(lifts) + 1e-9) / 4)
    return (lifts, growth(lifts)) if lifts.max() >= 2 else (_ONE, same)


def _common_factor(limits: Array) -> float:
    """The factor that wastes the least of the ranges that powers of two give."""
    factors = 2.0 ** (np.arange(_STEPS) / _STEPS)
    needed = np.log2(np.outer(factors, np.maximum(limits, 1e-30)) / INT16_MAX)
    return float(factors[(4.0 ** (np.ceil(needed) - needed)).sum(1).argmin()])


def rescale(
    graph: Graph, means: ByTensor, ranges: Ranges, tight: Ranges, trust: Mapping[str, float]
) -> tuple[Graph, dict[str, float]]:
    """The scaled graph and its limits. `trust` is the share of its unused bits that a quiet channel
    is lifted by. Only a tensor whose channels cannot be lifted gives up room, and takes `tight`."""
    factors: dict[str, Array] = defaultdict(lambda: _ONE)
    new_limits, influence = dict(tight.limits), influences(graph)
    for group in _groups(graph):
        most = max(trust[name] for name in group)
        own, growth = _channel_factors(graph, group, ranges, most, influence)
        limits = growth * [(tight if own is _ONE else ranges).limits[name] for name in group]
        common = _common_factor(limits)
        for name, limit in zip(group, limits.tolist(), strict=True):
            factors[name] = common * own[: graph.tensors[name].shape[2]]
            new_limits[name] = common * limit

    def scaled(node: Node) -> Node:
        source = node.inputs[0]
        mean = means.get(source, np.zeros(0))
        op = node.op.scaled(factors[source], factors[node.output], mean)
        return replace(node, op=op.with_last_input_scaled(factors[node.inputs[-1]]))

    return replace(graph, nodes=tuple(map(scaled, graph.nodes))), level(graph, new_limits)
