"""Integer weights, scaled so that no input at all can overflow the accumulator.

Each output channel gets the finest exponent at which its weights fit int16 and its worst sum
fits the accumulator. Generated models therefore never need to spill.
"""

from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import INT16_MAX, INT16_MIN, Array
from dlq.core.shifts import Shifts
from dlq.core.stored import stored

NARROW_BITS, WIDE_BITS = 32, 40
_LARGEST_INPUT = -INT16_MIN
_MULTIPLIER_UNIT = 128
_BIAS_ROOM = 1 << 27  # DLQ_BIAS_ROOM


@stored("Arithmetic")
@dataclass(frozen=True)
class Arithmetic:
    """What a chip's fastest loops ask of integer weights."""

    lanes: int = 1  # this many neighbouring channels share a shift
    bias_bits: int = WIDE_BITS
    largest_weight: int = INT16_MAX
    has_narrow_sums: bool = True  # sums of 32 bits are faster than those of 40
    filter_lanes: int = 1  # as `lanes`, for a depthwise layer with sums of 32 bits


ANY_ARITHMETIC = Arithmetic()


@stored("Codes")
@dataclass(frozen=True, eq=False)
class Codes:
    """Weights in 8 bits. Each is (code - zero) * step, by its output channel's zero and step."""

    codes: Array  # uint8, in the shape of the weights
    zeros: Array
    steps: Array
    is_exact: bool  # the weights had no more bits than these
    scales_sums: bool = False  # each sum is multiplied, not each weight, so none is rounded

    @property
    def levels(self) -> Array:
        """[channel][weight]"""
        return self.codes.reshape(len(self.codes), -1).astype(np.int16) - self.zeros[:, None]


@stored("FixedWeights")
@dataclass(frozen=True, eq=False)
class FixedWeights:
    """An output is (inputs . values + bias) >> shift. The bias includes the rounding half."""

    values: Array  # int16; or float32, in 128ths, from codes that scale sums
    bias: Array
    shift: Array
    bits: int
    multipliers: Array | None = None  # a value is a code's level times this, over 128
    extra: Array | None = None  # int16: each channel's weight for one product with another tensor

    def finish(self, sums: Array, shifts: Shifts | None = None) -> Array:
        whole = (np.floor(sums) if self.values.dtype.kind == "f" else sums).astype(np.int64)
        if shifts:
            return shifts.finish(whole, self.bias, self.shift)
        whole += self.bias
        whole >>= self.shift
        return whole

    def least_shift(self, is_one_sided: bool = False) -> int:
        """As in dlq_shifts."""
        extra = 0 if self.extra is None else self.extra.astype(np.int64)
        values = self.values.reshape(len(self.values), -1).astype(np.float64)
        proven = _largest_totals(values, extra, self.bias, is_one_sided).max() + _BIAS_ROOM
        return 0 if proven >> (self.bits - 1) else max(self.bits - NARROW_BITS, 1)


def _shared(steps: Array, lanes: int) -> Array:
    """The coarsest step of each group of channels."""
    return np.maximum.reduceat(steps, range(0, len(steps), lanes)).repeat(lanes)[: len(steps)]


def _ceil_log2(values: Array) -> Array:
    return np.ceil(np.log2(np.maximum(values, 2.0**-400))).astype(np.int64)


def _from_codes(codes: Codes, scale: Array) -> tuple[Array, Array]:
    """The values and multipliers, for weights that are `scale` times the real ones."""
    multipliers = np.rint(codes.steps * scale * _MULTIPLIER_UNIT)
    values = codes.levels * multipliers[:, None] / _MULTIPLIER_UNIT
    return values if codes.scales_sums else np.floor(values), multipliers.astype(np.int16)


def _reach(weights: Array, is_one_sided: bool) -> Array:
    """The largest sum for inputs up to 1: from 0, or else from -1."""
    both = np.abs(weights).sum(1)
    return (both + np.abs(weights.sum(1))) / 2 if is_one_sided else both


def _largest_totals(values: Array, extra: Array | int, bias: Array, is_one_sided: bool) -> Array:
    magnitudes = np.ceil(_reach(values, is_one_sided) + np.abs(extra)).astype(np.int64)
    return magnitudes * _LARGEST_INPUT + np.abs(bias)


