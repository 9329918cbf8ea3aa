"""Turns x * Sigmoid(x) and x * HardSigmoid(x) into one curve.

It must not fire when the gate belongs to another tensor, or the product is clamped.
"""

from dataclasses import replace

from dlq.core.fixed import NO_LIMITS
from dlq.core.graph import Graph, Node
from dlq.ops.binary import Binary
from dlq.ops.curve import Curve, Function


def fuse_gates(graph: Graph) -> Graph:
    return graph.with_nodes([_fused(graph, node) for node in graph.nodes])


def _fused(graph: Graph, node: Node) -> Node:
    op = node.op
    if not isinstance(op, Binary) or op.operation != "mul" or op.limits != NO_LIMITS:
        return node
    for value, other in (node.inputs, node.inputs[::-1]):
        gate = graph.producers.get(other)
        if gate is None or gate.inputs != (value,) or not isinstance(gate.op, Curve):
            continue
        if gate.op.function.name == "sigmoid":
            return replace(node, op=Curve(Function("swish", 1.0)), inputs=(value,))
        if gate.op.function.name == "hard_sigmoid":
            curve = Curve(replace(gate.op.function, name="hard_swish"))
            return replace(node, op=curve, inputs=(value,))
    return node
