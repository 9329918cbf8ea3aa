"""Modelled time without a toolchain: tiles, the split between two cores, and flash misses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import Shape, ceil_div, round_up
from dlq.core.graph import Op, Site, Tensor
from dlq.core.program import Program, Split
from dlq.schedule.footprint import code_bytes, table_bytes

Box = tuple[int, int, int]

TILE_CYCLES = 1_000_000  # about 4 ms between yields
_USUAL_EXPONENT = -12


def trial_call(op: Op, inputs: Sequence[Shape], output: Shape, chip: Chip) -> Call:
    """A float operator as it would run in int16, to compare costs before any range is known."""
    sources = tuple(Tensor(shape, _USUAL_EXPONENT) for shape in inputs)
    fixed, exponent = op.quantized(sources, _USUAL_EXPONENT)
    return fixed.lower(Site(sources, Tensor(output, exponent)), chip)


def choose_tile(call: Call, chip: Chip) -> Box:
    rows, columns, channels = call.box
    step = call.channel_step
    if call.macs and call.constant_bytes > chip.cache.resident_bytes and rows * columns > 1:
        blocks = math.ceil(call.constant_bytes / chip.cache.block_bytes)
        channels = min(math.ceil(channels / step / blocks) * step, channels)
    tile = (rows, columns, channels)
    while call.cost(*tile) > TILE_CYCLES:
        rows, columns, channels = tile
        halves = [(ceil_div(rows, 2), columns, channels), (rows, ceil_div(columns, 2), channels)]
        halves.append((rows, columns, round_up(ceil_div(channels, 2), step)))
        if not (halves := [half for half in halves if half < tile]):
            break
        tile = min(halves, key=lambda half: box_cycles(call, chip, half, call.box))
    return tile


def box_cycles(call: Call, chip: Chip, tile: Box, box: Box) -> float:
    """One core's cycles for a box, tile by tile."""
    ys, xs, cs = (
        [(size, count) for size, count in ((side, n // side), (n % side, 1)) if size and count]
        for n, side in zip(box, tile, strict=True)
    )
    overhead = chip.overheads.tile * (tile != call.box)
    return sum(
        ny * nx * nc * (overhead + call.cost(y, x, c))
        for y, ny in ys
        for x, nx in xs
        for c, nc in cs
    )


def step_cycles(call: Call, chip: Chip, tile: Box, rows: int, split: int = Split.ONE_CORE) -> float:
    """With a split: the longer half, and the hand-over."""
    box = [rows, *call.box[1:]]
    if split:
        unit = call.channel_step if split == Split.SPLIT_CHANNELS else 1
        box[split - 1] = ceil_div(ceil_div(box[split - 1], unit), 2) * unit
    overhead = chip.overheads.step + chip.overheads.hand_over * bool(split)
    return overhead + box_cycles(call, chip, tile, (box[0], box[1], box[2]))


def choose_split(call: Call, chip: Chip, tile: Box, rows: int) -> Split:
    """Each core has its own cache, so only a split by channels fetches each weight once."""
    fetch = chip.stall_cycles(call.constant_bytes / chip.cache.line_bytes) * rows / call.rows
    options = {Split.ONE_CORE: 0.0}
    if chip.cores == 1:
        return Split.ONE_CORE
    if rows > 1 and not call.is_sequential:
        options[Split.SPLIT_ROWS] = fetch
    if call.box[1] > 1:
        options[Split.SPLIT_COLUMNS] = fetch
    if call.box[2] >= 2 * call.channel_step:
        options[Split.SPLIT_CHANNELS] = 0.0
    return min(
        options, key=lambda split: step_cycles(call, chip, tile, rows, split) + options[split]
    )


def segment_misses(sizes: Sequence[int], rows: Sequence[int], chip: Chip) -> list[float]:
    """Each layer's misses. Streamed constants that overflow the cache come again for each row."""
    if len(sizes) == 1 or sum(sizes) <= chip.cache.resident_bytes:
        return [size / chip.cache.line_bytes for size in sizes]
    return [size / chip.cache.line_bytes * count for size, count in zip(sizes, rows, strict=True)]


@dataclass(frozen=True)
class Timing:
    """Modelled, for each layer. Cycles are the pipeline's, without flash stalls."""

    cycles: list[int]
    two_core_cycles: list[int]
    flash_misses: list[int]


def estimate(program: Program) -> Timing:
    calls, plan, chip = program.calls, program.plan, program.chip
    one, two = [0.0] * len(calls), [0.0] * len(calls)
    one[0] = two[0] = chip.overheads.inference
    for step in plan.steps:
        call, tile = calls[step.layer], plan.tiles[step.layer]
        one[step.layer] += step_cycles(call, chip, tile, step.row_count)
        two[step.layer] += step_cycles(call, chip, tile, step.row_count, step.split)
    misses = []
    for begin, end in plan.segments:
        part = calls[begin:end]
        misses += segment_misses([table_bytes(c) for c in part], [c.rows for c in part], chip)
    for layer, call in enumerate(calls):  # a recurrent layer reads its weights at every step
        if call.is_sequential and call.constant_bytes > chip.cache.resident_bytes:
            misses[layer] = table_bytes(call) / chip.cache.line_bytes * call.params["steps"]
    for layer in plan.layers_in_ram:
        misses[layer] *= 1 - calls[layer].constant_bytes / table_bytes(calls[layer])
    misses[0] += code_bytes(program).flash / chip.cache.line_bytes
    return Timing(*([round(value) for value in values] for values in (one, two, misses)))