def _made_even(exact: Array) -> Array:
    """Where a column's sum is odd, its value nearest to a half is rounded the other way."""
    values = np.rint(exact)
    errors = exact - values
    is_worst = np.arange(exact.shape[1])[:, None] == np.abs(errors).argmax(1, keepdims=True)
    return values + is_worst * (values.sum(1, keepdims=True) % 2) * np.where(errors < 0, -1, 1)


def quantize_weights(
    weights: Array,
    bias: Array,
    input_exponent: int,
    wanted: int,
    bits: int,
    mean_input: Array | None = None,
    arithmetic: Arithmetic = ANY_ARITHMETIC,
    codes: Codes | None = None,
    extra: Array | None = None,
    pairs_rows: bool = False,
) -> tuple[FixedWeights, int]:
    """Quantizes [channel][...] weights, or their `codes`. Also returns the output exponent.

    That is `wanted`, unless one step of the input outweighs the whole output range. With the
    mean of what each weight multiplies, the bias makes up for the weights' rounding on average.
    `extra` is what one step of another tensor adds to each channel. Where Winograd's method
    `pairs_rows`, no input is below 0, and weights add up to even numbers along the second axis.
    """
    unit = 2.0**input_exponent
    flat = weights.reshape(len(weights), -1).astype(np.float64) * unit
    reach, largest = _reach(flat, pairs_rows) * _LARGEST_INPUT, np.abs(flat).max(1)
    if codes:  # a multiplier must fit int16 too, and its rounding must not lift a value past it
        levels = np.maximum(np.abs(codes.levels).max(1), _MULTIPLIER_UNIT)
        largest = levels * np.abs(codes.steps) * unit * 1.001
    added = np.zeros(len(flat)) if extra is None else extra
    reach += np.abs(added) * _LARGEST_INPUT
    # A larger bias saturates the output whatever the input, so it need not be held.
    useful = reach + 2.0 ** (wanted + 16)
    bias = np.clip(bias, -useful, useful)
    worst = reach + np.abs(bias)

    # A step is the value of one unit of the sum. An eighth of the range is left for rounding.
    room, bias_bits = 2.0 ** (bits - 1) * 0.875, min(bits, arithmetic.bias_bits)
    step = np.maximum(_ceil_log2(largest / arithmetic.largest_weight), _ceil_log2(worst / room))
    step = np.maximum(step, _ceil_log2(np.abs(bias) / (2.0 ** (bias_bits - 1) * 0.875)))
    step = np.maximum(step, _ceil_log2(np.abs(added) / INT16_MAX))
    exponent = max(wanted, int(_ceil_log2(worst / (2.0**31 * 0.875)).max()), int(step.max()))
    while True:
        step = _shared(np.maximum(step, exponent - min(bias_bits - 4, 31)), arithmetic.lanes)
        shift = exponent - step
        scaled, exact_bias = np.ldexp(flat, -step[:, None]), np.ldexp(bias, -step)
        values, multipliers = (
            _from_codes(codes, np.ldexp(unit, -step)) if codes else (np.rint(scaled), None)
        )
        if pairs_rows:
            values = _made_even(scaled.reshape(*weights.shape[:2], -1)).reshape(flat.shape)
        if mean_input is not None:
            lost = (scaled - values).reshape(weights.shape) * mean_input
            exact_bias += lost.reshape(len(flat), -1).sum(1) / unit
        offset = np.rint(exact_bias).astype(np.int64) + ((1 << shift) >> 1)
        last = np.rint(np.ldexp(added, -step))
        proven = _largest_totals(values, last, offset, pairs_rows)
        overflows = (proven >> (bits - 1) > 0) | (
            (np.abs(offset) + _LARGEST_INPUT) >> (arithmetic.bias_bits - 1) > 0
        )
        if not overflows.any() and not (proven >> shift >> 31).any():
            kind = np.float32 if codes and codes.scales_sums else np.int16
            packed = values.astype(kind).reshape(weights.shape)
            own = None if extra is None else last.astype(np.int16)
            return FixedWeights(packed, offset, shift, bits, multipliers, own), exponent
        step = step + overflows
        exponent = max(exponent + (not overflows.any()), int(step.max()))
