"""Modelled time without a toolchain: tiles, and the split between two cores."""

import math
from collections.abc import Sequence

from dlq.core.cache import Cache
from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import Shape, ceil_div, round_up
from dlq.core.graph import Op, Site, Tensor
from dlq.core.program import Split

Box = tuple[int, int, int]

TILE_CYCLES = 1_000_000  # about 4 ms between yields
_USUAL_EXPONENT = -12


def trial_call(op: Op, inputs: Sequence[Shape], output: Shape, chip: Chip) -> Call:
    """A float operator as it would run in int16, to compare costs before any range is known."""
    sources = tuple(Tensor(shape, _USUAL_EXPONENT) for shape in inputs)
    fixed, exponent = op.quantized(sources, _USUAL_EXPONENT)
    return fixed.lower(Site(sources, Tensor(output, exponent)), chip)


def choose_tile(call: Call, chip: Chip, cache: Cache | None = None, spilled_bytes: int = 0) -> Box:
    """What it reads and writes in PSRAM, `spilled_bytes`, shares the cache with its constants.

    Firmware may lack a larger `cache` than the chip's usual one, as Arduino's does. So only a
    kernel that reads each constant once in a tile counts on that for them.
    """
    (rows, columns, channels), step, cache = call.box, call.channel_step, cache or chip.cache
    is_spilled = bool(call.macs and spilled_bytes)
    if is_spilled:
        fitting = rows * cache.spill_bytes // spilled_bytes
        # Weights that pass through once need no room, and widening them is worth more rows.
        rows = max(min(fitting * (2 if call.reads_constants_once else 1), rows), 1)
    cache = cache if call.reads_constants_once else chip.cache
    room = cache.resident_bytes - cache.spill_bytes * is_spilled
    if call.macs and call.constant_bytes > room and call.rows * columns > 1:
        blocks = math.ceil(call.constant_bytes / cache.block_bytes)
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
    fetch = chip.fetch_cycles(call.constant_bytes) * rows / call.rows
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
