"""Drops channel shuffles and splits, where a convolution can write or read the channels so.

It must not fire where a part would not fill the chip's words, or windows would be built twice.
"""

from dataclasses import replace

import numpy as np

from dlq.core.chip import Chip
from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node, unused_name
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather
from dlq.passes.channels import Role, number_channels, rebuild, role_of
from dlq.passes.copies import channel_map, renamed_inputs


def _channels_taken(graph: Graph, node: Node) -> Array | None:
    """For a copy of whole channels, each at most once and with no padding."""
    take = channel_map(graph, node)
    if take is None or role_of(graph, node) is not Role.COPIES:
        return None
    return take if take.min() >= 0 and len(set(take)) == len(take) else None


def _writers(graph: Graph, tensor: str) -> list[Node]:
    """A convolution and the channelwise layers that lead from it to the tensor, or nothing."""
    chain = [graph.producers[tensor]]
    while len(chain[0].inputs) == 1 and role_of(graph, chain[0]) is Role.PASSES:
        if len(graph.readers[chain[0].inputs[0]]) > 1:
            return []
        chain.insert(0, graph.producers[chain[0].inputs[0]])
    return chain if role_of(graph, chain[0]) is Role.MIXES else []


def _written_apart(graph: Graph, tensor: str, chip: Chip) -> Graph | None:
    """If only copies read the tensor, each part gets layers of its own."""
    copies, chain = graph.readers[tensor], _writers(graph, tensor)
    takes = [take for node in copies if (take := _channels_taken(graph, node)) is not None]
    if not chain or len(takes) < len(copies) or np.bincount(np.concatenate(takes)).max() > 1:
        return None
    conv = chain[0].op
    assert isinstance(conv, Conv)
    is_ragged = any(len(take) % chip.channel_multiple for take in takes)
    if len(takes) > 1 and (is_ragged or conv.window.taps > 1):
        return None

    tensors, parts = dict(graph.tensors), list[Node]()
    for number, (copy, take) in enumerate(zip(copies, takes, strict=True), 1):
        inputs, suffix = chain[0].inputs, f" part {number}" * (len(takes) > 1)
        for node in chain:
            old = graph.tensors[node.output]
            name = copy.output if node is chain[-1] else unused_name(node.output, tensors)
            tensors[name] = replace(old, shape=(*old.shape[:2], len(take)))
            op = conv.with_outputs(take) if node is chain[0] else node.op.with_channels(take)
            parts.append(Node(node.name + suffix, op, inputs, name))
            inputs = (name,)
    gone = {copy.output for copy in copies}
    nodes = [
        new
        for node in graph.nodes
        for new in (parts if node is chain[-1] else [] if node.output in gone else [node])
    ]
    return replace(graph, tensors=tensors).with_nodes(nodes)


def _read_unshuffled(graph: Graph, shuffle: Node, take: Array) -> Graph | None:
    """If the channels end in convolutions, every layer on the way keeps them in their old order."""
    numbers = number_channels(graph)
    own, takes = numbers[shuffle.output], {}
    for name, theirs in numbers.items():
        if not len(places := np.flatnonzero(np.isin(theirs, own))):
            continue
        users = (n for n in (graph.producers[name], *graph.readers[name]) if n is not shuffle)
        if any(role_of(graph, node) in (Role.COPIES, Role.OTHER) for node in users):
            return None
        if not np.array_equal(theirs[places], own) or name == shuffle.inputs[0]:
            return None
        takes[name] = np.arange(len(theirs))
        takes[name][places] = places[np.argsort(take)]
    graph = rebuild(graph, takes, {})
    skipped = {shuffle.output: shuffle.inputs[0]}
    return graph.with_nodes([renamed_inputs(node, skipped) for node in graph.nodes])


def absorb_shuffles(graph: Graph, chip: Chip) -> Graph:
    for output in [node.output for node in graph.nodes if isinstance(node.op, Gather)]:
        node = graph.producers.get(output)
        if node is None or (take := _channels_taken(graph, node)) is None:
            continue
        if apart := _written_apart(graph, node.inputs[0], chip):
            graph = apart
        elif len(take) == graph.tensors[node.inputs[0]].shape[2]:
            graph = _read_unshuffled(graph, node, take) or graph
    return graph
