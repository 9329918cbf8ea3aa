"""Convolutions in the layouts of the MAC16 loops, with their cycles on the ESP32."""

from dataclasses import dataclass

import numpy as np

from dlq.core.call import Cost, Params, Symbol, Table
from dlq.core.chip import Convolution, Variant
from dlq.core.fixed import Array, ceil_div, round_up
from dlq.core.weights import NARROW_BITS, FixedWeights
from dlq.core.window import Axis

# From dlq_arch.h.
WEIGHTS_BEFORE, WEIGHTS_AFTER = 1, 3
SHORTEST_LENGTH, NARROW_LENGTH, WIDE_LENGTH = 8, 64, 288
CHANNEL = np.dtype([("bias_low", "<u4"), ("bias_high", "<i2"), ("shift", "<i2")])
FILTER_GROUP = np.dtype(
    [("weights", "<i2", (4, 9)), ("bias_low", "<u4", 4), ("bias_high", "i1", 4), ("shift", "u1", 4)]
)

# A longer strip saves little time, and each core needs one.
_STRIP_BYTES, _FEWEST_STRIP_PIXELS = 1280, 8


@dataclass(frozen=True)
class _Loop:
    """An inner loop of dlq_arch.h, with the cycles that it spends beside its products."""

    name: str
    per_output: float
    per_channel: float
    per_pixel: float = 0

    def cycles(self, length: int, pixels: float, channels: int) -> float:
        outputs = pixels * channels
        overhead = 50 + channels * self.per_channel + pixels * self.per_pixel
        return overhead + outputs * (length + self.per_output)


_PACKED = _Loop("DLQ_DOTS_PACKED", 8, 27)
_NARROW = _Loop("DLQ_DOTS_NARROW", 9, 27)
_WIDE = _Loop("DLQ_DOTS_WIDE", 11, 29)
_LONG = _Loop("DLQ_DOTS_LONG", 18.5, 0, 24)
_LOOPS = {loop.name: loop for loop in (_PACKED, _NARROW, _WIDE, _LONG)}


