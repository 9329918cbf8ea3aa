"""Folds long 1-D signals into rows, since only rows can stream.

A row has several steps of time, so that the usual kernels run at their usual speed. A window along
time reads a copy whose rows overlap.
"""

from dataclasses import replace

import numpy as np

from dlq.core.fixed import Shape
from dlq.core.graph import Graph, Op, Tensor, helper_node
from dlq.core.index_map import IndexMap
from dlq.core.sizes import MAX_ROWS
from dlq.core.window import Axis, Window
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.boundary import Read, Write
from dlq.ops.concat import Concat
from dlq.ops.conv import Conv
from dlq.ops.curve import Curve
from dlq.ops.gather import Gather
from dlq.ops.overlap import Overlap
from dlq.ops.pool import Pool

_SHORTEST_SIGNAL, _STEPS_IN_A_ROW, _LONGEST_ROW = 64, 32, 96


def _folded(shape: Shape) -> Shape:
    height, length, channels = shape
    if height > 1 or length < _SHORTEST_SIGNAL:
        return shape
    widths = [n for n in range(1, min(_LONGEST_ROW, length // 4) + 1) if length % n == 0]
    width = min(widths, key=lambda n: abs(np.log(n / _STEPS_IN_A_ROW)))
    return (length // width, width, channels) if length // width <= MAX_ROWS else shape


def _as_overlap(op: Gather, source: Tensor, shape: Shape) -> Overlap | None:
    """A copy that only crops or pads the ends of a signal."""
    flat, channels = op.map.flat(), shape[2]
    first = int(np.argmax(flat >= 0))
    line = flat[first] - first + np.arange(len(flat))
    is_line = np.array_equal(flat, np.where((line >= 0) & (line < source.size), line, -1))
    if not is_line or op.fill or line[0] % channels or source.size % channels:
        return None
    return Overlap(shape[0], int(line[0]) // channels, shape[1], shape[1], channels)


def _window_in_rows(op: Conv | Pool, shape: Shape) -> tuple[Overlap | None, Op] | None:
    (rows, width, _), window = shape, op.window
    x, is_uneven = window.x, isinstance(op, Pool) and (not op.counts or np.ptp(op.counts[1]))
    if window.y != Axis(1, 1) or (is_uneven and window.has_padding):
        return None
    length = (width - 1) * x.stride + x.span
    along = replace(x, size=length, outputs=width, pad=0)
    new = replace(op, window=Window(Axis(rows, rows), along, window.channels))
    if isinstance(new, Pool) and new.counts:
        new = replace(new, counts=(new.counts[0].repeat(rows), new.counts[1][:width]))
    is_tiled = not x.pad and length == width * x.stride
    if is_tiled and _folded(window.input_shape)[:2] == (rows, length):
        return None, new
    return Overlap(rows, -x.pad, width * x.stride, length, window.channels), new


def _in_rows(op: Op, source: Tensor, old: Shape, shape: Shape) -> tuple[Overlap | None, Op] | None:
    """The operator for a folded output, and the copy that it needs first."""
    if isinstance(op, Conv | Pool):
        return _window_in_rows(op, shape)
    if isinstance(op, Read) and not op.image:
        return None, replace(op, map=IndexMap.of(op.map.flat().reshape(shape), shape, 1).merged())
    if isinstance(op, Binary) and all(each == old or each[1] == 1 for each in op.shapes):
        a, b = (shape if each == old else each for each in op.shapes)
        return None, replace(op, shapes=(a, b))
    if isinstance(op, Concat) and op.columns == old[1]:
        return None, replace(op, rows=shape[0], columns=shape[1])
    if isinstance(op, Gather) and (overlap := _as_overlap(op, source, shape)):
        return None, overlap
    return (None, op) if isinstance(op, Affine | Curve) else None


def fold_time(graph: Graph) -> Graph:
    tensors, nodes = dict(graph.tensors), []
    for node in graph.nodes:
        op, source, old = node.op, tensors[node.inputs[0]], tensors[node.output].shape
        if isinstance(op, Write) and source.shape != graph.tensors[node.inputs[0]].shape:
            index_map = IndexMap.of(op.map.flat().reshape(source.shape), source.shape, 1).merged()
            node = replace(node, op=replace(op, map=index_map))
        elif (shape := _folded(old)) != old and (new := _in_rows(op, source, old, shape)):
            tensors[node.output] = replace(tensors[node.output], shape=shape)
            node = replace(node, op=new[1])
            if overlap := new[0]:
                shape = (overlap.rows, overlap.length, overlap.channels)
                nodes.append(
                    helper_node(tensors, f"{node.name} windows", overlap, node.inputs[0], shape)
                )
                node = replace(node, inputs=(nodes[-1].output,))
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
