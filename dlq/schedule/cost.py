"""Modelled time without a toolchain: tiles, the split between two cores, and flash misses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dlq.core.boards import CACHE_LINE_BYTES, CYCLES_PER_MISS
from dlq.core.call import Call
from dlq.core.program import Program, Split
from dlq.schedule.footprint import code_bytes, table_bytes

Box = tuple[int, int, int]

TILE_CYCLES = 1_000_000  # about 4 ms between yields
HAND_OVER_CYCLES = 2_000
_STEP_CYCLES, _TILE_OVERHEAD = 215, 45

# The cache has two ways of 16 KB. What exceeds the first figure is read in blocks of the second.
_RESIDENT_BYTES, _BLOCK_BYTES = 28 * 1024, 16 * 1024


def choose_tile(call: Call) -> Box:
    rows, columns, channels = call.box
    step = call.channel_step
    if call.macs and call.constant_bytes > _RESIDENT_BYTES and rows * columns > 1:
        blocks = math.ceil(call.constant_bytes / _BLOCK_BYTES)
        channels = math.ceil(channels / step / blocks) * step
    while rows > 1 and call.cost(rows, columns, channels) > TILE_CYCLES:
        rows = -(-rows // 2)
    while columns > 1 and call.cost(rows, columns, channels) > TILE_CYCLES:
        columns = -(-columns // 2)
    while channels > step and call.cost(rows, columns, channels) > TILE_CYCLES:
        channels = math.ceil(channels / step / 2) * step
    return rows, columns, channels


def box_cycles(call: Call, tile: Box, box: Box) -> float:
    """One core's cycles for a box, tile by tile."""
    ys, xs, cs = (
        [(size, count) for size, count in ((side, n // side), (n % side, 1)) if size and count]
        for n, side in zip(box, tile, strict=True)
    )
    return sum(
        ny * nx * nc * (_TILE_OVERHEAD + call.cost(y, x, c))
        for y, ny in ys
        for x, nx in xs
        for c, nc in cs
    )


def step_cycles(call: Call, tile: Box, rows: int, split: int = Split.ONE_CORE) -> float:
    """With a split: the longer half, and the hand-over."""
    box = [rows, *call.box[1:]]
    if split:
        unit = call.channel_step if split == Split.SPLIT_CHANNELS else 1
        box[split - 1] -= box[split - 1] // unit // 2 * unit
    overhead = _STEP_CYCLES + HAND_OVER_CYCLES * bool(split)
    return overhead + box_cycles(call, tile, (box[0], box[1], box[2]))


def choose_split(call: Call, tile: Box, rows: int) -> Split:
    """Each core has its own cache, so only a split by channels fetches each weight once."""
    fetch = call.constant_bytes / CACHE_LINE_BYTES * CYCLES_PER_MISS * rows / call.rows
    options = {Split.ONE_CORE: 0.0}
    if rows > 1 and not call.is_sequential:
        options[Split.SPLIT_ROWS] = fetch
    if call.box[1] > 1:
        options[Split.SPLIT_COLUMNS] = fetch
    if call.box[2] >= 2 * call.channel_step:
        options[Split.SPLIT_CHANNELS] = 0.0
    return min(options, key=lambda split: step_cycles(call, tile, rows, split) + options[split])


def segment_misses(sizes: Sequence[int], rows: Sequence[int]) -> list[float]:
    """Each layer's misses. Streamed constants that overflow the cache come again for each row."""
    if len(sizes) == 1 or sum(sizes) <= _RESIDENT_BYTES:
        return [size / CACHE_LINE_BYTES for size in sizes]
    return [size / CACHE_LINE_BYTES * count for size, count in zip(sizes, rows, strict=True)]


@dataclass(frozen=True)
class Timing:
    """Modelled, for each layer. Cycles are the pipeline's, without flash stalls."""

    cycles: list[int]
    two_core_cycles: list[int]
    flash_misses: list[int]


def estimate(program: Program) -> Timing:
    calls, plan = program.calls, program.plan
    one, two = [0.0] * len(calls), [0.0] * len(calls)
    for step in plan.steps:
        call, tile = calls[step.layer], plan.tiles[step.layer]
        one[step.layer] += step_cycles(call, tile, step.row_count)
        two[step.layer] += step_cycles(call, tile, step.row_count, step.split)
    misses = []
    for begin, end in plan.segments:
        part = calls[begin:end]
        misses += segment_misses([table_bytes(c) for c in part], [c.rows for c in part])
    misses[0] += code_bytes(calls).flash / CACHE_LINE_BYTES
    return Timing(*([round(value) for value in values] for values in (one, two, misses)))
