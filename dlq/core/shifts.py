"""Arithmetic for a layer whose tensors have offsets on their exponents, as in dlq_rescale.h."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dlq.core.fixed import Array, Interval, saturate

Offsets = tuple[int, int]  # the least and the most

# An offset of 16 is the stated bound: 65,536 times a tensor's calibrated range.
LEAST_OFFSET, MOST_OFFSET = -24, 16
ANY_OFFSET, ONLY_COARSER, NO_OFFSET = (LEAST_OFFSET, MOST_OFFSET), (0, MOST_OFFSET), (0, 0)
FINE_BITS = 20  # sums are aligned this many bits below their inputs' step
INT32_MAX = 2**31 - 1
_FAR, _LONGEST_SHIFT = 1 << 30, 62


class Growth(IntEnum):
    """How a layer's offset follows those of its inputs, as dlq_growth."""

    NOT = 0
    AS_ROOT = 1
    AS_MEAN = 2  # as ALIKE, but one large input may well leave the output within its range
    ALIKE = 3
    AS_PRODUCT = 4
    AS_COPY = 5  # it has the largest of their offsets, and no range of its own


def shift_by(values: Array, bits: Array | int) -> Array:
    """Times 2^bits, rounded down."""
    return np.asarray(values, np.int64) << np.maximum(bits, 0) >> np.clip(-bits, 0, _LONGEST_SHIFT)


def rescale(values: Array, shift: Array | int) -> Array:
    """Over 2^shift, rounded, and held within -2^30..2^30."""
    larger = shift_by(np.clip(values, -_FAR, _FAR), np.clip(-shift, 0, 31))
    smaller = (shift_by(values, np.minimum(1 - shift, 0)) + 1) >> 1
    return np.clip(np.where(np.greater(shift, 0), smaller, larger), -_FAR, _FAR)


def in_steps(limits: Interval, exponent: int) -> tuple[int, int]:
    low, high = np.clip(np.floor(np.ldexp(limits, -exponent) + 0.5), -INT32_MAX, INT32_MAX)
    return int(low), int(high)


@dataclass(frozen=True)
class Shifts:
    """The offsets of one layer's tensors."""

    inputs: tuple[int, ...]
    output: int
    limits: tuple[int, int]  # its clamp, in steps without the offset

    def limit(self, values: Array) -> Array:
        return saturate(values, *saturate(rescale(np.array(self.limits), self.output)).tolist())

    def finish(self, sums: Array, bias: Array, shift: Array, extra: Array | None = None) -> Array:
        """(sums + extra + bias) >> shift, before the clamp. The bias includes the rounding half."""
        unit = max(*self.inputs, 0) - FINE_BITS
        total = shift_by(bias - (1 << shift >> 1), -unit) + shift_by(sums, self.inputs[0] - unit)
        if extra is not None:
            total += shift_by(extra, self.inputs[1] - unit)
        return rescale(total, shift + self.output - unit)
