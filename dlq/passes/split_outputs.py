"""Writes each part of a joined output straight from the tensor that computes it.

Boxes and scores then keep their own exponents, and the joined tensor needs no RAM. It must not
fire where a part is constant or padding.
"""

from dataclasses import replace

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node, Tensor, helper_node
from dlq.core.index_map import IndexMap
from dlq.ops.boundary import Write
from dlq.ops.gather import Gather
from dlq.passes.copies import origins


def split_outputs(graph: Graph) -> Graph:
    tensors, nodes = dict(graph.tensors), []
    for node in graph.nodes:
        origins = _origins(graph, node.inputs[0], node.op) if isinstance(node.op, Write) else {}
        if len(origins) < 2:
            nodes.append(node)
            continue
        for number, (source, pairs) in enumerate(origins.items()):
            nodes += _write_part(tensors, f"{node.name} part {number}", source, pairs, node.output)
    return replace(graph, tensors=tensors).with_nodes(nodes)


def _origins(graph: Graph, tensor: str, write: Write) -> dict[str, Array]:
    found = origins(graph, tensor, write.map.flat())
    nodes = map(graph.producers.get, found)
    return found if all(node and not isinstance(node.op, Gather) for node in nodes) else {}


def _write_part(
    tensors: dict[str, Tensor], name: str, source: str, pairs: Array, output: str
) -> list[Node]:
    index, places = pairs[:, np.argsort(pairs[0], kind="stable")]
    whole, nodes = tensors[source], []
    height, width, _ = shape = whole.shape
    if not np.array_equal(index, np.arange(whole.size)):
        is_by_pixel = len(index) % (height * width) == 0
        shape = (
            (height, width, len(index) // (height * width)) if is_by_pixel else (1, 1, len(index))
        )
        copy = Gather(IndexMap.of(index, shape, whole.row_size).merged())
        nodes.append(helper_node(tensors, f"{name} copy", copy, source, shape))
        source = nodes[-1].output
    write = Write(IndexMap.of(places.reshape(shape), shape, 1).merged(), tensors[output].size)
    return [*nodes, Node(name, write, (source,), output)]
