"""Convolutions in the blocks of dlq_vector.h, with their cycles on the ESP32-S3."""

from dataclasses import replace

import numpy as np

from dlq.chips.eight_bit import with_widening
from dlq.chips.mac16 import is_one_pixel
from dlq.chips.strips import Strip, copy_cycles, stage_cycles
from dlq.core.call import Symbol, Table
from dlq.core.chip import Convolution, LoopCost, Packed, Variant
from dlq.core.fixed import Array, ceil_div, round_up
from dlq.core.weights import Arithmetic, FixedWeights

# From dlq_vector.h.
LANES, BLOCK_TAIL, WINDOW_ROWS, LONGEST_UNROLLED = 8, 3, 32, 48
_IN_ROWS = ((3, 3, 1), (3, 3, 3), (5, 5, 1), (5, 5, 3))  # height, width and channels
_WITH_SHORTCUT = (16, 24, 32)  # the lengths that are unrolled for one
_LARGEST_ROWS, _CACHED_WEIGHTS = 8192, 12_000
_WHOLE_WINDOWS = ((1, 3), (1, 5), (3, 3), (5, 5))

ARITHMETIC = Arithmetic(lanes=LANES, bias_bits=31, has_narrow_sums=False)
C_COST = 0.85
_STRIP_BYTES, _FEWEST_STRIP_PIXELS = 3584, 8


def fits_blocks(integers: FixedWeights) -> bool:
    """Whether each group shares a shift, and each bias fits its two parts."""
    shared = integers.shift[::LANES].repeat(LANES)[: len(integers.shift)]
    return np.array_equal(shared, integers.shift) and np.abs(integers.bias).max() < (1 << 30) - (
        1 << 15
    )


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


def _loop_for(strip: Strip, is_dense: bool) -> tuple[Symbol, LoopCost]:
    conv, chunks = strip.conv, strip.length // LANES
    operations = 1 if conv.form == "relu" else 2 * (conv.form == "clamp")
    watches = {"clamp": 0, "relu": 1, "open": 2}[conv.form]
    if strip.step % LANES and not is_dense:
        name, per_vector = "unaligned", 10 * chunks + 13 + operations + watches
    elif strip.length > LONGEST_UNROLLED or (conv.extra and strip.length not in _WITH_SHORTCUT):
        name, per_vector = "long", 9 * chunks + 9 + operations + max(watches - 1, 0)
    else:
        name, per_vector = (
            str(strip.length),
            9 * chunks + 4 + operations + max(watches - chunks + 1, 0),
        )

    def cycles(pixels: float, channels: int) -> float:
        groups = ceil_div(channels, LANES)
        if conv.extra:
            return 75 + stage_cycles(conv) + groups * (24 + pixels * (per_vector + 4))
        if conv.outputs % LANES:
            calls = groups * ceil_div(round(pixels), 16)
            return (
                70
                + calls * 130
                + pixels * (groups * per_vector + 5 * channels)
                + 12 * calls * min(channels, LANES)
            )
        return 65 + groups * (18 + pixels * per_vector)

    family = f"dlq_blocks{'_shortcut' * bool(conv.extra)}"
    return Symbol(f"{family}_{name}_{conv.form}_pie", f"{family}_c"), cycles


def _pack_dots(conv: Convolution, is_dense: bool = False) -> Packed:
    strip = _strip_of(conv)
    loop, cycles = _loop_for(strip, is_dense)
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
    return Packed(params, strip.cost(cycles, per_copy, C_COST), 2 * strip.elements)


def _pack_dense(conv: Convolution) -> Packed:
    cycles = _loop_for(_strip_of(conv), is_dense=True)[1]
    return replace(_pack_dots(conv, is_dense=True), cost=lambda y, x, c: 30 + cycles(1, c))


def _row_layout(conv: Convolution) -> tuple[int, int]:
    """The zeros before a row in scratch, and its whole length."""
    x = conv.window.x
    before = round_up(x.pad * conv.inputs, LANES)
    return before, round_up(before + (x.size + x.pad_after) * conv.inputs, LANES)


def _pack_rows(conv: Convolution) -> Packed:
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


def _pack_bytes(conv: Convolution) -> Packed:
    assert conv.codes
    strip, zeros = _strip_of(conv), conv.codes.zeros
    codes = in_lanes(_rotated(strip.arranged(conv.codes.codes, zeros)))
    scales = np.stack([np.asarray(conv.integers.multipliers), zeros], axis=1)
    widening = {
        "widen": Symbol("dlq_widen_blocks"),
        "bytes": Table(codes, alignment=16),
        "scales": blocks(scales, conv.integers, "the multipliers, the zeros"),
    }
    return with_widening(_pack_dots(conv), widening, 10 + strip.length * 7 / LANES, LANES)


