"""Writes each part of a concatenated output on its own.

Boxes and scores then keep their own exponents, and the joined tensor needs no RAM. It must not
fire on a part that is constant.
"""

from collections.abc import Iterator

import numpy as np

from dlq.core.graph import Graph, Node
from dlq.core.index_map import IndexMap
from dlq.ops.boundary import Write
from dlq.ops.concat import Concat


def split_outputs(graph: Graph) -> Graph:
    return graph.with_nodes([part for node in graph.nodes for part in _parts(graph, node)])


def _parts(graph: Graph, node: Node) -> Iterator[Node]:
    join = graph.producers.get(node.inputs[0])
    if not isinstance(node.op, Write) or join is None or not isinstance(join.op, Concat):
        yield node
        return
    if not all(name in graph.producers for name in join.inputs):
        yield node
        return
    places = node.op.map.flat().reshape(join.op.rows, join.op.columns, -1)
    parts = np.split(places, np.cumsum(join.op.widths)[:-1], axis=2)
    for number, (name, part) in enumerate(zip(join.inputs, parts, strict=True)):
        write = Write(IndexMap.of(part, graph.tensors[name].shape, 1).merged(), node.op.size)
        yield from _parts(graph, Node(f"{node.name} part {number}", write, (name,), node.output))
