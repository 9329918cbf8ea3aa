"""Gives a small tensor of many short rows one long row, since every row costs a kernel its start.

It must not fire on large tensors, which may need their rows to stream.
"""

from dataclasses import replace

from dlq.core.fixed import Shape
from dlq.core.graph import Graph, Node, Op
from dlq.core.index_map import IndexMap
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.boundary import Read
from dlq.ops.concat import Concat
from dlq.ops.curve import Curve
from dlq.ops.gather import Gather

_SHORT_ROW, _SMALL_TENSOR = 16, 1024


def _in_one_row(op: Op, old: Shape, new: Shape) -> Op | None:
    if isinstance(op, Binary) and all(each == old or each[:2] == (1, 1) for each in op.shapes):
        a, b = (new if each == old else each for each in op.shapes)
        return replace(op, shapes=(a, b))
    if isinstance(op, Gather) or (isinstance(op, Read) and not op.image):
        rows, columns, channels = op.map.shape
        index = op.map.flat().reshape(1, rows, columns * channels)
        return replace(op, map=IndexMap.of(index, index.shape, 1).merged())
    if isinstance(op, Concat):
        return replace(op, rows=1, columns=op.rows * op.columns)
    return op if isinstance(op, Affine | Curve) else None


def join_short_rows(graph: Graph) -> Graph:
    tensors = dict(graph.tensors)

    def joined(node: Node) -> Node:
        tensor = graph.tensors[node.output]
        height, width, channels = tensor.shape
        if height == 1 or tensor.row_size > _SHORT_ROW or tensor.size > _SMALL_TENSOR:
            return node
        shape = (1, height * width, channels)
        is_small = all(graph.tensors[name].size <= 4 * _SMALL_TENSOR for name in node.inputs)
        if not is_small or not (op := _in_one_row(node.op, tensor.shape, shape)):
            return node
        tensors[node.output] = replace(tensor, shape=shape)
        return replace(node, op=op)

    return replace(graph, nodes=tuple(map(joined, graph.nodes)), tensors=tensors)
