"""Integer weights, scaled so that no input at all can overflow the accumulator.

Each output channel gets the finest exponent at which its weights fit int16 and its worst sum
fits the accumulator. Generated models therefore never need to spill.
"""

from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import INT16_MAX, INT16_MIN, Array
from dlq.core.stored import stored

NARROW_BITS, WIDE_BITS = 32, 40
_LARGEST_INPUT = -INT16_MIN


@stored("FixedWeights")
@dataclass(frozen=True, eq=False)
class FixedWeights:
    """An output is (inputs . values + bias) >> shift. The bias includes the rounding half."""

    values: Array
    bias: Array
    shift: Array
    bits: int

    def finish(self, sums: Array) -> Array:
        return (sums.astype(np.int64) + self.bias) >> self.shift


def _ceil_log2(values: Array) -> Array:
    return np.ceil(np.log2(np.maximum(values, 2.0**-400))).astype(np.int64)


def quantize_weights(
    weights: Array,
    bias: Array,
    input_exponent: int,
    wanted: int,
    bits: int,
    mean_input: Array | None = None,
) -> tuple[FixedWeights, int]:
    """Quantizes [channel][...] weights. Also returns the output exponent.

    That is `wanted`, unless one step of the input outweighs the whole output range. With the
    mean of what each weight multiplies, the bias makes up for the weights' rounding on average.
    """
    flat = weights.reshape(len(weights), -1).astype(np.float64) * 2.0**input_exponent
    reach = np.abs(flat).sum(1) * _LARGEST_INPUT
    # A larger bias saturates the output whatever the input, so it need not be held.
    useful = reach + 2.0 ** (wanted + 16)
    bias = np.clip(bias, -useful, useful)
    worst = reach + np.abs(bias)

    # A step is the value of one unit of the sum. An eighth of the range is left for rounding.
    room = 2.0 ** (bits - 1) * 0.875
    step = np.maximum(_ceil_log2(np.abs(flat).max(1) / INT16_MAX), _ceil_log2(worst / room))
    exponent = max(wanted, int(_ceil_log2(worst / (2.0**31 * 0.875)).max()), int(step.max()))
    while True:
        step = np.maximum(step, exponent - min(bits - 4, 31))
        shift = exponent - step
        scaled = np.ldexp(flat, -step[:, None])
        values, exact_bias = np.rint(scaled), np.ldexp(bias, -step)
        if mean_input is not None:
            lost = (scaled - values).reshape(weights.shape) * mean_input
            exact_bias += lost.reshape(len(flat), -1).sum(1) * 2.0**-input_exponent
        offset = np.rint(exact_bias).astype(np.int64) + ((1 << shift) >> 1)
        proven = np.abs(values).sum(1).astype(np.int64) * _LARGEST_INPUT + np.abs(offset)
        overflows = proven >> (bits - 1) > 0
        if not overflows.any() and not (proven >> shift >> 31).any():
            packed = values.astype(np.int16).reshape(weights.shape)
            return FixedWeights(packed, offset, shift, bits), exponent
        step = step + overflows
        exponent = max(exponent + (not overflows.any()), int(step.max()))
