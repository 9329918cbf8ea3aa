"""Convolutions in the blocks of dlq_vector.h, with their cycles on the ESP32-S3 and the P4."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dlq.chips.downwards import downwards
from dlq.chips.eight_bit import with_widening
from dlq.chips.mac16 import is_one_pixel
from dlq.chips.strips import Strip, copy_cycles, stage_cycles
from dlq.core.call import Symbol, Table
from dlq.core.chip import Convolution, LoopCost, Packed, Variant
from dlq.core.fixed import Array, ceil_div, round_up
from dlq.core.weights import Arithmetic, FixedWeights

# From dlq_vector.h.
LANES, BLOCK_TAIL, WINDOW_ROWS = 8, 3, 32
_UNROLLED = (8, 16, 24, 32, 40, 48, 64)  # lengths
_IN_ROWS = ((3, 3, 1), (3, 3, 3), (5, 5, 1), (5, 5, 3))  # height, width and channels
_WITH_SHORTCUT = (16, 24, 32)  # the lengths that are unrolled for one
_LARGEST_ROWS, _CACHED_WEIGHTS = 8192, 12_000
_WHOLE_WINDOWS = ((1, 3), (1, 5), (3, 3), (5, 5))

_STRIP_BYTES, _FEWEST_STRIP_PIXELS = 3584, 8


@dataclass(frozen=True)
class Unit:
    """A chip's vector unit. The costs below are the S3's, and another chip says what it adds."""

    arithmetic: Arithmetic
    c_cost: float
    watches_ride: bool = True  # beside a load, for no cycle
    has_edge_loop: bool = False  # for a depthwise window with two columns inside
    per_call: float = 0
    per_vector: float = 0  # of outputs
    per_long_sum: float = 0
    per_pass: float = 0  # of a short loop that counts by itself
    per_widened: float = 5  # vector

    def fits_blocks(self, integers: FixedWeights) -> bool:
        """Whether the shifts suit it, and each bias fits its two parts."""
        lanes, shifts = self.arithmetic.lanes, integers.shift
        are_shared = np.array_equal(shifts[::lanes].repeat(lanes)[: len(shifts)], shifts)
        return are_shared and np.abs(integers.bias).max() < (1 << 30) - (1 << 15)

    def variants(self) -> tuple[Variant, ...]:
        ways = (
            ("dlq_conv_bytes_q16", _suits_bytes, _pack_bytes, True),
            ("dlq_depthwise_lanes_q16", _suits_windows, _pack_windows, False),
            ("dlq_patches_q16", _suits_patches, _pack_patches, False),
            ("dlq_conv_rows_q16", _suits_rows, _pack_rows, False),
            ("dlq_dense_q16", _suits_dense, _pack_dense, False),
            ("dlq_pointwise_q16", _suits_in_place, _pack_dots, True),
            ("dlq_conv_q16", _suits_dots, _pack_dots, True),
        )
        *first, last = (
            Variant(name, partial(suits, self), partial(pack, self), LANES, takes_extras)
            for name, suits, pack, takes_extras in ways
        )
        return *first, downwards(last.accepts, last.pack, LANES), last


S3 = Unit(Arithmetic(lanes=LANES, bias_bits=31, has_narrow_sums=False), c_cost=0.85)
P4 = Unit(
    replace(S3.arithmetic, lanes=1),
    c_cost=1.0,
    watches_ride=False,
    has_edge_loop=True,
    per_call=8,
    per_vector=2,
    per_long_sum=1,
    per_pass=2,
    per_widened=8.5,
)
UNITS = {unit.arithmetic: unit for unit in (S3, P4)}


def in_lanes(rows: Array) -> Array:
    """[channel][term] as [group][term][lane], with zeros in the last group's spare lanes."""
    padded = np.pad(rows, ((0, -len(rows) % LANES), (0, 0)))
    return padded.reshape(-1, LANES, rows.shape[1]).swapaxes(1, 2)


