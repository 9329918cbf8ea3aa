"""Scales tensors so that they use the whole of int16, at no cost at run time.

A layer with weights can multiply its output by any factor, which the next ones divide out again.
Pools, copies and sums pass a factor on, so the tensors that they join share one. Anything else
pins its tensors: inputs, outputs and curves.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dlq.core.fixed import INT16_MAX, Array, Limits
from dlq.core.graph import Graph, Node, Op
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.concat import Concat
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather
from dlq.ops.pool import Pool
from dlq.ops.reduce import Reduce
from dlq.ops.resize import Interpolate
from dlq.quantizer.calibration import Seen

# Factors come in steps of 2^(1/8), so that the last bit of a calibration cannot change a weight.
_STEPS = 8
_CHANNEL_HEADROOM = 1.5  # beyond the tensor's own: one channel's peak is less certain
_TRUSTED_BOOST = 4.0
_ONE = np.ones(1)


def _passed_on(graph: Graph, node: Node) -> tuple[str, ...]:
    """The inputs whose factor the node's output shares."""
    op = node.op
    if isinstance(op, Binary) and op.operation == "mul":
        gates = [n in graph.producers and graph.producers[n].op.bound <= 1 for n in node.inputs]
        return (node.inputs[gates.index(False)],) if sum(gates) == 1 else ()
    passes = (
        isinstance(op, Pool | Interpolate | Concat)
        or (isinstance(op, Binary) and op.operation in ("add", "sub"))
        or (isinstance(op, Gather) and op.fill == 0)
        or (isinstance(op, Reduce) and not op.is_index)
    )
    return node.inputs if passes else ()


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
        elif not isinstance(node.op, Conv | Affine):
            pinned |= {*node.inputs, node.output}
    groups = defaultdict(list)
    for name in graph.tensors:
        groups[leader(name)].append(name)
    return [group for group in groups.values() if pinned.isdisjoint(group)]


def _keeps_channels(op: Op, channels: int, is_reader: bool) -> bool:
    """Whether `op` sees a tensor's last axis as its channels, and can scale each on its own."""
    limits: Limits = getattr(op, "limits", (0, 0))
    if not is_reader and any(0 < abs(limit) < np.inf for limit in limits):
        return False
    if isinstance(op, Conv | Pool):
        return op.window.channels == channels or not is_reader
    if isinstance(op, Binary):
        return all(shape[2] == channels for shape in op.shapes)
    if isinstance(op, Affine):
        return len(op.scale) in (1, channels)
    return isinstance(op, Reduce) and op.channels == channels


def _channel_factors(
    graph: Graph, group: list[str], seen: Mapping[str, Seen], most: float
) -> Array:
    channels = graph.tensors[group[0]].shape[2]
    if most < 2 or not all(
        graph.tensors[name].shape[2] == channels
        and _keeps_channels(graph.producers[name].op, channels, is_reader=False)
        and all(_keeps_channels(node.op, channels, is_reader=True) for node in graph.readers[name])
        for name in group
    ):
        return _ONE
    room = [
        seen[n].peaks.max() / np.maximum(_CHANNEL_HEADROOM * seen[n].reach, 1e-30) for n in group
    ]
    # The quieter a channel was, the less its peak says, so a large lift goes only part of the way.
    full = np.min(room, axis=0)
    boost = np.clip(np.minimum(full, _TRUSTED_BOOST * (full / _TRUSTED_BOOST) ** 0.7), 1, most)
    return 2.0 ** np.floor(np.log2(boost)) if boost.max() >= 2 else _ONE


def _common_factor(limits: list[float]) -> float:
    """The factor that wastes the least of the ranges that powers of two give."""
    factors = 2.0 ** (np.arange(_STEPS) / _STEPS)
    needed = np.log2(np.outer(factors, np.maximum(limits, 1e-30)) / INT16_MAX)
    return float(factors[(4.0 ** (np.ceil(needed) - needed)).sum(1).argmin()])


def _scaled(op: Op, before: Array, after: Array, mean: Array) -> Op:
    """`op` for an input that is `before` times larger, and an output `after` times."""
    if not isinstance(op, Conv | Affine | Binary):
        return op
    limits = (op.limits[0] * float(after[0]), op.limits[1] * float(after[0]))
    if isinstance(op, Binary):
        return replace(op, limits=limits)
    if isinstance(op, Affine):
        gain = after / before
        return Affine.of(op.scale * gain, op.bias * after, op.negative_scale * gain, limits)
    gain = (after[:, None, None, None] / op.spread_over_weights(before)).astype(op.weights.dtype)
    mean_input = mean * before if len(mean) == op.window.channels else None
    return replace(
        op, weights=op.weights * gain, bias=op.bias * after, limits=limits, mean_input=mean_input
    )


def rescale(
    graph: Graph,
    seen: Mapping[str, Seen],
    limits: Mapping[str, float],
    boosts: Mapping[str, float],
) -> tuple[Graph, dict[str, float]]:
    """The scaled graph and its limits. `boosts` is how far each tensor may lift a quiet channel."""
    factors: dict[str, Array] = defaultdict(lambda: _ONE)
    new_limits = dict(limits)
    for group in _groups(graph):
        common = _common_factor([limits[name] for name in group])
        own = _channel_factors(graph, group, seen, max(boosts[name] for name in group))
        for name in group:
            factors[name], new_limits[name] = common * own, common * limits[name]

    def scaled(node: Node) -> Node:
        source = node.inputs[0]
        mean = seen[source].mean if source in seen else np.zeros(0)
        return replace(node, op=_scaled(node.op, factors[source], factors[node.output], mean))

    return replace(graph, nodes=tuple(map(scaled, graph.nodes))), new_limits
