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
from dlq.quantizer.calibration import Ranges, Seen
from dlq.quantizer.levelling import level

# Factors come in steps of 2^(1/8), so that the last bit of a calibration cannot change a weight.
_STEPS = 8
_TRUSTED_BOOST = 4.0
_ONE = np.ones(1)


def _passed_on(graph: Graph, node: Node) -> tuple[str, ...]:
    """The inputs whose factor the node's output shares."""
    gates = [n in graph.producers and graph.producers[n].op.bound <= 1 for n in node.inputs]
    return tuple(node.inputs[position] for position in node.op.shares_factor(gates))


def _groups(graph: Graph) -> list[list[str]]:
    """The sets of tensors that share a factor, and are free to choose it."""
    leaders = {name: name for name in graph.tensors}

    def leader(name: str) -> str:
        while leaders[name] != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    pinned = graph.tensors.keys() - graph.producers.keys()
    for node in graph.nodes:
        shared = _passed_on(graph, node)
        for name in shared:
            leaders[leader(name)] = leader(node.output)
        if shared:
            pinned |= set(node.inputs) - set(shared)
        elif not node.op.takes_factors:
            pinned |= {*node.inputs, node.output}
    groups = defaultdict(list)
    for name in graph.tensors:
        groups[leader(name)].append(name)
    return [group for group in groups.values() if pinned.isdisjoint(group)]


def _channel_factors(graph: Graph, group: list[str], ranges: Ranges, most: float) -> Array:
    """A tensor with fewer channels than others takes the first factors."""
    channels = {name: graph.tensors[name].shape[2] for name in group}
    if most < 2 or not all(
        graph.producers[name].op.writes_channels(count)
        and all(node.op.reads_channels(count) for node in graph.readers[name])
        for name, count in channels.items()
    ):
        return _ONE
    room = np.full((len(group), max(channels.values())), np.inf)
    for row, name in zip(room, group, strict=True):
        row[: channels[name]] = ranges.limits[name] / np.maximum(ranges.channel_limits[name], 1e-30)
    # The quieter a channel was, the less its peak says, so a large lift goes only part of the way.
    full = np.min(room, axis=0)
    boost = np.clip(np.minimum(full, _TRUSTED_BOOST * (full / _TRUSTED_BOOST) ** 0.7), 1, most)
    return 2.0 ** np.floor(np.log2(boost)) if boost.max() >= 2 else _ONE


def _common_factor(limits: list[float]) -> float:
    """The factor that wastes the least of the ranges that powers of two give."""
    factors = 2.0 ** (np.arange(_STEPS) / _STEPS)
    needed = np.log2(np.outer(factors, np.maximum(limits, 1e-30)) / INT16_MAX)
    return float(factors[(4.0 ** (np.ceil(needed) - needed)).sum(1).argmin()])


def rescale(
    graph: Graph,
    seen: Mapping[str, Seen],
    ranges: Ranges,
    boosts: Mapping[str, float],
) -> tuple[Graph, dict[str, float]]:
    """The scaled graph and its limits. `boosts` is how far each tensor may lift a quiet channel."""
    factors: dict[str, Array] = defaultdict(lambda: _ONE)
    limits, new_limits = ranges.limits, dict(ranges.limits)
    for group in _groups(graph):
        common = _common_factor([limits[name] for name in group])
        own = _channel_factors(graph, group, ranges, max(boosts[name] for name in group))
        for name in group:
            factors[name] = common * own[: graph.tensors[name].shape[2]]
            new_limits[name] = common * limits[name]

    def scaled(node: Node) -> Node:
        source = node.inputs[0]
        mean = seen[source].mean if source in graph.producers else np.zeros(0)
        op = node.op.scaled(factors[source], factors[node.output], mean)
        return replace(node, op=op.with_last_input_scaled(factors[node.inputs[-1]]))

    return replace(graph, nodes=tuple(map(scaled, graph.nodes))), level(graph, new_limits)
