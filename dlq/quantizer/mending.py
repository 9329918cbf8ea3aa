"""Rewrites that make a layer more exact while it stays in int16."""

from collections.abc import Iterator, Set
from dataclasses import replace

from dlq.core.graph import Graph, Node, Op, Tensor, unused_name
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.curve import Curve, Function


def _has_one_factor(graph: Graph, name: str) -> bool:
    op = graph.producers[name].op
    return not op.takes_factors and not op.writes_channels(graph.tensors[name].shape[2])


def mend(graph: Graph, layers: Set[str]) -> Graph:
    """Gives convolutions 40-bit sums, and splits gated curves into a gate and a product.

    The product passes a factor on, which lets each channel have a scale of its own. So does a
    line between a copy and a sum, which frees all the sums that follow from the copy's one factor.
    """
    tensors = dict(graph.tensors)

    def rewritten(node: Node) -> Iterator[Node]:
        op, source = node.op, node.inputs[0]
        if node.name in layers and isinstance(op, Curve) and "swish" in op.function.name:
            function, shape, gate = op.function, tensors[node.output].shape, source
            stages: list[Op] = [Affine.of(function.alpha, function.beta, limits=(0.0, 1.0))]
            if function.name == "swish":
                stages = [Affine.of(function.alpha), Curve(Function("sigmoid"))]
            for stage in stages:
                name = unused_name(f"{node.name} gate", tensors)
                tensors[name] = Tensor(shape)
                yield Node(name, stage, (gate,), name)
                gate = name
            yield replace(node, op=Binary("mul", (shape, shape)), inputs=(source, gate))
        elif node.name in layers and isinstance(op, Binary) and op.operation in ("add", "sub"):
            inputs = []
            for name in node.inputs:
                if name in graph.producers and _has_one_factor(graph, name):
                    line = unused_name(f"{name} rescaled", tensors)
                    tensors[line] = Tensor(tensors[name].shape)
                    yield Node(line, Affine.of(), (name,), line)
                    name = line
                inputs.append(name)
            yield replace(node, inputs=tuple(inputs))
        else:
            yield replace(node, op=op.made_precise()) if node.name in layers else node

    nodes = tuple(part for node in graph.nodes for part in rewritten(node))
    return replace(graph, nodes=nodes, tensors=tensors)
