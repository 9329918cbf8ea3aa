"""Fixed-point primitives. A value is an int16 times 2^exponent, and ties round upwards."""

import math
from collections.abc import Sequence
from enum import IntFlag
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Interval = tuple[float, float]
Shape = tuple[int, int, int]  # height, width, channels

INT16_MIN, INT16_MAX = -32768, 32767
NO_LIMITS: Interval = (-math.inf, math.inf)

# 2^exponent and its inverse stay far inside float32.
MIN_EXPONENT, MAX_EXPONENT = -100, 100


class Watch(IntFlag):
    """The ends of int16 at which a value counts as cut off, as dlq_watch."""

    NONE = 0
    LOW = 1
    HIGH = 2


def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


def round_up(size: int, step: int) -> int:
    return ceil_div(size, step) * step


def exponent_for(magnitude: float) -> int:
    """The finest exponent that holds `magnitude`."""
    if magnitude == 0:
        return -15
    return min(max(math.ceil(math.log2(magnitude / INT16_MAX)), MIN_EXPONENT), MAX_EXPONENT)


def round_shift(values: Array, shift: int) -> Array:
    return (values.astype(np.int64) + ((1 << shift) >> 1)) >> shift


def saturate(values: Array, low: int = INT16_MIN, high: int = INT16_MAX) -> Array:
    return np.clip(values, low, high).astype(np.int16)


def _lifted(values: Array, exponent: int) -> Array:
    """The float32 steps of dlq_quantize, after which what fits lies in 65536..131072."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32) * np.float32(2.0**-exponent) + np.float32(98304.5)


def to_fixed(values: Array, exponent: int) -> Array:
    lifted = np.fmin(np.fmax(_lifted(values, exponent), 65536), 131071)
    return (lifted.astype(np.int32) - 98304).astype(np.int16)


def fits(values: Array, exponent: int) -> Array:
    lifted = _lifted(values, exponent)
    return (lifted >= 65536) & (lifted < 131072)


def to_real(values: Array, exponent: int | None) -> Array:
    return values if exponent is None else values.astype(np.float32) * np.float32(2.0**exponent)


def taken(values: Array, take: Array, axis: int = 0) -> Array:
    """The slices that `take` lists, with zeros for -1."""
    chosen = values.take(take, axis)
    chosen.swapaxes(0, axis)[take < 0] = 0
    return chosen


def within(inner: Interval, outer: Interval) -> Interval:
    """The one clamp that does as `inner` and then `outer`."""
    low, high = (min(max(limit, outer[0]), outer[1]) for limit in inner)
    return low, high


def scaled_limits(limits: Interval, factors: Array) -> Interval:
    return limits[0] * float(factors[0]), limits[1] * float(factors[0])


def is_scale_free(limits: Interval) -> bool:
    """Whether a clamp means the same at any scale, as a Relu does."""
    return not any(0 < abs(limit) < math.inf for limit in limits)


def fixed_limits(limits: Interval, exponent: int) -> tuple[int, int]:
    low, high = to_fixed(np.array(limits), exponent)
    return int(low), int(high)


def long_axes(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length != 1]
