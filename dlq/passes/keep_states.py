"""Turns the states that a model keeps into rings.

Each element of a state is some computed value from a number of steps ago: one step for a hidden
state, and more in a history that slides. So each such tensor gets a ring, and whatever was sliced,
transposed or joined from a state is taken straight from the rings. No history is ever shifted.
"""

from dataclasses import dataclass, replace

import numpy as np

from dlq.core.fixed import Array, Shape
from dlq.core.graph import Graph, Node, Port, Ring, Tensor, port_offsets, unused_name
from dlq.ops.boundary import Read, Write
from dlq.ops.builder import Builder, View, positions
from dlq.ops.concat import concatenate
from dlq.ops.curve import Curve
from dlq.ops.state import Keep, Recall
from dlq.passes.copies import is_plain_move, origins, renamed_inputs
from dlq.passes.split_recurrent import EXPAND, applies

_STATE = -1  # in place of a tensor's number


@dataclass(frozen=True, eq=False)
class _Line:
    """One ring: the `kept` positions of a tensor, for `depth` earlier steps."""

    ring: Ring
    kept: Array
    depth: int
    is_cell: bool  # then it holds the codes that the tensor was expanded from


class _Rewriter:
    def __init__(self, graph: Graph, kept: list[Port]) -> None:
        self.graph, self.builder, self.names = graph, Builder(graph.tensors), list(graph.tensors)
        self.numbers = {name: number for number, name in enumerate(self.names)}
        # For each tensor that reads a state: its elements' numbers among those of all states.
        self.elements = {
            node.output: start + node.op.map.flat()
            for port, start in zip(kept, port_offsets(kept), strict=False)
            for node in graph.readers[port.tensor]
            if isinstance(node.op, Read)
        }
        self.derived = set(self.elements)
        for node in graph.nodes:
            if not self.derived.isdisjoint(node.inputs) and is_plain_move(node):
                self.derived.add(node.output)
        self.roots = self._roots(kept, follows_copies=True)
        if (self.roots[0] == _STATE).any():
            self.roots = self._roots(kept, follows_copies=False)
        self.lines = {int(number): self._line(number) for number in np.unique(self.roots[0])}
        self.made: dict[str, str] = {}

    def _roots(self, kept: list[Port], follows_copies: bool) -> Array:
        """For each element of a state: a tensor's number, a position in it, and an age."""
        graph, offsets = self.graph, port_offsets(kept)
        outputs, roots = {p.name: p.tensor for p in graph.outputs}, np.ones((3, offsets[-1]), int)
        for port, start in zip(kept, offsets, strict=False):
            for node in graph.nodes:
                if node.output != outputs[port.fed_by] or not isinstance(node.op, Write):
                    continue
                places = start + node.op.map.flat()
                found = origins(graph, node.inputs[0], places)
                if not follows_copies or not found.keys() <= graph.producers.keys():
                    found = {node.inputs[0]: np.stack([np.arange(len(places)), places])}
                for name, (index, own) in found.items():
                    is_state = follows_copies and name in self.elements
                    roots[0, own] = _STATE if is_state else self.numbers[name]
                    roots[1, own] = self.elements[name][index] if is_state else index
        for _ in range(offsets[-1].bit_length()):  # each round doubles how far they lead
            is_open = roots[0] == _STATE
            before = roots[:, roots[1, is_open]]
            before[2] += roots[2, is_open]
            roots[:, is_open] = before
        return roots

    def _line(self, number: int) -> _Line:
        _, places, ages = self.roots[:, self.roots[0] == number]
        source, kept, depth = self.names[number], np.unique(places), int(ages.max())
        taken = {port.name for port in (*self.graph.inputs, *self.graph.outputs)}
        ports = []
        for ending, size in (("kept", len(kept)), ("history", depth * len(kept))):
            name = unused_name(f"{source} {ending}", taken | self.builder.tensors.keys())
            ports.append(Port(name, (1, size), self.builder.add_tensor(name, Tensor((1, 1, size)))))
        ring = Ring(replace(ports[1], is_state=True, fed_by=ports[0].name), ports[0])
        return _Line(ring, kept, depth, applies(self.graph.producers[source].op, EXPAND))

    def keep(self, node: Node) -> None:
        if not (line := self.lines.get(self.numbers[node.output])):
            return
        source, kept, newest = node.output, line.kept, line.ring.newest
        if line.is_cell:  # the codes are one row of their layer's output
            size = self.graph.tensors[source].size
            ((source, (row, _)),) = origins(self.graph, node.inputs[0], np.arange(size)).items()
            kept = row[kept]
        source, start = self.name_of(source), int(kept[0])
        if kept[-1] - start >= len(kept):
            self.builder.layer_name = newest.name
            start, source = 0, self.builder.packed(View(source, kept))
        self.builder.nodes.append(
            Node(newest.name, Keep(start, len(line.kept)), (source,), newest.tensor)
        )

    def _recalled(self, line: _Line, places: Array, ages: Array) -> View:
        at, oldest = np.searchsorted(line.kept, places), int(ages.max())
        step, start = int(np.gcd.reduce(oldest - ages)) or 1, int(at.min())
        count, length = int(np.ptp(ages)) // step + 1, int(np.ptp(at)) + 1
        op = Recall(line.depth, len(line.kept), oldest, step, count, start, length)
        inputs = [line.ring.past.tensor, line.ring.newest.tensor][: 1 + (ages.min() == 0)]
        tensor = self.builder.add(op, inputs, (1, count, length), " recalled")
        if line.is_cell:
            tensor = self.builder.add(Curve(EXPAND), [tensor], (1, count, length), " cell")
        return View(tensor, (oldest - ages) // step * length + at - start)

    def _parts(self, name: str) -> list[tuple[View, Array]]:
        """Views that together hold a tensor's elements, each with their places in it."""
        size = self.graph.tensors[name].size
        roots = np.zeros((3, size), int)
        for source, (index, places) in origins(self.graph, name, np.arange(size)).items():
            if source in self.elements:
                roots[:, places] = self.roots[:, self.elements[source][index]]
            else:
                roots[0, places], roots[1, places] = self.numbers[source], index
        parts = []
        for number in np.unique(roots[0]).tolist():
            is_own = roots[0] == number
            if (is_past := is_own & (roots[2] > 0)).any():
                line = self.lines[number]
                if np.isin(roots[1, is_own], line.kept).all():
                    is_past = is_own
                parts.append((self._recalled(line, *roots[1:, is_past]), np.flatnonzero(is_past)))
            if (is_new := is_own & ~is_past).any():
                parts.append((View(self.names[number], roots[1, is_new]), np.flatnonzero(is_new)))
        return sorted(parts, key=lambda part: part[1][0])

    def name_of(self, name: str) -> str:
        """The tensor that takes its place."""
        if name in self.derived and name not in self.made:
            builder, shape = self.builder, self.graph.tensors[name].shape
            builder.layer_name = name
            views, places = zip(*self._parts(name), strict=True)
            joined = concatenate(builder, views, 0)
            index = joined.index[np.argsort(np.concatenate(places))].reshape(shape)
            self.made[name] = self._shaped(builder.packed(joined.moved(index), shape), shape)
        return self.made.get(name, name)

    def _shaped(self, name: str, shape: Shape) -> str:
        node = self.builder.producer(View(name, positions(0)))
        if name not in self.numbers and not isinstance(node.op, Curve):
            self.builder.tensors[name] = Tensor(shape)
        return name


def keep_states(graph: Graph, pairs: dict[str, str]) -> Graph:
    """`pairs` has the output that follows each input. One stays if the model has no other."""
    kept = [
        replace(p, is_state=True, fed_by=pairs[p.name]) for p in graph.inputs if p.name in pairs
    ]
    if not kept:
        return graph
    outputs = [port for port in graph.outputs if port.name not in pairs.values()]
    outputs = outputs or [graph.outputs[0]]
    hidden = {port.tensor for port in graph.outputs if port not in outputs}
    rewriter = _Rewriter(graph, kept)
    for node in graph.nodes:
        if node.output not in rewriter.derived and node.output not in hidden:
            names = {name: rewriter.name_of(name) for name in node.inputs}
            rewriter.builder.nodes.append(renamed_inputs(node, names))
        rewriter.keep(node)

    nodes, rings = rewriter.builder.nodes, [line.ring for line in rewriter.lines.values()]
    inputs = tuple(port for port in graph.inputs if port.name not in pairs)
    while True:  # a ring that nothing recalls goes, and so may what only it needed
        tensors = rewriter.builder.tensors
        result = Graph(inputs, tuple(outputs), (), tensors, tuple(rings), tuple(kept))
        result = result.with_nodes(nodes)
        used = [ring for ring in rings if result.readers[ring.past.tensor]]
        if used == rings:
            return result
        rings = used
