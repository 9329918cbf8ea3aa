"""Reads each input as late, and writes each output as early, as possible, to free RAM."""

from collections import defaultdict
from dataclasses import replace

from dlq.core.graph import Graph, Node
from dlq.ops.boundary import Write


def order_boundaries(graph: Graph) -> Graph:
    reads = {node.output: node for node in graph.nodes if node.inputs[0] in graph.port_tensors}
    writes = defaultdict(list)
    for node in graph.nodes:
        if node.output in graph.port_tensors:
            writes[node.inputs[0]].append(node)

    ordered: list[Node] = []

    def place(node: Node) -> None:
        for name in node.inputs:
            if name in graph.ring_tensors and name in graph.producers:  # a ring's newest slot
                name = graph.producers[name].inputs[0]
            if name in waiting:
                place(waiting.pop(name))
        ordered.extend([node, *writes[node.output]])

    waiting = dict(reads)
    for node in graph.nodes:
        if node.output not in reads and node.output not in graph.port_tensors:
            place(node)
    while waiting:
        place(waiting.pop(next(iter(waiting))))
    return graph.with_nodes(ordered)


def write_outputs_last(graph: Graph) -> Graph:
    """So that NAME_detect can stop before that, with all outputs whole."""
    last = [
        replace(node, op=replace(node.op, is_optional=True))
        for node in graph.nodes
        if isinstance(node.op, Write) and node.op.is_output
    ]
    others = (node for node in graph.nodes if node.output not in graph.port_tensors)
    return replace(graph, nodes=(*others, *last))