def filter_groups(integers: FixedWeights) -> Array:
    groups = np.zeros(len(integers.values) // 4, FILTER_GROUP)
    groups["weights"] = integers.values.reshape(-1, 4, 9)[:, [0, 2, 1, 3]]
    groups["bias_low"] = (integers.bias & 0xFFFFFFFF).reshape(-1, 4)
    groups["bias_high"] = (integers.bias >> 32).reshape(-1, 4)
    groups["shift"] = integers.shift.reshape(-1, 4)
    return groups


def _is_depthwise_3x3(conv: Convolution) -> bool:
    return conv.integers.values.shape == (conv.window.channels, 3, 3, 1) and conv.outputs % 4 == 0


def _pack_taps(conv: Convolution) -> Params:
    is_narrow = conv.integers.bits == NARROW_BITS
    return {
        "loop": Symbol("DLQ_TAPS_NARROW" if is_narrow else "DLQ_TAPS_WIDE"),
        "filters": Table(filter_groups(conv.integers), "dlq_filter_group"),
    }


def _taps_cost(conv: Convolution, params: Params) -> Cost:
    y, x = conv.window.y, conv.window.x
    inner_rows = np.mean(y.taps_within(0, y.size) == 3)
    inner_columns = np.mean(x.taps_within(0, x.size) == 3)
    per_output = 22.25 if conv.integers.bits == NARROW_BITS else 30.5

    def cost(rows: int, columns: int, channels: int) -> float:
        runs = columns * (1 - inner_rows * inner_columns) + inner_rows
        per_pixel = 12 if x.stride == 1 and channels == conv.outputs else 30
        row = 110 + 190 * runs + columns * (per_pixel + channels * per_output)
        return 90 + channels + rows * row

    return cost


def _is_direct(conv: Convolution) -> bool:
    is_whole_words = conv.inputs % 4 == 0 and conv.inputs >= SHORTEST_LENGTH
    return conv.window.is_pointwise and conv.groups == 1 and is_whole_words


def _shares_columns(x: Axis) -> bool:
    return x.dilation == 1 and x.stride <= x.kernel


def _pack_dots(conv: Convolution) -> Params:
    window, integers, is_direct = conv.window, conv.integers, _is_direct(conv)
    (outputs, kernel_y, kernel_x, inputs), x = integers.values.shape, window.x
    advance = x.stride if _shares_columns(x) else kernel_x
    column = kernel_y * inputs + advance * kernel_y * inputs % 2  # keeps windows word aligned
    length = max(round_up(kernel_x * column, 4), SHORTEST_LENGTH)

    fitting = (_STRIP_BYTES // 2 - length) // (advance * column) + 1
    fewest = _FEWEST_STRIP_PIXELS if length <= WIDE_LENGTH else _FEWEST_STRIP_PIXELS // 2
    strip_pixels = ceil_div(x.outputs, ceil_div(x.outputs, max(fitting, fewest)))
    pixels = window.y.outputs * x.outputs if is_direct else strip_pixels
    if length > WIDE_LENGTH or pixels <= 3:
        loop = _LONG
    elif integers.bits == NARROW_BITS and length <= NARROW_LENGTH:
        loop = _PACKED if is_direct or advance * column == length else _NARROW
    else:
        loop = _WIDE

    columns = np.zeros((outputs, kernel_x, column), np.int16)
    columns[..., : kernel_y * inputs] = integers.values.swapaxes(1, 2).reshape(
        outputs, kernel_x, -1
    )
    rows = np.pad(columns.reshape(outputs, -1), ((0, 0), (0, length - kernel_x * column)))
    channels = np.zeros(outputs + 1, CHANNEL)
    channels["bias_low"][:-1] = integers.bias & 0xFFFFFFFF
    channels["bias_high"][:-1] = integers.bias >> 32
    channels["shift"][:-1] = integers.shift
    return {
        "groups": conv.groups,
        "loop": Symbol(loop.name),
        "weights": Table(
            np.pad(rows.ravel(), (WEIGHTS_BEFORE, WEIGHTS_AFTER)),
            note=f"a spare halfword, then {outputs} filters of {length}: [kx][ky][input]",
        ),
        "channels": Table(channels, "dlq_channel"),
        "length": length,
        "column": 0 if is_direct else column,
        "advance": advance,
        "strip_pixels": strip_pixels,
    }


def _direct_cost(conv: Convolution, params: Params) -> Cost:
    loop, length = _LOOPS[params["loop"].name], params["length"]

    def cost(rows: int, columns: int, channels: int) -> float:
        runs = 1 if columns == conv.window.x.outputs else rows
        return 70 + runs * (40 + loop.cycles(length, rows * columns / runs, channels))

    return cost


def _strip_bytes(p: Params) -> int:
    return 2 * ((p["strip_pixels"] - 1) * p["advance"] * p["column"] + p["length"])


def _strip_cost(conv: Convolution, params: Params) -> Cost:
    loop, length, advance = _LOOPS[params["loop"].name], params["length"], params["advance"]
    y, x = conv.window.y, conv.window.x

    def cost(rows: int, columns: int, channels: int) -> float:
        strips = ceil_div(columns, params["strip_pixels"])
        parts = ceil_div(channels * conv.groups, conv.outputs)
        copied = columns * advance + strips * (x.kernel - advance)
        passes = strips * y.kernel * (1 if _shares_columns(x) else x.kernel)
        gather = 110 * strips + 150 * passes + copied * y.kernel * _copy_cycles(conv.inputs)
        products = strips * loop.cycles(length, columns / strips, channels // parts)
        return 70 + parts * (50 + rows * (30 + gather + products))

    return cost


def _copy_cycles(length: int) -> float:
    """What dlq_copy_runs spends on one run."""
    if length % 2:
        return length // 3 * 8 + length % 3 * 4
    return length // 8 * 11 + length % 8 // 2 * 4


VARIANTS = (
    Variant(
        "dlq_depthwise_q16",
        _is_depthwise_3x3,
        _pack_taps,
        # The assembly loads one word beyond the pixel of zeros.
        lambda params: 8 * len(params["filters"].values) + 4,
        _taps_cost,
        channel_step=4,
    ),
    Variant("dlq_conv_q16", _is_direct, _pack_dots, lambda params: 0, _direct_cost),
    Variant("dlq_conv_q16", lambda conv: True, _pack_dots, _strip_bytes, _strip_cost),
)
