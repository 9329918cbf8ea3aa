"""Which rows each layer needs from the others, and the order in which a segment makes them.

A segment is a run of layers that advance together. A tensor that lives within one needs only a
ring of rows. A segment of one layer is ordinary layer-by-layer execution.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dlq.core.call import Call
from dlq.core.fixed import ceil_div
from dlq.core.graph import Graph
from dlq.core.program import Step

_NEVER = 1 << 40


@dataclass(frozen=True)
class Edge:
    """For row y, `reader` needs `writer`'s rows up to last[y]; from y on, none below first[y]."""

    writer: int
    reader: int
    position: int  # among its inputs
    first: list[int]
    last: list[int]


@dataclass
class Flow:
    """One layer's output."""

    rows: int
    bytes: int  # 0 for the caller's arrays
    can_ring: bool
    inputs: list[Edge] = field(default_factory=list)
    readers: list[Edge] = field(default_factory=list)
    overwritable: list[int] = field(default_factory=list)  # layers whose output it may reuse
    window_rows: int = 1  # the most rows that a reader needs at once

    @property
    def last_reader(self) -> int:
        return self.readers[-1].reader if self.readers else -1

    def ring_bytes(self, rows: int) -> int:
        return rows * self.bytes // self.rows


def trace_flows(graph: Graph, calls: Sequence[Call]) -> list[Flow]:
    writers = {node.output: layer for layer, node in enumerate(graph.nodes)}
    flows: list[Flow] = []
    for layer, (node, call) in enumerate(zip(graph.nodes, calls, strict=True)):
        tensor, is_port = graph.tensors[node.output], node.output in graph.port_tensors
        size = 0 if is_port else tensor.size * tensor.item_bytes
        flow = Flow(call.rows, size, not is_port and not call.is_sequential)
        for position, (name, reads) in enumerate(zip(node.inputs, call.reads, strict=True)):
            if (writer := writers.get(name)) is None:
                continue
            source, made = flows[writer], calls[writer]
            source.can_ring &= reads.row_size == made.row_size
            first = np.minimum.accumulate(reads.first[::-1])[::-1]
            last = np.minimum(
                ((reads.last + 1) * reads.row_size - 1) // made.row_size, made.rows - 1
            )
            if made.is_sequential:
                last = np.full(call.rows, made.rows - 1)
            edge = Edge(writer, layer, position, [*first.tolist(), _NEVER], last.tolist())
            source.window_rows = max(source.window_rows, int((last - first).max()) + 1)
            source.readers.append(edge)
            flow.inputs.append(edge)
            if position in call.in_place and source.bytes == size:
                flow.overwritable.append(writer)
        flows.append(flow)
    return flows


@dataclass(frozen=True)
class Segment:
    begin: int
    end: int
    steps: list[Step]
    rings: dict[int, int]  # layer to the rows that its ring holds
    overwrites: dict[int, int]  # layer to the earlier layer whose buffer it takes over


def ring_candidates(flows: Sequence[Flow], begin: int, end: int) -> set[int]:
    return {i for i in range(begin, end) if flows[i].can_ring and flows[i].last_reader < end}


def find_overwrites(flows: Sequence[Flow], begin: int, end: int, rings: set[int]) -> dict[int, int]:
    """A whole output may take over an earlier whole tensor that nothing else still reads."""
    return {
        layer: source
        for layer in range(begin, end)
        for source in flows[layer].overwritable
        if layer not in rings
        and source < begin
        and all(edge.reader < begin or edge.reader == layer for edge in flows[source].readers)
    }


def run_segment(flows: Sequence[Flow], begin: int, end: int, rounds: int = 0) -> Segment:
    """Makes each row only when a later one needs it, which keeps rings as short as can be.

    In `rounds`, each layer makes all the rows that a share of the segment's outputs needs at once.
    """
    if end - begin == 1:
        whole = [Step(begin, 0, flows[begin].rows)]
        return Segment(begin, end, whole, {}, find_overwrites(flows, begin, end, set()))

    done = dict.fromkeys(range(begin, end), 0)
    held = dict.fromkeys(ring_candidates(flows, begin, end), 1)
    order: list[int] = []

    def make(layer: int, until: int) -> None:
        count, done[layer] = until - done[layer], until
        order.extend([layer] * count)
        if layer in held:
            oldest = min(edge.first[done[edge.reader]] for edge in flows[layer].readers)
            held[layer] = max(held[layer], until - oldest, count)

    def make_row(layer: int) -> None:
        for edge in flows[layer].inputs:
            while edge.writer >= begin and done[edge.writer] <= edge.last[done[layer]]:
                make_row(edge.writer)
        make(layer, done[layer] + 1)

    ends = [i for i in done if all(edge.reader >= end for edge in flows[i].readers)]
    for number in range(1, rounds + 1):
        needed = done | {i: ceil_div(flows[i].rows * number, rounds) for i in ends}
        for layer in reversed(needed):
            for edge in flows[layer].inputs:
                if edge.writer >= begin:
                    last = max(edge.last[done[layer] : needed[layer]], default=-1)
                    needed[edge.writer] = max(needed[edge.writer], last + 1)
        for layer, until in needed.items():
            make(layer, until)

    # The ends of the segment advance in proportion, so that none holds the others' rows for long.
    waiting = [] if rounds else [(0.0, i) for i in ends]
    while waiting:
        _, layer = heapq.heappop(waiting)
        make_row(layer)
        if done[layer] < flows[layer].rows:
            heapq.heappush(waiting, (done[layer] / flows[layer].rows, layer))
    for layer in reversed(done):  # rows that a stride or a crop leaves unread
        while done[layer] < flows[layer].rows:
            make_row(layer)

    rings = {layer: rows for layer, rows in held.items() if rows < flows[layer].rows}
    overwrites = find_overwrites(flows, begin, end, set(rings))
    return Segment(begin, end, _merge_rows(order, rings), rings, overwrites)


def _merge_rows(order: list[int], rings: dict[int, int]) -> list[Step]:
    steps: list[Step] = []
    done = dict.fromkeys(order, 0)
    for layer in order:
        last = steps[-1] if steps else None
        if last and last.layer == layer and last.row_count < rings.get(layer, _NEVER):
            steps[-1] = Step(layer, last.first_row, last.row_count + 1)
        else:
            steps.append(Step(layer, done[layer], 1))
        done[layer] += 1
    return steps