def blocks(terms: Array, integers: FixedWeights, note: str) -> Table:
    """`terms` is [channel][term]."""
    tail = np.stack([integers.bias & 0x7FFF, -(integers.bias >> 15), integers.shift], axis=1)
    values = in_lanes(np.concatenate([terms, tail], axis=1)).astype(np.int16)
    return Table(
        values, note=f"for each 8 channels: {note}, the biases and the shift", alignment=16
    )


def _strip_of(conv: Convolution) -> Strip:
    if conv.window.is_pointwise and conv.groups == 1:
        return Strip.in_place(conv, round_up(conv.inputs, LANES))
    return Strip.of(conv, LANES, pads_steps=False, size=_STRIP_BYTES, fewest=_FEWEST_STRIP_PIXELS)


def _rotated(filters: Array) -> Array:
    return np.roll(filters, -2, axis=1)


def dots_loop(
    unit: Unit, length: int, form: str, is_aligned: bool, adds: bool = False
) -> tuple[Symbol, float]:
    """The loop, and its cycles for a vector of outputs. It `adds` a shortcut."""
    chunks, clamps = length // LANES, {"clamp": 2, "relu": 1, "open": 0}[form]
    if not is_aligned:
        name, cycles, riding = "unaligned", 10 * chunks + 13 + unit.per_long_sum, 0
    elif length not in (_WITH_SHORTCUT if adds else _UNROLLED):
        name, cycles, riding = "long", 9 * chunks + 9 + unit.per_long_sum, 1
    else:
        name, cycles, riding = str(length), 9 * chunks + 4, chunks - 1
    cycles += clamps + max(2 - clamps - riding * unit.watches_ride, 0) + unit.per_vector + 4 * adds
    family = f"dlq_blocks{'_shortcut' * adds}"
    return Symbol(f"{family}_{name}_{form}_pie", f"{family}_c"), cycles


def _loop_for(unit: Unit, strip: Strip, is_dense: bool) -> tuple[Symbol, LoopCost]:
    conv, is_aligned = strip.conv, is_dense or strip.step % LANES == 0
    loop, per_vector = dots_loop(unit, strip.length, conv.form, is_aligned, bool(conv.extra))

    def cycles(pixels: float, channels: int) -> float:
        groups = ceil_div(channels, LANES)
        if conv.extra:
            return 75 + stage_cycles(conv) + groups * (24 + pixels * per_vector)
        if conv.outputs % LANES:
            calls = groups * ceil_div(round(pixels), 16)
            return (
                70
                + calls * 130
                + pixels * (groups * per_vector + 5 * channels)
                + 12 * calls * min(channels, LANES)
            )
        return 65 + groups * (18 + pixels * per_vector)

    return loop, lambda pixels, channels: unit.per_call + cycles(pixels, channels)


def _pack_dots(unit: Unit, conv: Convolution, is_dense: bool = False) -> Packed:
    strip = _strip_of(conv)
    loop, cycles = _loop_for(unit, strip, is_dense)
    terms = _rotated(strip.arranged(conv.integers.values))
    params = strip.params() | {
        "loop": loop,
        "weights": blocks(terms, conv.integers, f"{strip.length} weights, the first two last"),
        "filter_step": strip.length + BLOCK_TAIL,
    }
    if conv.outputs % LANES:
        params["stage"] = Symbol("dlq_stage_outputs")
    is_aligned = conv.inputs % LANES == 0
    per_copy = (
        conv.inputs / 4 + conv.inputs // LANES % 2 if is_aligned else copy_cycles(conv.inputs)
    )
    return Packed(
        params,
        strip.cost(cycles, per_copy + unit.per_pass * ceil_div(conv.inputs, 32), unit.c_cost),
        2 * strip.elements,
        "dlq_blocks_shifted",
    )


def _pack_dense(unit: Unit, conv: Convolution) -> Packed:
    cycles = _loop_for(unit, _strip_of(conv), is_dense=True)[1]
    return replace(_pack_dots(unit, conv, is_dense=True), cost=lambda y, x, c: 30 + cycles(1, c))