def _pack_windows(conv: Convolution) -> Packed:
    y, x = conv.window.y, conv.window.x
    is_unrolled = (y.kernel, x.kernel) in _WHOLE_WINDOWS and x.stride < x.span
    name = f"{y.kernel}x{x.kernel}_{conv.form}_" * is_unrolled
    params = {
        "window": conv.window.params(conv.outputs),
        "loop": Symbol(f"dlq_windows_{name}pie", "dlq_windows_c"),
        "blocks": blocks(conv.integers.values.reshape(conv.outputs, -1), conv.integers, "[ky][kx]"),
        "low": conv.low,
        "high": conv.high,
    }
    rows, columns = y.taps_within(0, y.size)[:, None], x.taps_within(0, x.size)
    cycles = 19 + rows * np.where((columns > 1) & (columns < 6), 4 + 2 * columns, 8 + 3 * columns)
    if is_unrolled:
        cycles = np.where(rows * columns == conv.window.taps, 2 * conv.window.taps + 5.5, cycles)
    per_vector, edges = float(cycles.mean()), float(np.mean(columns < x.kernel))

    def cost(height: int, width: int, channels: int) -> float:
        groups, runs = channels / LANES, 1 + edges * width
        row = 50 + 15 * y.kernel + runs * (150 + 24 * groups) + width * groups * per_vector
        return 80 + height * row

    return Packed(params, cost)


def _pack_patches(conv: Convolution) -> Packed:
    y, x, terms = conv.window.y, conv.window.x, conv.integers.values.reshape(conv.outputs, -1)
    params = {
        "window": conv.window.params(conv.outputs),
        "loop": Symbol(f"dlq_patches_{conv.form}_pie", "dlq_patches_c"),
        "blocks": blocks(terms, conv.integers, "[ky][kx][input]"),
        "low": conv.low,
        "high": conv.high,
    }
    rows, columns = (axis.taps_within(0, axis.size) for axis in (y, x))
    per_vector = float(12 + rows.mean() * (11 + columns.mean() * 9 * conv.inputs / LANES))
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


def _suits_in_place(conv: Convolution) -> bool:
    return _suits_dots(conv) and not _strip_of(conv).column


def _suits_dots(conv: Convolution) -> bool:
    if conv.extra and not _suits_shortcut(conv):
        return False
    has_whole_groups = conv.groups == 1 or conv.outputs // conv.groups % LANES == 0
    return (
        has_whole_groups and conv.integers.values.dtype.kind == "i" and fits_blocks(conv.integers)
    )


def _suits_windows(conv: Convolution) -> bool:
    return conv.is_depthwise and _has_windows(conv)


def _suits_patches(conv: Convolution) -> bool:
    is_plain = conv.groups == conv.window.x.dilation == 1 and conv.inputs % LANES == 0
    if not is_plain or conv.window.is_pointwise or not _has_windows(conv):
        return False
    # A strip is filled again for each block of weights that the cache holds.
    block = max(_CACHED_WEIGHTS // conv.integers.values[0].size // LANES, 1) * LANES
    box = conv.window.y.outputs, conv.window.x.outputs, min(block, conv.outputs)
    return _pack_patches(conv).cost(*box) < _pack_dots(conv).cost(*box)


def _has_windows(conv: Convolution) -> bool:
    axes = (conv.window.y, conv.window.x)
    return (
        conv.outputs % LANES == 0
        and conv.window.y.kernel <= WINDOW_ROWS
        and all(axis.taps_within(0, axis.size).all() for axis in axes)
        and fits_blocks(conv.integers)
    )


def _suits_rows(conv: Convolution) -> bool:
    is_unrolled = conv.integers.values.shape[1:] in _IN_ROWS and conv.window.x.dilation == 1
    is_small = 2 * conv.window.y.kernel * _row_layout(conv)[1] <= _LARGEST_ROWS
    return (
        is_unrolled
        and is_small
        and conv.groups == 1
        and conv.outputs % LANES == 0
        and _suits_dots(conv)
    )


def _suits_dense(conv: Convolution) -> bool:
    return _suits_dots(conv) and is_one_pixel(conv) and conv.outputs % LANES == 0


VARIANTS = (
    Variant(
        "dlq_conv_bytes_q16",
        lambda conv: bool(conv.codes) and _suits_dots(conv),
        _pack_bytes,
        LANES,
        takes_extras=True,
    ),
    Variant("dlq_depthwise_lanes_q16", _suits_windows, _pack_windows, LANES),
    Variant("dlq_patches_q16", _suits_patches, _pack_patches, LANES),
    Variant("dlq_conv_rows_q16", _suits_rows, _pack_rows, LANES),
    Variant("dlq_dense_q16", _suits_dense, _pack_dense, LANES),
    Variant(
        "dlq_pointwise_q16",
        _suits_in_place,
        _pack_dots,
        LANES,
        takes_extras=True,
    ),
    Variant("dlq_conv_q16", _suits_dots, _pack_dots, LANES, takes_extras=True),
)
