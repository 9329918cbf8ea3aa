"""Products of two computed matrices, on the dot products of dlq_arch.h."""

from dlq.chips import mac16, pie
from dlq.chips.strips import copy_cycles
from dlq.core.chip import Chip, Packed, loop_form
from dlq.core.component import layout_of
from dlq.core.fixed import INT16_MAX, INT16_MIN, Shape, Watch, ceil_div, round_up

_BLOCK_BYTES, _COPIED_ROWS, _FEWEST_ON_VECTORS = 2048, 16, 8


def pack_matmul(
    chip: Chip, box: Shape, depth: int, shift: int, watch: Watch
) -> tuple[str, int, Packed]:
    """The kernel, its channel step, and what it takes."""
    unit = pie.UNITS.get(chip.arithmetic)
    if (
        unit
        and box[2] % pie.LANES == 0
        and box[1] >= _FEWEST_ON_VECTORS
        and depth > 2
        and shift < 30
    ):
        return "dlq_matmul_lanes_q16", pie.LANES, _pack_blocks(unit, depth, shift, watch)
    return "dlq_matmul_q16", 1, _pack_dots(chip, box, depth, shift, watch)


def _pack_blocks(unit: pie.Unit, depth: int, shift: int, watch: Watch) -> Packed:
    length, form = round_up(depth, pie.LANES), loop_form(INT16_MIN, INT16_MAX, watch)
    loop, per_vector = pie.dots_loop(unit, length, form, length == depth)
    per_channel = 130 + (4 + unit.per_pass) * depth

    def cost(matrices: int, pixels: int, channels: int) -> float:
        return 100 + matrices * channels * (per_channel + (180 + pixels * per_vector) / pie.LANES)

    params = {"loop": loop, "stage": (1 << shift >> 1, 0, shift), "length": length}
    return Packed(params, cost, 2 * pie.LANES * (length + pie.BLOCK_TAIL))


def _pack_dots(chip: Chip, box: Shape, depth: int, shift: int, watch: Watch) -> Packed:
    length = max(round_up(depth, 4), mac16.SHORTEST_LENGTH)
    block = min(max(_BLOCK_BYTES // (2 * length), 4), box[2])
    rows = 0 if depth % 2 == 0 and length - depth <= 2 else min(_COPIED_ROWS, box[1])
    name = "wide" if length <= mac16.WIDE_LENGTH and box[1] > 3 else "long"
    form = loop_form(INT16_MIN, INT16_MAX, watch)
    loop, cycles = chip.dots_loop(name, "wide", form, length)

    def cost(matrices: int, pixels: int, channels: int) -> float:
        blocks, calls = ceil_div(channels, block), ceil_div(pixels, rows or pixels)
        copies = channels * 2.8 * depth + blocks * (
            pixels * copy_cycles(depth) + 130 * calls
        ) * bool(rows)
        products = blocks * (
            160 + 9 * depth + calls * cycles(pixels / calls, ceil_div(channels, blocks))
        )
        return 150 + 6 * block + matrices * (60 + copies + products)

    params = {
        "loop": loop,
        "stage": (1 << shift >> 1, 0, shift),
        "length": length,
        "block": block,
        "rows": rows,
    }
    halfwords = (rows + block) * length + mac16.WEIGHTS_BEFORE + mac16.WEIGHTS_AFTER
    return Packed(params, cost, (block + 1) * layout_of("dlq_channel").itemsize + 2 * halfwords)
