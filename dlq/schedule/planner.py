"""Cuts the layers into segments: the fastest plan whose arena fits a limit."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

from dlq.core.chip import Chip
from dlq.core.graph import Graph
from dlq.core.program import Plan, Program, lower, spare_bytes
from dlq.schedule import arena, cost
from dlq.schedule.dataflow import (
    find_overwrites,
    ring_candidates,
    run_segment,
    trace_flows,
)
from dlq.schedule.footprint import table_bytes
from dlq.schedule.lifetimes import find_buffers, peak_of

Cuts = tuple[tuple[int, int], ...]

_LONGEST_SEGMENT = 40
_PLACEMENT_TRIES = 6


class Planner:
    def __init__(self, graph: Graph, chip: Chip, largest_block: int = 0, in_all: int = 0) -> None:
        """Blocks may grow to `largest_block` if small ones would pass `in_all` together."""
        self.largest_block, self.in_all = largest_block, in_all
        self.graph, self.chip, self.calls = graph, chip, lower(graph, chip)
        self._spare = spare_bytes(graph, chip)
        self.flows = trace_flows(graph, self.calls)
        self.tiles = tuple(cost.choose_tile(call, chip) for call in self.calls)
        self._peaks: dict[tuple[int, int], int] = {}
        self._largest_buffers: dict[tuple[int, int], int] = {}
        self.plan: Callable[[Cuts], Plan] = cache(self._build)

    def program(self, plan: Plan) -> Program:
        return Program(self.graph, plan, self.chip)

    @cached_property
    def unstreamed(self) -> Plan:
        return self.plan(tuple((layer, layer + 1) for layer in range(len(self.calls))))

    @cached_property
    def smallest(self) -> Plan:
        """The plan with the least RAM, whatever its speed."""
        best, too_small, enough = self.unstreamed.segments, 0, self.unstreamed.peak_bytes
        while enough - too_small > max(enough // 200, 4):
            middle = (too_small + enough) // 2
            if cuts := self._fastest_cuts(middle):
                best, enough = cuts, max(map(self._peaks.__getitem__, cuts))
            else:
                too_small = middle
        # The lowest peak does not always pack best.
        least = min(self.unstreamed, self.plan(best), key=lambda plan: plan.arena_bytes)
        while least.arena_bytes > enough * 1.01 and (
            smaller := self._search(least.arena_bytes * 199 // 200)
        ):
            least = smaller
        return least

    def fastest(self, limit: int, in_blocks: bool = False) -> Plan | None:
        """The fastest plan within `limit` bytes: in one piece, or in small enough blocks."""
        if self._fits(self.unstreamed, limit, in_blocks):
            return self.unstreamed
        return self._search(limit, in_blocks) or (
            self.smallest if self._fits(self.smallest, limit, in_blocks) else None
        )

    def _fits(self, plan: Plan, limit: int, in_blocks: bool) -> bool:
        if in_blocks:
            return max(plan.block_bytes) <= self.largest_block and sum(plan.block_bytes) <= limit
        return plan.arena_bytes <= limit

    def _search(self, limit: int, in_blocks: bool = False) -> Plan | None:
        """Lowers the peak that it allows until the buffers also pack."""
        target = limit - self._spare
        largest = self.largest_block - self._spare if in_blocks else math.inf
        for attempt in range(_PLACEMENT_TRIES):
            if not (cuts := self._fastest_cuts(target, largest)):
                break
            plan = self.plan(cuts)
            if self._fits(plan, limit, in_blocks):
                return plan
            target = plan.peak_bytes - 1 - attempt * plan.peak_bytes // 20
        return None

    def _build(self, cuts: Cuts) -> Plan:
        segments = [run_segment(self.flows, *cut) for cut in cuts]
        buffers = find_buffers(self.flows, self.calls, segments, self.chip)
        split = cache(
            lambda i, rows: cost.choose_split(self.calls[i], self.chip, self.tiles[i], rows)
        )
        steps = tuple(
            replace(step, split=int(split(step.layer, step.row_count)))
            for segment in segments
            for step in segment.steps
        )
        placed, arena_bytes, blocks = arena.place(
            buffers, self._spare, self.largest_block, self.in_all
        )
        peak, when = peak_of(buffers)
        live = [b for b in buffers if any(first <= when <= last for first, last in b.spans)]
        largest = max(live, key=lambda buffer: buffer.bytes).layer
        return Plan(steps, cuts, self.tiles, tuple(placed), arena_bytes, blocks, peak, largest)

    @cached_property
    def _options(self) -> list[list[tuple[int, float, int]]]:
        """For each end: each begin, with the segment's cycles and a quick guess at its peak."""
        pairs = list(zip(self.calls, self.tiles, strict=True))
        whole = [cost.step_cycles(call, self.chip, tile, call.rows) for call, tile in pairs]
        by_rows = [call.rows * cost.step_cycles(call, self.chip, tile, 1) for call, tile in pairs]
        sizes, rows = [table_bytes(c) for c in self.calls], [c.rows for c in self.calls]
        crossing = [0] * (len(self.calls) + 1)  # bytes of the tensors that pass each boundary
        for layer, flow in enumerate(self.flows):
            for boundary in range(layer + 1, flow.last_reader + 1):
                crossing[boundary] += flow.bytes

        options: list[list[tuple[int, float, int]]] = [[]]
        for end in range(1, len(self.calls) + 1):
            options.append([])
            for begin in reversed(range(max(end - _LONGEST_SEGMENT, 0), end)):
                if end - begin > 1 and (rows[begin] == 1 or self.calls[end - 1].stands_alone):
                    continue
                cycles = whole[begin] if end - begin == 1 else sum(by_rows[begin:end])
                misses = sum(cost.segment_misses(sizes[begin:end], rows[begin:end], self.chip))
                guess = crossing[begin] + self._added_bytes(begin, end)
                options[end].append((begin, cycles + self.chip.stall_cycles(misses), guess))
        return options

    def _added_bytes(self, begin: int, end: int) -> int:
        """What a segment keeps throughout: its results, and rings that overlap from row to row."""
        rings = ring_candidates(self.flows, begin, end)
        overwrites = find_overwrites(self.flows, begin, end, rings)
        total = 0
        for layer in range(begin, end):
            flow = self.flows[layer]
            if layer in rings and 2 < flow.window_rows < flow.rows:
                total += flow.ring_bytes(flow.window_rows)
            elif flow.last_reader >= end and layer not in overwrites:
                total += flow.bytes
        return total

    def _fastest_cuts(self, limit: int, largest_buffer: float = math.inf) -> Cuts | None:
        """A shortest path. Only the segments on it are simulated, until all of them are known."""
        while True:
            best: list[tuple[float, int]] = [(0, 0)]
            for end, options in enumerate(self._options[1:], 1):
                usable = (
                    (best[begin][0] + cycles, begin)
                    for begin, cycles, guess in options
                    if self._peaks.get((begin, end), guess) <= limit
                    and self._largest_buffers.get((begin, end), 0) <= largest_buffer
                )
                best.append(min(usable, default=(math.inf, 0)))
            if best[-1][0] == math.inf:
                return None
            cuts, end = [], len(self.calls)
            while end:
                cuts.append((best[end][1], end))
                end = best[end][1]
            for cut in set(cuts) - self._peaks.keys():
                buffers = find_buffers(
                    self.flows, self.calls, [run_segment(self.flows, *cut)], self.chip
                )
                self._peaks[cut] = peak_of(buffers)[0]
                self._largest_buffers[cut] = max((buffer.bytes for buffer in buffers), default=0)
            if all(
                self._peaks[c] <= limit and self._largest_buffers[c] <= largest_buffer for c in cuts
            ):
                return tuple(reversed(cuts))
