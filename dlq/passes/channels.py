"""Follows channels through the graph, and rebuilds it with some taken out or put in.

A channel keeps its number through channelwise layers and concats, and channels that a sum or a
product pairs share one. A convolution of one group mixes them, and numbers its outputs anew.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from dlq.core.fixed import Array, taken
from dlq.core.graph import Graph, Node, Op, Tensor, unused_name
from dlq.core.grouping import find_leaders
from dlq.core.index_map import PADDING, IndexMap
from dlq.ops.concat import Concat
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather


class Role(Enum):
    MIXES = auto()
    PASSES = auto()
    JOINS = auto()
    COPIES = auto()
    OTHER = auto()


def role_of(graph: Graph, node: Node) -> Role:
    site, op = graph.site(node), node.op
    counts, own = [tensor.shape[2] for tensor in site.inputs], site.output.shape[2]
    if any(name not in graph.producers for name in node.inputs):
        return Role.OTHER
    if set(counts) == {own} and op.is_channelwise(own):
        return Role.PASSES
    if isinstance(op, Conv) and op.groups == 1 and op.window.channels % counts[0] == 0:
        return Role.MIXES
    if isinstance(op, Concat) and list(op.widths) == counts and sum(counts) == own:
        return Role.JOINS
    return Role.COPIES if isinstance(op, Gather) else Role.OTHER


def number_channels(graph: Graph) -> dict[str, Array]:
    """The numbers of each computed tensor's channels."""
    numbers: dict[str, Array] = {}
    count = 0
    for node in graph.nodes:
        role = role_of(graph, node)
        if role is Role.JOINS:
            numbers[node.output] = np.concatenate([numbers[name] for name in node.inputs])
        elif role is Role.PASSES:
            numbers[node.output] = numbers[node.inputs[0]]
        elif node.output not in graph.port_tensors:
            numbers[node.output] = count + np.arange(graph.tensors[node.output].shape[2])
            count += len(numbers[node.output])

    pairs = [
        (numbers[node.inputs[0]], numbers[node.inputs[1]])
        for node in graph.nodes
        if len(node.inputs) == 2 and role_of(graph, node) is Role.PASSES
    ]
    leaders = np.array(
        find_leaders(count, (own for a, b in pairs for own in zip(a, b, strict=True))), int
    )
    return {name: leaders[own] for name, own in numbers.items()}


def _new_places(tensor: Tensor, take: Array) -> Array:
    """For each element of the tensor, its place once the channels are `take`."""
    height, width, channels = tensor.shape
    places = np.full(channels, PADDING)
    places[take[take >= 0]] = np.flatnonzero(take >= 0)
    return (np.arange(height * width)[:, None] * len(take) + places).ravel()


def rebuild(graph: Graph, takes: Mapping[str, Array], levels: Mapping[str, Array]) -> Graph:
    """`takes` lists each changed tensor's channels, with -1 for a new one.

    `levels` has the values of the channels that go. Only convolutions may read those.
    """
    tensors, nodes = dict(graph.tensors), []
    for name, take in takes.items():
        tensors[name] = replace(tensors[name], shape=(*tensors[name].shape[:2], len(take)))

    def take_of(name: str) -> Array:
        return takes.get(name, np.arange(graph.tensors[name].shape[2]))

    def copy(index: Array, source: str, take: Array, fill: float) -> Gather:
        moved = np.where(
            index < 0, PADDING, _new_places(graph.tensors[source], take_of(source))[index]
        )
        moved = taken(moved + 1, take, 2) - 1
        return Gather(IndexMap.of(moved, moved.shape, tensors[source].row_size).merged(), fill)

    def as_before(name: str) -> str:
        if name not in takes:
            return name
        old, new = graph.tensors[name], unused_name(f"{name} without padding", tensors)
        tensors[new] = old
        index = np.arange(old.size).reshape(old.shape)
        nodes.append(Node(new, copy(index, name, np.arange(old.shape[2]), 0.0), (name,), new))
        return new

    def rebuilt(node: Node, role: Role) -> Op:
        op, source, take = node.op, node.inputs[0], take_of(node.output)
        if role is Role.PASSES:
            return op.with_channels(take)
        if isinstance(op, Concat):
            return replace(op, widths=tuple(len(take_of(name)) for name in node.inputs))
        if isinstance(op, Gather):
            return copy(
                op.map.flat().reshape(graph.tensors[node.output].shape), source, take, op.fill
            )
        assert isinstance(op, Conv)
        # A dense layer sees several pixels as one.
        channels, inputs = graph.tensors[source].shape[2], take_of(source)
        starts = np.arange(0, op.window.channels, channels)[:, None]
        level = np.tile(levels.get(source, np.zeros(channels)), len(starts))
        return op.with_inputs(
            np.where(inputs < 0, -1, starts + inputs).ravel(), level
        ).with_outputs(take)

    for node in graph.nodes:
        role = role_of(graph, node)
        if takes.keys().isdisjoint([*node.inputs, node.output]):
            nodes.append(node)
        elif role is Role.OTHER:
            inputs = tuple(map(as_before, node.inputs))
            nodes.append(replace(node, inputs=inputs))
        else:
            nodes.append(replace(node, op=rebuilt(node, role)))
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
