"""A graph ready to emit: its calls, the order of their rows, and where each buffer lies."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from dlq.core.cache import Cache
from dlq.core.call import Call, unpriced, with_field
from dlq.core.chip import Chip
from dlq.core.fixed import round_up
from dlq.core.graph import Graph, Ring
from dlq.core.saturation import watches
from dlq.core.stored import stored

_STATE_HEADER, _RING_HEADER, _STATE_READ_AHEAD = 12, 4, 16  # dlq_state_header and dlq_ring


Cut = tuple[int, int, int]  # a segment's first layer, its end, and its rounds
Parts = tuple[tuple[int, int], ...]  # of a Concat: each input that lies in it, and its layer


class Split(IntEnum):
    """How two cores share a step, as dlq_split."""

    ONE_CORE = 0
    SPLIT_ROWS = 1
    SPLIT_COLUMNS = 2
    SPLIT_CHANNELS = 3


@stored("Step")
@dataclass(frozen=True)
class Step:
    layer: int
    first_row: int
    row_count: int
    split: int = Split.ONE_CORE


@stored("Buffer")
@dataclass(frozen=True)
class Buffer:
    """A layer's output or scratch in the arena."""

    layer: int
    is_scratch: bool
    bytes: int
    ring_rows: int  # 0 for a whole tensor
    spans: tuple[tuple[int, int], ...]  # the first and last step of each stretch of its life
    overwriters: tuple[int, ...] = ()  # layers that write their output over it, in turn
    offset: int = 0
    block: int = 0
    block_offset: int = 0
    parts: Parts = ()

    @property
    def writers(self) -> tuple[int, ...]:
        return self.layer, *self.overwriters, *(layer for _, layer in self.parts)


@dataclass(frozen=True)
class Part:
    """Where an input of a Concat lies in its output, in elements."""

    start: int
    pixel_step: int  # 0 where it lies in one piece

    @staticmethod
    def of(concat: Call, position: int) -> "Part":
        rows, columns, _ = concat.box
        return Part(concat.parts[position], concat.row_size // columns * (rows * columns > 1))


@stored("Plan")
@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    segments: tuple[tuple[int, int], ...]  # ranges of layers; several in one are streamed
    tiles: tuple[tuple[int, int, int], ...]  # for each layer: rows, columns, channels
    buffers: tuple[Buffer, ...]
    arena_bytes: int
    block_bytes: tuple[int, ...]
    peak_bytes: int  # the most that is live at once
    peak_layer: int
    layers_in_ram: tuple[int, ...] = ()  # whose constants lie in internal RAM
    rounds: tuple[int, ...] = ()  # in how many each segment is made; 0, or none, is row by row
    psram: int = 0  # bytes on the board
    psram_blocks: int = 0  # the last ones lie there
    is_copied: bool = False  # and so does a copy of the constants

    @property
    def cuts(self) -> list["Cut"]:
        rounds = self.rounds or (0,) * len(self.segments)
        return [(*segment, count) for segment, count in zip(self.segments, rounds, strict=True)]

    @property
    def psram_bytes(self) -> int:
        """Of the arena."""
        return sum(self.block_bytes[len(self.block_bytes) - self.psram_blocks :])

    def is_in_psram(self, buffer: Buffer) -> bool:
        return buffer.block >= len(self.block_bytes) - self.psram_blocks

    @property
    def is_streamed(self) -> bool:
        return any(end - begin > 1 for begin, end in self.segments)


@dataclass(frozen=True)
class StateLayout:
    """The memory that a model keeps between calls."""

    offsets: dict[Ring, int]
    bytes: int

    @staticmethod
    def of(graph: Graph) -> "StateLayout":
        offsets, at = {}, _STATE_HEADER
        for ring in graph.rings:
            slots = (ring.past.size + ring.newest.size) * graph.tensors[ring.past.tensor].item_bytes
            at += round_up(ring.past.size // ring.newest.size + 1, 4)  # each slot's offset
            offsets[ring], at = at, at + _RING_HEADER + round_up(slots, 4)
        return StateLayout(offsets, (at + _STATE_READ_AHEAD) * bool(offsets))


@stored("Program")
@dataclass(frozen=True, eq=False)
class Program:
    """Layer i is node i of the graph."""

    graph: Graph
    plan: Plan
    chip: Chip

    @property
    def cache(self) -> Cache:
        return self.chip.cache_beside(self.plan.psram)

    @cached_property
    def calls(self) -> list[Call]:
        """As the plan lays their outputs out."""
        calls = list(self.lowered)
        for buffer in (each for each in self.plan.buffers if each.parts):
            concat = calls[buffer.layer]
            in_place = sum(1 << position for position, _ in buffer.parts)
            concat = replace(concat, params=concat.params | {"in_place": in_place}, cost=unpriced)
            calls[buffer.layer] = replace(concat, cost=self.chip.price(concat))
        for layer, part in self.parts.items():
            if part.pixel_step:
                params = with_field(calls[layer].params, calls[layer].pixel_step, part.pixel_step)
                calls[layer] = replace(calls[layer], params=params)
        return calls

    @cached_property
    def lowered(self) -> list[Call]:
        return lower(self.graph, self.chip)

    @cached_property
    def parts(self) -> dict[int, Part]:
        """The layers that write into a Concat's output."""
        return {
            layer: Part.of(self.lowered[buffer.layer], position)
            for buffer in self.plan.buffers
            for position, layer in buffer.parts
        }

    def is_among_others(self, layer: int) -> bool:
        """Whether its output shares pixels with others, and so shows only in its Concat's."""
        return layer in self.parts and bool(self.parts[layer].pixel_step)

    @cached_property
    def homes(self) -> dict[str, Buffer]:
        """The buffer of each tensor in the arena."""
        return {
            self.graph.nodes[layer].output: buffer
            for buffer in self.plan.buffers
            if not buffer.is_scratch
            for layer in buffer.writers
        }

    @cached_property
    def state_layout(self) -> StateLayout:
        return StateLayout.of(self.graph)

    @cached_property
    def scratch(self) -> dict[int, Buffer]:
        return {buffer.layer: buffer for buffer in self.plan.buffers if buffer.is_scratch}


def lower(graph: Graph, chip: Chip) -> list[Call]:
    watched, calls = watches(graph), []
    for node in graph.nodes:
        watch = watched[node.output]
        call = node.op.lower(replace(graph.site(node), watch=watch), chip)
        calls.append(replace(call, watch=watch, cost=chip.price(call)))
    return calls


def spare_bytes(graph: Graph, chip: Chip) -> int:
    """After an arena's buffers: what kernels may read ahead, which also holds the offsets."""
    return max(chip.read_ahead, round_up(chip.alignment - 4 + 2 * len(graph.nodes), 4))