def _row_layout(conv: Convolution) -> tuple[int, int]:
    """The zeros before a row in scratch, and its whole length."""
    x = conv.window.x
    before = round_up(x.pad * conv.inputs, LANES)
    return before, round_up(before + (x.size + x.pad_after) * conv.inputs, LANES)


def _pack_rows(unit: Unit, conv: Convolution) -> Packed:
    (before, row), (_, kernel_y, kernel_x, inputs) = _row_layout(conv), conv.integers.values.shape
    terms = np.pad(conv.integers.values.reshape(conv.outputs, -1), ((0, 0), (0, 1)))
    name, length = f"{kernel_y}x{kernel_x}x{inputs}_{conv.form}", terms.shape[1]
    params = Strip(conv, row, before, length, conv.window.x.outputs).params() | {
        "loop": Symbol(f"dlq_blocks_{name}_pie", "dlq_blocks_in_rows_c"),
        "weights": blocks(_rotated(terms), conv.integers, "[ky][kx][input], the first two last"),
        "filter_step": length + BLOCK_TAIL,
    }
    per_vector = length + 11 + kernel_y * (4 + (kernel_x * inputs + 6) // LANES * (inputs > 1))
    per_copy = 0.25 if conv.window.x.size * inputs % LANES == 0 else 2.5

    def cost(rows: int, columns: int, channels: int) -> float:
        products = channels / LANES * (18 + columns * per_vector)
        return 300 + rows * (130 + kernel_y * (50 + per_copy * row) + products)

    return Packed(params, cost, 2 * kernel_y * row)


def _pack_bytes(unit: Unit, conv: Convolution) -> Packed:
    assert conv.codes
    strip, zeros = _strip_of(conv), conv.codes.zeros
    codes = in_lanes(_rotated(strip.arranged(conv.codes.codes, zeros)))
    scales = np.stack([np.asarray(conv.integers.multipliers), zeros], axis=1)
    widening = {
        "widen": Symbol("dlq_widen_blocks"),
        "bytes": Table(codes, alignment=16),
        "scales": blocks(scales, conv.integers, "the multipliers, the zeros"),
    }
    return with_widening(
        _pack_dots(unit, conv), widening, 10 + strip.length * unit.per_widened / LANES, LANES
    )


def _pack_windows(unit: Unit, conv: Convolution) -> Packed:
    y, x = conv.window.y, conv.window.x
    is_unrolled = (y.kernel, x.kernel) in _WHOLE_WINDOWS and x.stride < x.span
    edges = Symbol(f"dlq_{'narrow_' * (x.kernel <= 3)}windows_pie", "dlq_windows_c")
    whole = replace(edges, name=f"dlq_windows_{y.kernel}x{x.kernel}_{conv.form}_pie")
    params = {
        "window": conv.window.params(conv.outputs),
        "loop": whole if is_unrolled else edges,
        "edge_loop": edges,
        "blocks": blocks(conv.integers.values.reshape(conv.outputs, -1), conv.integers, "[ky][kx]"),
        "low": conv.low,
        "high": conv.high,
    }
    rows, columns = y.taps_within(0, y.size)[:, None], x.taps_within(0, x.size)
    per_row = np.where((columns > 1) & (columns < 6), 4 + 2 * columns, 8 + 3 * columns)
    cycles = 19 + rows * (per_row + unit.per_pass)
    if unit.has_edge_loop:  # which also saves the 24 cycles for each group of a run
        cycles = np.where((columns == 2) & (x.kernel > 2) & (rows < 4), 5 * rows - 8, cycles)
    if is_unrolled:
        cycles = np.where(
            rows * columns == conv.window.taps,
            2 * conv.window.taps + 5.5 + 0.75 * unit.per_vector,
            cycles,
        )
    per_vector, cut = float(cycles.mean()), float(np.mean(columns < x.kernel))

    def cost(height: int, width: int, channels: int) -> float:
        groups, runs = channels / LANES, 1 + cut * width
        row = 50 + 15 * y.kernel + runs * (150 + 24 * groups) + width * groups * per_vector
        return 80 + height * row

    return Packed(params, cost)


def _pack_patches(unit: Unit, conv: Convolution) -> Packed:
    y, x, terms = conv.window.y, conv.window.x, conv.integers.values.reshape(conv.outputs, -1)
    params = {
        "window": conv.window.params(conv.outputs),
        "loop": Symbol(f"dlq_patches_{conv.form}_pie", "dlq_patches_c"),
        "blocks": blocks(terms, conv.integers, "[ky][kx][input]"),
        "low": conv.low,
        "high": conv.high,
    }
    rows, columns = (axis.taps_within(0, axis.size) for axis in (y, x))
    per_vector = float(
        12 + rows.mean() * (11 + 3 * unit.per_long_sum + columns.mean() * 9 * conv.inputs / LANES)
    )
    edges = float(np.mean(columns < x.kernel))

    def cost(height: int, width: int, channels: int) -> float:
        groups, runs = channels / LANES, 1 + edges * width
        row = 50 + 15 * y.kernel + runs * (130 + 18 * groups) + width * groups * per_vector
        return 80 + height * row

    return Packed(params, cost)


def _suits_shortcut(conv: Convolution) -> bool:
    strip, counts = _strip_of(conv), (conv.outputs, conv.shortcut_channels)
    is_aligned = not any(count % LANES for count in (*counts, strip.step))
    return conv.extra == "shortcut" and is_aligned and strip.length > LANES


def _suits_in_place(unit: Unit, conv: Convolution) -> bool:
    return _suits_dots(unit, conv) and not _strip_of(conv).column


def _suits_dots(unit: Unit, conv: Convolution) -> bool:
    if conv.extra and not _suits_shortcut(conv):
        return False
    has_whole_groups = conv.groups == 1 or conv.outputs // conv.groups % LANES == 0
    return (
        has_whole_groups
        and conv.integers.values.dtype.kind == "i"
        and unit.fits_blocks(conv.integers)
    )


def _suits_windows(unit: Unit, conv: Convolution) -> bool:
    return conv.is_depthwise and _has_windows(unit, conv)


def _suits_patches(unit: Unit, conv: Convolution) -> bool:
    is_plain = conv.groups == conv.window.x.dilation == 1 and conv.inputs % LANES == 0
    if not is_plain or conv.window.is_pointwise or not _has_windows(unit, conv):
        return False
    # A strip is filled again for each block of weights that the cache holds.
    block = max(_CACHED_WEIGHTS // conv.integers.values[0].size // LANES, 1) * LANES
    box = conv.window.y.outputs, conv.window.x.outputs, min(block, conv.outputs)
    return _pack_patches(unit, conv).cost(*box) < _pack_dots(unit, conv).cost(*box)


def _has_windows(unit: Unit, conv: Convolution) -> bool:
    axes = (conv.window.y, conv.window.x)
    return (
        conv.outputs % LANES == 0
        and conv.window.y.kernel <= WINDOW_ROWS
        and all(axis.taps_within(0, axis.size).all() for axis in axes)
        and unit.fits_blocks(conv.integers)
    )


def _suits_rows(unit: Unit, conv: Convolution) -> bool:
    is_unrolled = conv.integers.values.shape[1:] in _IN_ROWS and conv.window.x.dilation == 1
    is_small = 2 * conv.window.y.kernel * _row_layout(conv)[1] <= _LARGEST_ROWS
    return (
        is_unrolled
        and is_small
        and conv.groups == 1
        and conv.outputs % LANES == 0
        and _suits_dots(unit, conv)
    )


def _suits_dense(unit: Unit, conv: Convolution) -> bool:
    return _suits_dots(unit, conv) and is_one_pixel(conv) and conv.outputs % LANES == 0


def _suits_bytes(unit: Unit, conv: Convolution) -> bool:
    return bool(conv.codes) and _suits_dots(unit, conv)
