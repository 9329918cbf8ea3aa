"""Folds biases, BatchNorm and clamps into the layer before them.

It must not fire when something else reads that layer's result, or across a clamp.
"""

from dataclasses import replace

from dlq.core.graph import Graph, Node
from dlq.ops.affine import Affine


def fold_affine(graph: Graph) -> Graph:
    nodes: dict[str, Node] = {}  # by output, but for the writers of the model's outputs
    for position, node in enumerate(graph.nodes):
        source = node.inputs[0]
        line = node.op if isinstance(node.op, Affine) and node.op.is_linear else None
        if line and source in nodes and len(graph.readers[source]) == 1:
            before = nodes[source]
            if op := before.op.then(line.scale, line.bias, line.limits):
                del nodes[source]
                node = replace(before, op=op, output=node.output)
        nodes[f"{position}\0" if node.output in graph.port_tensors else node.output] = node
    return graph.with_nodes(list(nodes.values()))
