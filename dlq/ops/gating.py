"""Spells a gated curve out again, which passes/fuse_gates.py joined."""

from dataclasses import replace

from dlq.core.graph import Node, Tensor, helper_node
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.curve import Curve, Function


def split_gate(node: Node, function: Function, tensors: dict[str, Tensor]) -> list[Node]:
    """A swish or a hard swish as its gate, and then a product."""
    source, shape, nodes = node.inputs[0], tensors[node.output].shape, []
    gate: Affine | Curve = Affine.of(function.alpha, function.beta, limits=(0.0, 1.0))
    if function.name == "swish":
        nodes.append(
            helper_node(tensors, f"{node.name} slope", Affine.of(function.alpha), source, shape)
        )
        gate = Curve(Function("sigmoid"))
    nodes.append(
        helper_node(tensors, f"{node.name} gate", gate, nodes[0].output if nodes else source, shape)
    )
    product = replace(node, op=Binary("mul", (shape, shape)), inputs=(source, nodes[-1].output))
    return [*nodes, product]
