"""Splits each recurrent layer into a convolution of its input and the part that must loop.

An LSTM's cell travels as its code, between a `compand` and an `expand`. Where those meet each
other, or the caller's arrays, `join_cells` takes them out, so that a cell of any size passes.
"""

from dataclasses import replace

import numpy as np

from dlq.core.cells import compand
from dlq.core.graph import Graph, Node, Op
from dlq.core.index_map import IndexMap
from dlq.core.window import Window
from dlq.ops.boundary import Read, Write
from dlq.ops.builder import Builder, View, positions
from dlq.ops.cell_ports import ReadCells, WriteCells
from dlq.ops.concat import Concat
from dlq.ops.conv import Conv
from dlq.ops.curve import Curve, Function
from dlq.ops.recurrence import Recurrence, runs_in_integers
from dlq.ops.recurrent import Recurrent
from dlq.passes.copies import origins, renamed_inputs

COMPAND, EXPAND = Function("compand"), Function("expand")
_VALUES_IN_A_ROW = 4096  # longer rows are faster, and shorter ones stream in less RAM


def applies(op: Op, function: Function) -> bool:
    return isinstance(op, Curve) and op.function == function


def _add_layer(builder: Builder, node: Node, layer: Recurrent) -> None:
    (units, features), steps = layer.input_weights.shape, layer.steps
    most = max(_VALUES_IN_A_ROW // (units * layer.sequences), 1)
    in_a_row = max(n for n in range(1, min(most, steps) + 1) if steps % n == 0)
    window = Window.pointwise(steps // in_a_row, in_a_row * layer.sequences, features)
    weights = layer.input_weights.astype(np.float32)[:, None, None]
    builder.layer_name = node.name
    projection = Conv(window, weights, np.split(layer.bias, 2)[0])
    given = builder.add(projection, node.inputs[:1], (*window.input_shape[:2], units), " input")
    inputs, op = [given, *node.inputs[1:]], Recurrence.of(layer, in_a_row)
    if not layer.is_lstm:
        builder.nodes.append(replace(node, op=op, inputs=tuple(inputs)))
        return

    first, shape = builder.tensors[inputs[2]], builder.tensors[node.output].shape
    if first.data is None:
        inputs[2] = builder.add(Curve(COMPAND), inputs[2:], first.shape, " first cell")
    else:
        inputs[2] = builder.packed(compand(first.data), first.shape)
    rows = builder.add_tensor(f"{node.name} steps", builder.tensors[node.output])
    builder.nodes.append(Node(node.name, op, tuple(inputs), rows))
    index = positions(int(np.prod(shape))).reshape(shape)
    hidden, code = (builder.packed(View(rows, part), part.shape) for part in np.split(index, [-1]))
    cell = builder.add(Curve(EXPAND), [code], (1, *shape[1:]), " cell")
    joined = Concat(1, 1, (index[:-1].size, index[-1].size))
    builder.nodes.append(Node(f"{rows} joined", joined, (hidden, cell), node.output))


def split_recurrent(graph: Graph) -> Graph:
    builder = Builder(graph.tensors)
    for node in graph.nodes:
        is_computed = node.inputs[0] in graph.producers
        if isinstance(node.op, Recurrent) and is_computed and runs_in_integers(node.op):
            _add_layer(builder, node, node.op)
        else:
            builder.nodes.append(node)
    return replace(graph, tensors=builder.tensors).with_nodes(builder.nodes)


def join_cells(graph: Graph) -> Graph:
    builder, same = Builder(graph.tensors), dict[str, str]()

    def joined(node: Node) -> Node | None:
        tensor, op = graph.tensors[node.inputs[0]], node.op
        if not (applies(op, COMPAND) or isinstance(op, Write)):
            return node
        found = origins(graph, node.inputs[0], np.arange(tensor.size))
        source, (index, places) = next(iter(found.items()))
        if len(found) > 1 or not (before := graph.producers.get(source)):
            return node
        index = index[np.argsort(places)].reshape(tensor.shape)
        if applies(before.op, EXPAND):
            builder.layer_name = node.name
            codes = builder.packed(View(before.inputs[0], index), tensor.shape)
            if isinstance(op, Write):
                return replace(node, op=WriteCells(op.map, op.size), inputs=(codes,))
            same[node.output] = codes
            return None
        if isinstance(before.op, Read) and not isinstance(op, Write):
            index_map = IndexMap.of(before.op.map.flat()[index], tensor.shape, 1).merged()
            return replace(node, op=ReadCells(index_map), inputs=before.inputs)
        return node

    for node in graph.nodes:
        if new := joined(node):
            builder.nodes.append(renamed_inputs(new, same))
    return replace(graph, tensors=builder.tensors).with_nodes(builder.nodes)
