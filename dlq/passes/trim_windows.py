"""Trims convolutions that give one step of a stream to the rows and taps that count.

Exports of streaming models convolve a whole history and then slice off one row, or pass a history
of which a dilated window reads only a few rows.
"""

from dataclasses import replace

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node, helper_node
from dlq.core.index_map import PADDING, IndexMap
from dlq.core.window import Axis, Window
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather


def _only_row(graph: Graph, node: Node) -> int | None:
    """The one row of a tensor that its readers copy from."""
    readers, rows = graph.readers[node.output], set()
    for reader in readers:
        if not isinstance(reader.op, Gather):
            return None
        flat = reader.op.map.flat()
        rows |= set(np.unique(flat[flat >= 0] // graph.tensors[node.output].row_size).tolist())
    return rows.pop() if len(rows) == 1 else None


def _used_taps(axis: Axis, output: int, is_weighted: Array) -> tuple[Array, Array]:
    """The taps of one output that add something, and their positions in the input."""
    at = axis.taps()[output]
    taps = np.flatnonzero((at >= 0) & (at < axis.size) & is_weighted)
    return taps, at[taps]


def trim_windows(graph: Graph) -> Graph:
    tensors, nodes, moved = dict(graph.tensors), [], dict[str, int]()

    def trimmed(node: Node, op: Conv, row: int | None) -> Node:
        window, weights = op.window, op.weights
        index = np.arange(np.prod(window.input_shape)).reshape(window.input_shape)
        axes = [window.y, window.x]
        for number, output in enumerate((row, 0 if window.x.outputs == 1 else None)):
            if output is not None:
                is_weighted = np.asarray(weights.any((0, 2 - number, 3)))
                taps, at = _used_taps(axes[number], output, is_weighted)
                if not len(taps):
                    return node
                axes[number] = Axis(len(taps), 1, len(taps))
                weights, index = weights.take(taps, 1 + number), index.take(at, number)
        source, new = node.inputs[0], Window(axes[0], axes[1], window.channels)
        if new.input_shape != window.input_shape:
            copy = IndexMap.of(index, new.input_shape, tensors[source].row_size).merged()
            nodes.append(
                helper_node(tensors, f"{node.name} taps", Gather(copy), source, new.input_shape)
            )
            source = nodes[-1].output
        if new.y.outputs < window.y.outputs:
            tensor = tensors[node.output]
            tensors[node.output] = replace(tensor, shape=(1, *tensor.shape[1:]))
            moved[node.output] = (row or 0) * tensor.row_size
        if new.y.outputs == new.x.outputs == op.groups == 1:
            new, weights = Window.pointwise(1, 1, index.size), weights.reshape(-1, 1, 1, index.size)
        return replace(node, op=replace(op, window=new, weights=weights), inputs=(source,))

    for node in graph.nodes:
        op = node.op
        if isinstance(op, Conv) and op.window.taps > 1 and node.inputs[0] in graph.producers:
            row = 0 if op.window.y.outputs == 1 else _only_row(graph, node)
            if row is not None and (op.window.y.size > 1 or op.window.x.outputs == 1):
                node = trimmed(node, op, row)
        elif isinstance(op, Gather) and node.inputs[0] in moved:
            flat, shape = op.map.flat(), tensors[node.output].shape
            index = np.where(flat < 0, PADDING, flat - moved[node.inputs[0]]).reshape(shape)
            copy = IndexMap.of(index, shape, tensors[node.inputs[0]].row_size).merged()
            node = replace(node, op=replace(op, map=copy))
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
