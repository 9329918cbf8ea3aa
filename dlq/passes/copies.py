"""Follows elements back through copies, and drops the copies that only lead to other copies."""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate

import numpy as np

from dlq.core.call import Table, leaves
from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node
from dlq.core.index_map import PADDING, IndexMap
from dlq.ops.concat import MAX_INPUTS, Concat
from dlq.ops.gather import Gather

_SMALL_TABLES = 64


def is_plain_move(node: Node | None) -> bool:
    op = node and node.op
    return isinstance(op, Concat) or (isinstance(op, Gather) and op.map.flat().min() >= 0)


def channel_map(graph: Graph, node: Node) -> Array | None:
    """For a copy that takes the same channels of each computed pixel: those, or -1 for padding."""
    if not isinstance(node.op, Gather) or node.inputs[0] not in graph.producers:
        return None
    source, output = graph.tensors[node.inputs[0]].shape, graph.tensors[node.output].shape
    if source[:2] != output[:2]:
        return None
    index = node.op.map.flat().reshape(-1, output[2])
    take, starts = index[0], np.arange(len(index))[:, None] * source[2]
    is_alike = np.array_equal(index, np.where(take < 0, PADDING, starts + take))
    return take if is_alike and take.max() < source[2] else None


def _one_back(node: Node, index: Array) -> list[tuple[str, Array, Array]]:
    """For each input of a move: which of these positions it gives, and from where."""
    if isinstance(node.op, Gather):
        return [(node.inputs[0], np.ones(len(index), bool), node.op.map.flat()[index])]
    assert isinstance(node.op, Concat)
    (pixel, channel), parts = np.divmod(index, sum(node.op.widths)), []
    for source, width in zip(node.inputs, node.op.widths, strict=True):
        if (own := (channel >= 0) & (channel < width)).any():
            parts.append((source, own, pixel[own] * width + channel[own]))
        channel = channel - width
    return parts


def origins(graph: Graph, tensor: str, places: Array) -> dict[str, Array]:
    """By the tensor that they were copied from: positions in it, over their `places`.

    `places` labels the elements of `tensor`. A copy that also pads counts as an origin.
    """
    pending, found = [(tensor, np.arange(len(places)), places)], defaultdict(list)
    while pending:
        name, index, places = pending.pop(0)
        node = graph.producers.get(name)
        parts = _one_back(node, index) if node and isinstance(node.op, Gather | Concat) else []
        if parts and all(before.min() >= 0 for _, _, before in parts):
            pending += [(source, before, places[own]) for source, own, before in parts]
        else:
            found[name].append([index, places])
    return {name: np.concatenate(parts, axis=1) for name, parts in found.items()}


def _table_size(index_map: IndexMap) -> int:
    return sum(leaf.values.size for leaf in leaves(index_map.params()) if isinstance(leaf, Table))


def _shortened(graph: Graph, node: Node, op: Gather) -> Node:
    flat, shape = op.map.flat(), graph.tensors[node.output].shape
    source, index, best = node.inputs[0], flat[flat >= 0], node
    while (before := graph.producers.get(source)) and is_plain_move(before) and len(index):
        parts = _one_back(before, index)
        if len(parts) > 1 or parts[0][0] not in graph.producers:
            break
        source, _, index = parts[0]
        whole, tensor = np.full(len(flat), PADDING), graph.tensors[source]
        whole[flat >= 0] = index
        new = IndexMap.of(whole.reshape(shape), shape, tensor.row_size).merged()
        still_streams = new.row_size > 1 or op.map.row_size == 1 or tensor.shape[0] == 1
        if still_streams and _table_size(new) <= _table_size(op.map) + _SMALL_TABLES:
            best = replace(node, op=replace(op, map=new), inputs=(source,))
    return best


def _as_concat(graph: Graph, node: Node) -> Node | None:
    """For a copy out of a Concat that only puts whole tensors end to end again."""
    tensor, source = graph.tensors[node.output], graph.producers.get(node.inputs[0])
    if tensor.shape[0] > 1 or not (
        source and isinstance(source.op, Concat) and is_plain_move(node)
    ):
        return None
    found = origins(graph, node.output, np.arange(tensor.size))
    names = sorted(found, key=lambda name: found[name][1].min())
    sizes = tuple(graph.tensors[name].size for name in names)
    if not 1 < len(names) <= MAX_INPUTS or not graph.producers.keys() >= found.keys():
        return None
    starts = accumulate(sizes, initial=0)
    is_whole = sum(sizes) == tensor.size and all(
        np.array_equal(found[name][0] + start, found[name][1]) and len(found[name][0]) == size
        for name, start, size in zip(names, starts, sizes, strict=False)
    )
    return replace(node, op=Concat(1, 1, sizes), inputs=tuple(names)) if is_whole else None


def renamed_inputs(node: Node, names: dict[str, str]) -> Node:
    return replace(node, inputs=tuple(names.get(name, name) for name in node.inputs))


def shorten_copies(graph: Graph) -> Graph:
    nodes, same = [], dict[str, str]()
    for node in graph.nodes:
        if isinstance(node.op, Gather):
            node = _as_concat(graph, node) or _shortened(graph, node, node.op)
        op, source = node.op, graph.tensors[node.inputs[0]]
        node = renamed_inputs(node, same)
        if (
            isinstance(op, Gather)
            and source.shape == graph.tensors[node.output].shape
            and np.array_equal(op.map.flat(), np.arange(source.size))
        ):
            same[node.output] = node.inputs[0]
        else:
            nodes.append(node)
    return graph.with_nodes(nodes)
