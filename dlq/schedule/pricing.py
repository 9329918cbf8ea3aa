"""What each segment that the planner might choose would cost, without simulating it."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from dlq.core.cache import Cache
from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import ceil_div
from dlq.core.program import Buffer, Cut
from dlq.schedule import cost
from dlq.schedule.dataflow import Flow, find_overwrites, ring_candidates
from dlq.schedule.footprint import table_bytes
from dlq.schedule.stalls import fetches, spill_cycles

_LONGEST_SEGMENT, _LONGEST_IN_ROUNDS = 40, 20
_ROUNDS = (2, 3, 4, 5, 7, 10, 14, 20)
# Constants that come again count more than their stalls: both cores and every other task wait for
# that bus, and a board may have slower memory than the estimate assumes.
_REFETCH_WEIGHT = 6
_NEVER_SPILLED = 8192  # for living long


@dataclass(frozen=True)
class Spilling:
    """The layers whose outputs lie in PSRAM, unless they are rings."""

    layers: frozenset[int] = frozenset()

    @staticmethod
    def of(flows: Sequence[Flow], largest: float, longest: float) -> "Spilling":
        """Those of more than `largest` bytes, and those that would hold RAM for more than
        `longest` layers. A layer that overwrites its input shares that one's place."""
        lasts, owners = [flow.last_reader for flow in flows], list(range(len(flows)))
        overwrites = (find_overwrites(flows, i, i + 1, set()) for i in range(len(flows)))
        for layer, source in (item for each in overwrites for item in each.items()):
            owners[layer] = owners[source]
            lasts[owners[layer]] = lasts[layer]
        return Spilling(
            frozenset(
                layer
                for layer, (flow, owner) in enumerate(zip(flows, owners, strict=True))
                if flow.bytes > largest
                or (flow.bytes > _NEVER_SPILLED and lasts[owner] - owner > longest)
            )
        )

    def takes(self, buffer: Buffer) -> bool:
        return buffer.layer in self.layers and not (buffer.is_scratch or buffer.ring_rows)


@dataclass(frozen=True)
class Option:
    cut: Cut
    cycles: float  # with stalls
    guess: int  # at its peak in internal RAM, and on the low side


class Prices:
    def __init__(
        self, flows: Sequence[Flow], calls: Sequence[Call], chip: Chip, held: Cache, is_copied: bool
    ) -> None:
        self.flows, self.calls, self.chip, self.cache = flows, calls, chip, held
        self._sizes = [table_bytes(call) for call in calls]
        miss = held.psram_miss if is_copied else held.flash_miss
        self._per_byte = miss / held.line_bytes
        self.tile = cache(
            lambda layer, spilled: cost.choose_tile(calls[layer], chip, held, spilled)
        )
        self._cycles, self.options = cache(self._layer_cycles), cache(self._all_options)
        self._reuse, self._band = cache(self._rings_and_overwrites), cache(self._widest_band)

    def refetch_cycles(self, count: int) -> float:
        return _REFETCH_WEIGHT * self._per_byte * count

    def traffic(self, layer: int, is_spilled: Callable[[int], bool]) -> tuple[int, int]:
        """The bytes that a layer reads and writes in PSRAM."""
        writers = {edge.writer for edge in self.flows[layer].inputs}
        read = sum(self.flows[writer].bytes for writer in writers if is_spilled(writer))
        return read, self.flows[layer].bytes * is_spilled(layer)

    def _layer_cycles(self, layer: int, steps: int, read: int, written: int) -> float:
        call, tile = self.calls[layer], self.tile(layer, read + written)
        rows, longer = divmod(call.rows, steps)
        cycles = (steps - longer) * cost.step_cycles(call, self.chip, tile, rows)
        cycles += longer and longer * cost.step_cycles(call, self.chip, tile, rows + 1)
        return cycles + spill_cycles(call, tile, steps, read, written, self.cache)

    def _all_options(self, spilling: Spilling) -> list[list[Option]]:
        """By the segment's end."""
        crossing = [0] * (len(self.calls) + 1)  # bytes of the tensors that pass each boundary
        for layer, flow in enumerate(self.flows):
            for boundary in range(layer + 1, flow.last_reader + 1):
                crossing[boundary] += flow.bytes * (layer not in spilling.layers)
        return [
            [
                option
                for begin in reversed(range(max(end - _LONGEST_SEGMENT, 0), end))
                if end - begin == 1
                or not (self.calls[begin].rows == 1 or self.calls[end - 1].stands_alone)
                for option in self._ways(begin, end, crossing[begin], spilling)
            ]
            for end in range(len(self.calls) + 1)
        ]

    def _ways(self, begin: int, end: int, crossing: int, spilling: Spilling) -> Iterator[Option]:
        flows, layers, held = self.flows, range(begin, end), self.cache
        rings, overwrites = self._reuse(begin, end)
        # It keeps its results throughout, and the rings that overlap from row to row.
        kept = crossing + sum(
            flows[i].ring_bytes(flows[i].window_rows)
            if i in rings and 2 < flows[i].window_rows < flows[i].rows
            else flows[i].bytes
            * (flows[i].last_reader >= end and i not in overwrites and i not in spilling.layers)
            for i in layers
        )
        traffic = [(0, 0)] * len(layers)
        if spilling.layers:
            traffic = [
                self.traffic(i, lambda j: j not in rings and j in spilling.layers) for i in layers
            ]
        sizes, spilled = self._sizes[begin:end], list(map(sum, traffic))
        may_take_rounds = sum(sizes) > held.block_bytes and 1 < len(layers) <= _LONGEST_IN_ROUNDS
        for rounds in (0, *_ROUNDS) if may_take_rounds else (0,):
            if 2 * rounds > flows[end - 1].rows:
                break
            most = rounds or (math.inf if len(layers) > 1 else 1)
            steps = [int(min(flows[i].rows, most)) for i in layers]
            cycles = sum(map(self._cycles, layers, steps, *zip(*traffic, strict=True)))
            counts = fetches(sum(sizes), spilled, steps, held)
            fetched = sum(map(int.__mul__, sizes, counts))
            cycles += self._per_byte * sum(sizes) + self.refetch_cycles(fetched - sum(sizes))
            band = self._band(begin, end, rounds) if rounds else 0
            yield Option((begin, end, rounds), cycles, max(kept, crossing + band))

    def _rings_and_overwrites(self, begin: int, end: int) -> tuple[set[int], Container[int]]:
        rings = ring_candidates(self.flows, begin, end) if end - begin > 1 else set()
        return rings, find_overwrites(self.flows, begin, end, rings)

    def _widest_band(self, begin: int, end: int, rounds: int) -> int:
        """The most that a layer reads and writes in rings, in one round."""
        flows, (rings, _) = self.flows, self._reuse(begin, end)
        sizes = {i: flows[i].ring_bytes(ceil_div(flows[i].rows, rounds)) for i in rings}
        near = ({i, *(edge.writer for edge in flows[i].inputs)} for i in range(begin, end))
        return max(sum(sizes.get(i, 0) for i in own) for own in near)
