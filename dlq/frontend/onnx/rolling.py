"""Puts one recurrent layer in the place of each chain of unrolled steps."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from dlq.core.graph import Graph, Node
from dlq.core.index_map import IndexMap
from dlq.frontend.onnx.chains import Chain, find_chains
from dlq.ops.builder import Builder, Value, View
from dlq.ops.concat import Concat, concatenate
from dlq.ops.gather import Gather


def _in_running_order(graph: Graph, chains: Sequence[Chain]) -> Iterator[Node | Chain]:
    """The graph's own order, but that a chain waits for its last input."""
    chain_of = {name: chain for chain in chains for name in chain.results}
    parts = [chain_of.get(node.output, node) for node in graph.nodes]
    places = {node.output: place for place, node in enumerate(graph.nodes)}
    for chain in chains:
        places |= dict.fromkeys(chain.results, places[chain.results[0]])
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for place in set(places.values()):
        reads = part.reads if isinstance(part := parts[place], Chain) else part.inputs
        sorter.add(place, *(places[name] for name in reads if name in places))
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        sorter.done(place := heapq.heappop(ready))
        yield parts[place]


class _Rebuilder:
    def __init__(self, graph: Graph) -> None:
        self.builder = Builder(graph.tensors)
        self.views: dict[str, View] = {}  # of the tensors that are now parts of a layer's rows

    def _resolved(self, view: View) -> View:
        rows = self.views.get(view.tensor)
        return rows.moved(rows.index.ravel()[view.index]) if rows else view

    def _add_copy(self, name: str, view: View) -> None:
        tensors, self.views[name] = self.builder.tensors, view
        shape = tensors[name].shape
        index_map = IndexMap.of(view.index.reshape(shape), shape, tensors[view.tensor].row_size)
        self.builder.nodes.append(Node(name, Gather(index_map.merged()), (view.tensor,), name))

    def add_chain(self, chain: Chain) -> None:
        builder, layer, results = self.builder, chain.layer, chain.results
        builder.layer_name = f"{chain.name} {layer.kind}"
        shape = (len(results), layer.sequences, chain.steps[0].units)
        inputs = [self._resolved(step.x.reshape([1, *step.x.shape])) for step in chain.steps]
        first: list[Value] = [builder.view(name, shape[1:]) for name in chain.steps[0].states]
        first = first or [np.zeros(shape[1:])] * (1 + layer.is_lstm)
        operands = [concatenate(builder, inputs, 0), *first]
        rows = builder.add(layer, list(map(builder.packed, operands)), shape)
        for name, index in zip(results, builder.view(rows, shape).index, strict=True):
            self._add_copy(name, View(rows, index))

    def add_node(self, node: Node) -> None:
        """Whatever only collects the steps' results becomes one copy from the rows."""
        op, sources = node.op, [self.views[name] for name in node.inputs if name in self.views]
        is_from_rows = len(sources) == len(node.inputs) and len({v.tensor for v in sources}) == 1
        is_copy = isinstance(op, Gather) and is_from_rows and op.map.flat().min() >= 0
        if is_copy or (is_from_rows and isinstance(op, Concat)):
            index = op.real(*(view.index.reshape(1, -1) for view in sources))
            self._add_copy(node.output, sources[0].moved(index))
        else:
            self.builder.nodes.append(node)


def roll_steps(graph: Graph) -> Graph:
    if not (chains := find_chains(graph)):
        return graph
    try:
        parts = list(_in_running_order(graph, chains))
    except CycleError:  # a step's input comes from an earlier step's result
        return graph
    rebuilder = _Rebuilder(graph)
    for part in parts:
        if isinstance(part, Chain):
            rebuilder.add_chain(part)
        else:
            rebuilder.add_node(part)
    return replace(graph, tensors=rebuilder.builder.tensors).with_nodes(rebuilder.builder.nodes)
