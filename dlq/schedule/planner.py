"""Cuts the layers into segments: the fastest plan whose arena fits a limit."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

from dlq.core.chip import Chip
from dlq.core.graph import Graph
from dlq.core.program import Buffer, Cut, Plan, Program, lower, spare_bytes
from dlq.schedule import arena, cost
from dlq.schedule.dataflow import run_segment, trace_flows
from dlq.schedule.estimate import estimate, fetched_bytes
from dlq.schedule.footprint import table_bytes
from dlq.schedule.lifetimes import find_buffers, peak_of
from dlq.schedule.parts import choose_parts, possible_parts, with_parts
from dlq.schedule.pricing import Prices, Spilling

Cuts = tuple[Cut, ...]

_PLACEMENT_TRIES = 6


class Planner:
    def __init__(
        self,
        graph: Graph,
        chip: Chip,
        largest_block: int = 0,
        in_all: int = 0,
        psram: int = 0,
        is_copied: bool = False,
    ) -> None:
        """Blocks may grow to `largest_block` if small ones would pass `in_all` together."""
        self.largest_block, self.in_all = largest_block, in_all
        self.graph, self.chip, self.calls = graph, chip, lower(graph, chip)
        self.psram, self.is_copied, self._spare = psram, is_copied, spare_bytes(graph, chip)
        self.flows = trace_flows(graph, self.calls)
        self._prices = Prices(self.flows, self.calls, chip, chip.cache_beside(psram), is_copied)
        self._buffers: dict[Cut, list[Buffer]] = {}
        self._sizes: dict[Spilling, dict[Cut, tuple[int, int]]] = {}
        self.plan: Callable[[Cuts, Spilling], Plan] = cache(self._build)

    def program(self, plan: Plan) -> Program:
        program = Program(self.graph, plan, self.chip)
        vars(program)["lowered"] = self.calls  # which would be lowered again
        return program

    def price(self, plan: Plan) -> float:
        """Its cycles, as the search weighs them."""
        program = self.program(plan)
        again = sum(fetched_bytes(program)) - sum(map(table_bytes, self.calls))
        return estimate(program).total + self._prices.refetch_cycles(again)

    def layer_by_layer(self, spilling: Spilling) -> Plan:
        return self.plan(tuple((i, i + 1, 0) for i in range(len(self.calls))), spilling)

    @property
    def unstreamed(self) -> Plan:
        return self.layer_by_layer(Spilling())

    @cached_property
    def smallest(self) -> Plan:
        """The plan with the least RAM, whatever its speed."""
        best, too_small, enough = tuple(self.unstreamed.cuts), 0, self.unstreamed.peak_bytes
        while enough - too_small > max(enough // 200, 4):
            middle = (too_small + enough) // 2
            if cuts := self._fastest_cuts(middle, math.inf, Spilling(), has_rounds=False):
                best, enough = cuts, max(self._sizes[Spilling()][cut][0] for cut in cuts)
            else:
                too_small = middle
        # The lowest peak does not always pack best.
        least = min(self.unstreamed, self.plan(best, Spilling()), key=lambda plan: plan.arena_bytes)
        while least.arena_bytes > enough * 1.01 and (
            smaller := self._search(least.arena_bytes * 199 // 200, False, Spilling(), False)
        ):
            least = smaller
        return least

    def fastest(self, limit: int, in_blocks: bool = False) -> Plan | None:
        """The fastest plan within `limit` bytes: in one piece, or in small enough blocks."""
        if self._fits(self.unstreamed, limit, in_blocks):
            return self.unstreamed
        for has_rounds in (True, False):  # single rows pack more tightly
            if plan := self._search(limit, in_blocks, Spilling(), has_rounds):
                return plan
        return self.smallest if self._fits(self.smallest, limit, in_blocks) else None

    def spilled(self, spilling: Spilling, may_stream: bool) -> Plan | None:
        """The fastest with one block of internal RAM, and one of PSRAM."""
        if may_stream:
            return self._search(self.largest_block, False, spilling)
        plan = self.layer_by_layer(spilling)
        return plan if self._fits(plan, self.largest_block, False) else None

    def _fits(self, plan: Plan, limit: int, in_blocks: bool) -> bool:
        if in_blocks:
            return max(plan.block_bytes) <= self.largest_block and sum(plan.block_bytes) <= limit
        return plan.arena_bytes - plan.psram_bytes <= limit

    def _search(
        self, limit: int, in_blocks: bool, spilling: Spilling, has_rounds: bool = True
    ) -> Plan | None:
        """Lowers the peak that it allows until the buffers also pack."""
        target = limit - self._spare
        largest = self.largest_block - self._spare if in_blocks else math.inf
        for attempt in range(_PLACEMENT_TRIES):
            if not (cuts := self._fastest_cuts(target, largest, spilling, has_rounds)):
                break
            plan = self.plan(cuts, spilling)
            if self._fits(plan, limit, in_blocks):
                return plan
            target = plan.peak_bytes - 1 - attempt * plan.peak_bytes // 20
        return None

    def _build(self, cuts: Cuts, spilling: Spilling) -> Plan:
        segments = [run_segment(self.flows, *cut) for cut in cuts]
        buffers = find_buffers(self.flows, self.calls, segments, self.chip)
        outside = {i for b in buffers if spilling.takes(b) for i in (b.layer, *b.overwriters)}
        tiles = tuple(
            self._prices.tile(layer, sum(self._prices.traffic(layer, outside.__contains__)))
            for layer in range(len(self.calls))
        )
        split = cache(lambda i, rows: cost.choose_split(self.calls[i], self.chip, tiles[i], rows))
        steps = tuple(
            replace(step, split=int(split(step.layer, step.row_count)))
            for segment in segments
            for step in segment.steps
        )
        possible = possible_parts(buffers, self.flows, self.calls, self.chip)
        buffers = with_parts(buffers, choose_parts(buffers, possible, spilling.takes))
        inside = [buffer for buffer in buffers if not spilling.takes(buffer)]
        if outside:
            placed, arena_bytes, blocks = arena.place_apart(
                inside, list(filter(spilling.takes, buffers)), self._spare
            )
        else:
            placed, arena_bytes, blocks = arena.place(
                buffers, self._spare, self.largest_block, self.in_all
            )
        peak, when = peak_of(inside)
        live = [b for b in buffers if any(first <= when <= last for first, last in b.spans)]
        largest = max(live, key=lambda buffer: buffer.bytes).layer
        segments_of, rounds = tuple(cut[:2] for cut in cuts), tuple(cut[2] for cut in cuts)
        plan = Plan(steps, segments_of, tiles, tuple(placed), arena_bytes, blocks, peak, largest)
        plan = replace(plan, rounds=rounds, psram_blocks=int(bool(outside)))
        return replace(plan, psram=self.psram, is_copied=self.is_copied)

    def _measure(self, cut: Cut, spilling: Spilling) -> tuple[int, int]:
        """A segment's peak in internal RAM, and its largest buffer there."""
        if cut not in self._buffers:
            segment = run_segment(self.flows, *cut)
            self._buffers[cut] = find_buffers(self.flows, self.calls, [segment], self.chip)
        inside = [buffer for buffer in self._buffers[cut] if not spilling.takes(buffer)]
        return peak_of(inside)[0], max((buffer.bytes for buffer in inside), default=0)

    def _fastest_cuts(
        self, limit: int, largest: float, spilling: Spilling, has_rounds: bool
    ) -> Cuts | None:
        """A shortest path. Only the segments on it are simulated, until all of them are known."""
        known = self._sizes.setdefault(spilling, {})

        def may_fit(cut: Cut, guess: int = 0) -> bool:
            peak, buffer = known.get(cut, (guess, 0))
            return peak <= limit and buffer <= largest and (has_rounds or not cut[2])

        usable = [
            {option.cut: option.cycles for option in options if may_fit(option.cut, option.guess)}
            for options in self._prices.options(spilling)
        ]
        best: list[tuple[float, Cut]] = [(0, (0, 0, 0))]
        while True:
            for options in usable[len(best) :]:
                totals = ((best[cut[0]][0] + cycles, cut) for cut, cycles in options.items())
                best.append(min(totals, default=(math.inf, (0, 0, 0))))
            if best[-1][0] == math.inf:
                return None
            cuts, end = [], len(self.calls)
            while end:
                cuts.append(best[end][1])
                end = cuts[-1][0]
            known |= {cut: self._measure(cut, spilling) for cut in cuts if cut not in known}
            if not (failed := [cut for cut in cuts if not may_fit(cut)]):
                return tuple(reversed(cuts))
            for cut in failed:
                del usable[cut[1]][cut]
            del best[failed[-1][1] :]
