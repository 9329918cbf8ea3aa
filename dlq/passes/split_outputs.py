"""Writes each part of a joined output straight from the tensor that computes it.

Boxes and scores then keep their own exponents, and the joined tensor needs no RAM. It must not
fire where a part is constant or padding.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node, Tensor, unused_name
from dlq.core.index_map import IndexMap
from dlq.ops.boundary import Write
from dlq.ops.concat import Concat
from dlq.ops.gather import Gather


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
    """By tensor: the positions in it that the output shows, over their places in the output."""
    places = write.map.flat()
    pending = [(tensor, np.arange(len(places)), places)]
    found = defaultdict(list)
    while pending:
        name, index, places = pending.pop(0)
        if not len(index):
            continue
        if name not in graph.producers or index.min() < 0:
            return {}
        node = graph.producers[name]
        if isinstance(node.op, Gather):
            pending.append((node.inputs[0], node.op.map.flat()[index], places))
        elif isinstance(node.op, Concat):
            pixel, channel = np.divmod(index, sum(node.op.widths))
            for source, width in zip(node.inputs, node.op.widths, strict=True):
                own = (channel >= 0) & (channel < width)
                pending.append((source, pixel[own] * width + channel[own], places[own]))
                channel = channel - width
        else:
            found[name].append([index, places])
    return {name: np.concatenate(parts, axis=1) for name, parts in found.items()}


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
        part = unused_name(f"{name} copy", tensors)
        tensors[part] = Tensor(shape)
        nodes.append(
            Node(part, Gather(IndexMap.of(index, shape, whole.row_size).merged()), (source,), part)
        )
        source = part
    write = Write(IndexMap.of(places.reshape(shape), shape, 1).merged(), tensors[output].size)
    return [*nodes, Node(name, write, (source,), output)]
