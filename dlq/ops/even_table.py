"""Evenly spaced tables, as a vector unit takes them."""

import numpy as np

from dlq.core.fixed import INT16_MAX, INT16_MIN, Array

_MOST_RISES, _WIDEST_SHIFT = 4096, 9
_NUDGES = np.array([0, -1, 1])
_MOST_SAG = 2.5  # steps, past which no nudge helps


def interpolate(left: Array, right: Array, offset: Array, shift: Array | int) -> Array:
    return left + (((right - left) * offset + ((1 << shift) >> 1)) >> shift)


def sloped_part(values: Array) -> tuple[int, int]:
    """The first and last place of an even table beyond which it is flat. The first is flat too."""
    changes = np.flatnonzero(np.diff(values))
    return (max(int(changes[0]) - 1, 0), int(changes[-1]) + 1) if len(changes) else (0, 0)


def suits_rises(values: Array, uses: int) -> bool:
    """They take twice the flash, whose stalls only enough uses repay."""
    first, last = sloped_part(values)
    is_gentle = np.abs(np.diff(values.astype(np.int32))).max() <= INT16_MAX
    return bool(is_gentle) and len(values) < 1 << 16 and last - first <= min(uses, _MOST_RISES)


def top_start(values: Array) -> int:
    """The place from which on they are all at the top of int16."""
    return int(np.flatnonzero(np.r_[True, values < INT16_MAX])[-1])


def _nudged(knots: Array, exact: Array, shift: int) -> Array | None:
    """With the fewest knots moved by a step, so that every result is within one of `exact`."""
    tried = np.where(
        knots < INT16_MAX, (knots + _NUDGES[:, None]).clip(INT16_MIN, INT16_MAX - 1), knots
    )
    lines = interpolate(tried[:, None, :-1, None], tried[:, 1:, None], np.arange(1 << shift), shift)
    errors = np.abs(np.minimum(lines, INT16_MAX) - exact[:-1].reshape(-1, 1 << shift))
    costs = np.where(errors.max(3) <= 1, np.abs(_NUDGES)[:, None], np.inf)  # [left][right][place]
    if np.isinf(costs.min((0, 1))).any():
        return None
    totals, ways = np.abs(_NUDGES), []
    for cost in costs.transpose(2, 0, 1):
        ways.append((reached := totals[:, None] + cost).argmin(0))
        totals = reached.min(0)
    chosen = [totals.argmin()]
    for way in reversed(ways):
        chosen.append(way[chosen[-1]])
    return tried[chosen[::-1], np.arange(len(knots))] if totals.min() < np.inf else None


def fit_rises(unclipped: Array, uses: int) -> tuple[Array, int] | None:
    """Knots within one step of a function at -32768 to 32768, and the log2 of their spacing.

    Where the function leaves int16 for good, one knot lies above that, and so makes no corner.
    """
    exact = np.clip(unclipped, INT16_MIN, INT16_MAX)
    for shift in range(_WIDEST_SHIFT, 0, -1):
        knots = np.floor(exact[:: 1 << shift] + 0.5).astype(np.int64)
        if (top := top_start(knots)) and top < len(knots):
            knots[top] = min(np.floor(unclipped[top << shift] + 0.5), 2 * INT16_MAX)
        middles = np.minimum((knots[:-1] + knots[1:]) / 2, INT16_MAX)
        sag = np.abs(middles - exact[1 << shift - 1 :: 1 << shift]).max()
        if sag > _MOST_SAG or not suits_rises(knots, uses):
            continue
        if (nudged := _nudged(knots, exact, shift)) is not None and suits_rises(nudged, uses):
            return nudged, shift
    return None
