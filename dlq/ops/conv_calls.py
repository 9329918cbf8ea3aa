"""Picks a convolution's kernel, lays out its weights for it, and models its cycles."""

from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Cost, Params, Symbol, Table
from dlq.core.fixed import Array, Limits
from dlq.ops.weights import NARROW_BITS, FixedWeights
from dlq.ops.window import Window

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


def _call(kernel: str, window: Window, weights: Array, params: Params, cost: Cost) -> Call:
    box = (window.y.outputs, window.x.outputs, len(weights))
    return Call(
        kernel,
        {"window": window.params(len(weights)), **params},
        box,
        box[1] * box[2],
        (window.reads(),),
        cost,
        macs=box[0] * box[1] * weights.size,
    )


def real_call(window: Window, weights: Array, bias: Array, limits: Limits) -> Call:
    inputs = weights.shape[3]
    params = {
        "groups": window.channels // inputs,
        "weights": Table(weights, note="[output][ky][kx][input]"),
        "bias": Table(bias),
        "low": limits[0],
        "high": limits[1],
    }
    y, x = window.y, window.x
    tap_rows, tap_columns = (axis.taps_within(0, axis.size).mean() for axis in (y, x))
    taps = tap_rows * tap_columns
    if inputs == window.channels and x.dilation == 1:  # a row of taps is one dot product
        runs, per_run = tap_rows, 50 + 3.55 * inputs * tap_columns
    elif inputs == 1 and len(weights) == window.channels:
        runs, per_run = taps, 11
    else:
        runs, per_run = taps, 70 + 3.55 * inputs

    def cost(rows: int, columns: int, channels: int) -> float:
        return 60 + rows * (40 + columns * (90 + 50 * runs + channels * (17 + runs * per_run)))

    return _call("dlq_conv_real", window, weights, params, cost)


def fixed_call(window: Window, integers: FixedWeights, limits: tuple[int, int]) -> Call:
    is_depthwise_3x3 = integers.values.shape == (window.channels, 3, 3, 1)
    build = _depthwise_call if is_depthwise_3x3 and window.channels % 4 == 0 else _dots_call
    return build(window, integers, {"low": limits[0], "high": limits[1]})


def filter_groups(integers: FixedWeights) -> Array:
    groups = np.zeros(len(integers.values) // 4, FILTER_GROUP)
    groups["weights"] = integers.values.reshape(-1, 4, 9)[:, [0, 2, 1, 3]]
    groups["bias_low"] = (integers.bias & 0xFFFFFFFF).reshape(-1, 4)
    groups["bias_high"] = (integers.bias >> 32).reshape(-1, 4)
    groups["shift"] = integers.shift.reshape(-1, 4)
    return groups


def _depthwise_call(window: Window, integers: FixedWeights, limits: Params) -> Call:
    is_narrow = integers.bits == NARROW_BITS
    params = {
        "loop": Symbol("DLQ_TAPS_NARROW" if is_narrow else "DLQ_TAPS_WIDE"),
        "filters": Table(filter_groups(integers), "dlq_filter_group"),
        **limits,
    }
    y, x = window.y, window.x
    inner_rows = np.mean(y.taps_within(0, y.size) == 3)
    inner_columns = np.mean(x.taps_within(0, x.size) == 3)
    per_output = 22.25 if is_narrow else 30.5

    def cost(rows: int, columns: int, channels: int) -> float:
        runs = columns * (1 - inner_rows * inner_columns) + inner_rows
        per_pixel = 12 if x.stride == 1 and channels == window.channels else 30
        row = 110 + 190 * runs + columns * (per_pixel + channels * per_output)
        return 90 + channels + rows * row

    call = _call("dlq_depthwise_q16", window, integers.values, params, cost)
    # The assembly loads one word beyond the pixel of zeros.
    return replace(call, scratch_bytes=2 * window.channels + 4, channel_step=4)


def _dots_call(window: Window, integers: FixedWeights, limits: Params) -> Call:
    outputs, kernel_y, kernel_x, inputs = integers.values.shape
    groups, x = window.channels // inputs, window.x
    is_direct = (
        window.is_pointwise and groups == 1 and inputs % 4 == 0 and inputs >= SHORTEST_LENGTH
    )
    is_shared = x.dilation == 1 and x.stride <= kernel_x
    advance = x.stride if is_shared else kernel_x
    column = kernel_y * inputs + advance * kernel_y * inputs % 2  # keeps windows word aligned
    length = max(-(-kernel_x * column // 4) * 4, SHORTEST_LENGTH)

    fitting = (_STRIP_BYTES // 2 - length) // (advance * column) + 1
    fewest = _FEWEST_STRIP_PIXELS if length <= WIDE_LENGTH else _FEWEST_STRIP_PIXELS // 2
    strips = -(-x.outputs // max(fitting, fewest))
    strip_pixels = -(-x.outputs // strips)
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
    params = {
        "groups": groups,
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
        **limits,
    }

    def direct_cost(rows: int, columns: int, channels: int) -> float:
        runs = 1 if columns == x.outputs else rows
        return 70 + runs * (40 + loop.cycles(length, rows * columns / runs, channels))

    def strip_cost(rows: int, columns: int, channels: int) -> float:
        strips, parts = -(-columns // strip_pixels), -(-channels * groups // outputs)
        copied = columns * advance + strips * (kernel_x - advance)
        passes = strips * kernel_y * (1 if is_shared else kernel_x)
        gather = 110 * strips + 150 * passes + copied * kernel_y * _copy_cycles(inputs)
        products = strips * loop.cycles(length, columns / strips, channels // parts)
        return 70 + parts * (50 + rows * (30 + gather + products))

    if is_direct:
        return _call("dlq_conv_q16", window, integers.values, params, direct_cost)
    call = _call("dlq_conv_q16", window, integers.values, params, strip_cost)
    return replace(call, scratch_bytes=2 * ((strip_pixels - 1) * advance * column + length))


def _copy_cycles(length: int) -> float:
    """What dlq_copy_runs spends on one run."""
    if length % 2:
        return length // 3 * 8 + length % 3 * 4
    return length // 8 * 11 + length % 8 // 2 * 4
