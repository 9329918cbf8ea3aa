"""Moves a residual add, or a PRelu, into the convolution before it, where that is faster.

Neither may fire where something else reads that convolution's result, or across a clamp.
"""

from dataclasses import replace

import numpy as np

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import NO_LIMITS
from dlq.core.graph import Graph, Node
from dlq.ops.affine import Slopes
from dlq.ops.binary import Binary
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather
from dlq.ops.joined import ShortcutConv, SlopedConv, fields_of
from dlq.passes.copies import channel_map
from dlq.schedule.cost import trial_call

_FEWEST_PIXELS = 5  # a layer with fewer is run as a dense one


def _open_conv(graph: Graph, chip: Chip, tensor: str) -> tuple[Node, Conv] | None:
    node = graph.producers.get(tensor)
    if not node or type(op := node.op) is not Conv or len(graph.readers[tensor]) > 1:
        return None
    height, width, _ = op.output_shape
    is_usual = op.groups == 1 and op.weights[0].size <= chip.longest_joined_sum
    is_usual &= height * width >= _FEWEST_PIXELS and graph.tensors[tensor].shape == op.output_shape
    return (node, op) if is_usual and op.limits == NO_LIMITS else None


def _whole(call: Call, chip: Chip) -> float:
    return chip.overheads.step + chip.price(call)(*call.box)


def _cycles(graph: Graph, node: Node, chip: Chip) -> float:
    shapes = [graph.tensors[name].shape for name in (*node.inputs, node.output)]
    return _whole(trial_call(node.op.for_chip(chip), shapes[:-1], shapes[-1], chip), chip)


def _before_padding(graph: Graph, tensor: str) -> str:
    """The tensor of which this one is a copy with more channels of zeros, or else itself."""
    node = graph.producers[tensor]
    if not isinstance(node.op, Gather) or node.op.fill:
        return tensor
    if (take := channel_map(graph, node)) is None:
        return tensor
    count = graph.tensors[node.inputs[0]].shape[2]
    only_pads = np.array_equal(take[:count], np.arange(count)) and (take[count:] < 0).all()
    return node.inputs[0] if only_pads else tensor


def _with_shortcut(
    graph: Graph, add: Node, order: dict[str, int], chip: Chip
) -> tuple[str, Node] | None:
    """The joined layer, and the tensor in whose writer's place it runs."""
    op, shape = add.op, graph.tensors[add.output].shape
    if not isinstance(op, Binary) or op != Binary("add", (shape, shape), op.limits):
        return None
    if len(set(add.inputs) & order.keys()) < 2:
        return None
    for own, other in (latest := sorted(add.inputs, key=lambda name: -order[name])), latest[::-1]:
        if not (found := _open_conv(graph, chip, own)) or found[1].output_shape != shape:
            continue
        (node, conv), other = found, _before_padding(graph, other)
        source, second = graph.tensors[node.inputs[0]], graph.tensors[other]
        # A layer that waits for its shortcut keeps its input, where it used to keep its output.
        waits = order[other] > order[own]
        if waits and source.size > graph.tensors[own].size:
            continue
        if source.shape != conv.window.input_shape or second.shape[:2] != shape[:2]:
            continue
        both = ShortcutConv(**fields_of(conv, limits=op.limits), shortcut=np.ones(second.shape[2]))
        joined = Node(node.name, both, (*node.inputs, other), add.output)
        if _cycles(graph, joined, chip) < _cycles(graph, node, chip) + _cycles(graph, add, chip):
            return add.output if waits else own, joined
    return None


def join_shortcuts(graph: Graph, chip: Chip) -> Graph:
    order = {node.output: position for position, node in enumerate(graph.nodes)}
    places = dict(filter(None, (_with_shortcut(graph, n, order, chip) for n in graph.nodes)))
    gone = {joined.output for joined in places.values()} - places.keys()
    return graph.with_nodes([places.get(n.output, n) for n in graph.nodes if n.output not in gone])


def _with_slopes(graph: Graph, chip: Chip, tensor: str) -> Node | None:
    node = graph.producers[tensor]
    if not isinstance(slopes := node.op, Slopes) or not (
        found := _open_conv(graph, chip, node.inputs[0])
    ):
        return None
    before, conv = found
    if len(slopes.scale) not in (1, len(conv.weights)):
        return None
    return replace(before, op=SlopedConv(**fields_of(conv), slopes=slopes), output=tensor)


def join_slopes(graph: Graph, reference: Graph, chip: Chip) -> tuple[Graph, Graph]:
    """For a quantized graph. Its float reference follows, so that the two keep the same tensors."""

    def cycles(node: Node) -> float:
        return _whole(node.op.lower(graph.site(node), chip), chip)

    chosen = []
    for node in graph.nodes:
        joined = graph.site(node).is_fixed and _with_slopes(graph, chip, node.output)
        if joined and cycles(joined) < cycles(node) + cycles(graph.producers[node.inputs[0]]):
            chosen.append(node.output)

    def rebuilt(own: Graph) -> Graph:
        joined = {name: _with_slopes(own, chip, name) for name in chosen}
        return own.with_nodes([joined.get(node.output) or node for node in own.nodes])

    return (rebuilt(graph), rebuilt(reference)) if chosen else (graph, reference)
