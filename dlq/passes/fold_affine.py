"""Folds biases, BatchNorm and clamps into the layer before them.

It must not fire when something else reads that layer's result, or across a clamp.
"""

from dataclasses import replace

from dlq.core.fixed import NO_LIMITS, Limits
from dlq.core.graph import Graph, Node, Op
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.conv import Conv


def fold_affine(graph: Graph) -> Graph:
    nodes: dict[str, Node] = {}  # by output, but for the writers of the model's outputs
    for position, node in enumerate(graph.nodes):
        source = node.inputs[0]
        if isinstance(node.op, Affine) and source in nodes and len(graph.readers[source]) == 1:
            before = nodes[source]
            if op := _folded(before.op, node.op):
                del nodes[source]
                node = replace(before, op=op, output=node.output)
        nodes[f"{position}\0" if node.output in graph.port_tensors else node.output] = node
    return graph.with_nodes(list(nodes.values()))


def _within(inner: Limits, outer: Limits) -> Limits:
    low, high = (min(max(limit, outer[0]), outer[1]) for limit in inner)
    return low, high


def _folded(op: Op, affine: Affine) -> Op | None:
    if not isinstance(op, Conv | Affine | Binary) or not affine.is_linear:
        return None
    if affine.only_clamps:
        return replace(op, limits=_within(op.limits, affine.limits))
    if isinstance(op, Binary) or op.limits != NO_LIMITS:
        return None
    if len(affine.scale) not in (1, len(op.bias)) and not (
        isinstance(op, Affine) and len(op.bias) == 1
    ):
        return None
    bias = op.bias * affine.scale + affine.bias
    if isinstance(op, Conv):
        weights = op.weights * affine.scale[:, None, None, None]
        return replace(op, weights=weights, bias=bias, limits=affine.limits)
    scale, negative = op.scale * affine.scale, op.negative_scale * affine.scale
    return Affine.of(scale, bias, negative, affine.limits)
