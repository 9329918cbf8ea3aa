"""A function of one int16 value, as an interpolated table or as a hard swish's own arithmetic."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dlq.core.call import Call, Params, Reads, Table
from dlq.core.chip import Chip
from dlq.core.component import layout_of
from dlq.core.fixed import INT16_MAX, INT16_MIN, NO_LIMITS, Array, Interval, Watch, saturate, within
from dlq.core.graph import Op, Site, Tensor
from dlq.core.shifts import INT32_MAX, NO_OFFSET, ONLY_COARSER, Growth, Offsets, Shifts, rescale
from dlq.core.stored import stored
from dlq.ops.even_table import fit_rises, interpolate, sloped_part, suits_rises, top_start

_BLOCK_BITS = 9
_BLOCK = 1 << _BLOCK_BITS
_SMALL_EVEN, _LARGEST_EVEN = 2048, 4096
_STRETCH = np.dtype([("step", "<u4"), ("origin", "<u4")])
_KNOT = np.dtype([("x", "<i4"), ("y", "<i4")])
_FAR_PROBES, _FAR_TOLERANCE = 4096, 2.0**-12
_UNIT_BITS = 7  # of dlq_gate


def _far_knots(function: Callable[[Array], Array], span: tuple[int, int]) -> Array:
    """Few knots beyond `span`, between which lines follow the function closely."""
    away = np.unique(np.rint(np.geomspace(1, 2.0**32, _FAR_PROBES)))
    x = np.unique(np.r_[span[0] - away, span, span[1] + away].clip(-INT32_MAX - 1, INT32_MAX))
    y = function(x)
    kept = np.isin(x, [x[0], *span, x[-1]])
    for _ in range(_FAR_PROBES):
        errors = np.abs(np.interp(x, x[kept], y[kept]) - y) / (1 + np.abs(y) * _FAR_TOLERANCE)
        if errors.max() <= 1:
            break
        stretches = np.cumsum(kept) - 1
        worst = np.maximum.reduceat(errors, np.flatnonzero(kept))[stretches]
        kept |= (errors == worst) & (errors > 1)
    return np.stack([x[kept], y[kept]], 1).astype(np.int32)


@stored("Lookup")
@dataclass(frozen=True, eq=False)
class Lookup:
    """For each 512 inputs, `blocks` has the first index into `values`, times 16, plus the log2 of
    the spacing."""

    blocks: Array
    values: Array
    # For an input with an offset: the values are right from the first of `span` to the second, and
    # lines between knots of [x, y] cover the rest.
    span: tuple[int, int] = (0, 0)
    knots: Array | None = None
    gate: tuple[int, ...] = ()  # a dlq_gate. With it, `values` has only the extremes
    overshoot: int = 0  # of the knot from which on `values` stay at the top; only rises can hold it

    @staticmethod
    def of(
        function: Callable[[Array], Array],
        source: Tensor,
        wanted: int,
        on_vectors: bool = False,
        gate: tuple[float, float] | None = None,
    ) -> tuple["Lookup", int]:
        """Also returns the output's exponent. A bit more range is taken if it holds the whole
        table, which then cannot saturate, and has no corner that would need uneven spacing. With a
        `gate`, the function is x times that line, held within 0 and 1."""
        x = np.arange(INT16_MIN, -INT16_MIN + 1) * 2.0**source.fixed_exponent
        with np.errstate(all="ignore"):
            exact = np.nan_to_num(function(x) * 2.0**-wanted, nan=INT16_MAX)
        is_widened = 2**15 < np.abs(exact).max() <= 2**16
        exact, exponent = exact / (1 + is_widened), wanted + int(is_widened)
        cut = np.flatnonzero(np.r_[True, np.abs(exact[:-1]) > 2**15, True]) + INT16_MIN - 1
        longest = np.diff(cut).argmax()
        span = int(cut[longest] + 1), int(cut[longest + 1] - 1)

        def in_steps(steps: Array) -> Array:
            with np.errstate(all="ignore"):
                real = function(steps * 2.0**source.fixed_exponent) * 2.0**-exponent
            return np.rint(np.nan_to_num(real, nan=INT32_MAX).clip(-INT32_MAX, INT32_MAX))

        unclipped, exact = exact, np.clip(exact, INT16_MIN, INT16_MAX)
        gated = gate and Lookup._gated(exact, *gate, source.fixed_exponent, exponent)
        table = gated or Lookup.fitted(exact, source.size, on_vectors)
        is_uneven = not gated and np.ptp(table.blocks % 16)
        if on_vectors and is_uneven and (even := fit_rises(unclipped, source.size)):
            table = Lookup.evenly_spaced(*even)
        return replace(table, span=span, knots=_far_knots(in_steps, span)), exponent

    @staticmethod
    def _gated(
        exact: Array, slope: float, offset: float, before: int, after: int
    ) -> "Lookup | None":
        """Where that is within one step of `exact`. The last two are the exponents."""
        if not (slope > 0 and 0 <= offset <= 1):
            return None
        fraction, bits = math.frexp(slope)
        shifts = -bits - before, 15 + after - before
        if not all(_UNIT_BITS < shift <= _UNIT_BITS + 15 for shift in shifts):
            return None
        halves = (1 << shift - 1 - _UNIT_BITS for shift in shifts)
        gate = (
            -round(fraction * 2**15),
            *halves,
            -round(offset * 2**15),
            1 << _UNIT_BITS,
            *shifts,
            0,
        )
        results = _through_gate(gate, np.arange(INT16_MIN, INT16_MAX + 1))
        if np.abs(results - exact[:-1]).max() > 1 or results.min() <= -INT16_MAX:
            return None
        extremes = np.array([results.min(), results.max()], np.int16)
        return Lookup(np.zeros(0, np.uint32), extremes, gate=gate)

    @staticmethod
    def evenly_spaced(knots: Array, shift: int) -> "Lookup":
        firsts = np.arange(0, 1 << 16, _BLOCK, dtype=np.uint32) >> shift
        overshoot = max(int(knots.max()) - INT16_MAX, 0)
        return Lookup(firsts * 16 + shift, saturate(knots), overshoot=overshoot)

    @property
    def _knots(self) -> Array:
        knots = self.values.astype(np.int64)
        if self.overshoot:
            knots[top_start(knots)] += self.overshoot
        return knots

    @staticmethod
    def fitted(exact: Array, uses: int = 0, on_vectors: bool = False) -> "Lookup":
        """A table within one step of `exact`, which is given for -32768 to 32768.

        Even spacing is faster, and is taken where it is not much larger than the smallest table,
        or is small beside its `uses` in one inference.
        """
        knots = np.floor(exact + 0.5).astype(np.int64)
        starts = np.arange(0, len(exact) - 1, _BLOCK)
        shifts, within = np.zeros(len(starts), int), np.arange(len(exact) - 1)
        for shift in range(1, _BLOCK_BITS + 1):
            left = within >> shift << shift
            line = interpolate(knots[left], knots[left + (1 << shift)], within - left, shift)
            shifts[np.abs(line - exact[:-1]).reshape(-1, _BLOCK).max(1) <= 1] = shift
        even, smallest = 1 << 16 >> shifts.min(), (_BLOCK >> shifts).sum() + 4 * len(shifts)
        suits_vectors = on_vectors and suits_rises(knots[:: 1 << shifts.min()], uses)
        if suits_vectors or even <= max(
            2 * smallest, min(4 * uses, _SMALL_EVEN), min(uses // 4, _LARGEST_EVEN)
        ):
            shifts[:] = shifts.min()
        parts = [knots[at : at + _BLOCK : 1 << s] for at, s in zip(starts, shifts, strict=True)]
        firsts = np.cumsum([0, *map(len, parts[:-1])])
        values = np.concatenate([*parts, knots[-1:]])
        return Lookup((firsts * 16 + shifts).astype(np.uint32), values.astype(np.int16))

    @property
    def reach(self) -> Interval:
        """Unbounded at each end of int16 that it reaches."""
        return (
            -math.inf if INT16_MIN in self.values else 0,
            math.inf if INT16_MAX in self.values else 0,
        )

    def params(self) -> Params:
        firsts, shifts = np.divmod(self.blocks.astype(np.int64), 16)
        if not np.ptp(shifts):
            return {
                "values": Table(self.values, start=len(self.values) // 2, is_shared=True),
                "shift": int(shifts[0]),
            }
        stretches = np.zeros(len(firsts), _STRETCH)
        stretches["step"] = steps = 1 << 15 - shifts
        stretches["origin"] = (
            (firsts << 15) - np.arange(INT16_MIN, INT16_MAX, _BLOCK) * steps
        ) % 2**32
        table = Table(stretches, "dlq_stretch", start=len(stretches) // 2, is_shared=True)
        return {"stretches": table, "values": Table(self.values, is_shared=True)}

    def rises(self, lanes: int) -> Params:
        (first, last), shift = sloped_part(self.values), int(self.blocks[0] % 16)
        values, middle = self.values[first : last + 1], len(self.values) // 2
        rises = np.zeros(len(values), layout_of("dlq_rise"))
        rises["value"], rises["rise"][:-1] = values, np.diff(self._knots[first : last + 1])
        fields = [first - middle, last - middle, (1 << shift) - 1, 1 << shift >> 1, shift]
        spacing = np.repeat(np.array(fields, np.int16), lanes)
        return {
            "spacing": Table(spacing, alignment=2 * lanes, is_shared=True),
            "rises": Table(rises, "dlq_rise", is_shared=True),
        }

    def _form(self, uses: int, chip: Chip) -> tuple[str, Params]:
        if self.gate:
            return "dlq_gate_q16", {"gate": Table(np.array(self.gate, np.int16), alignment=16)}
        if np.ptp(self.blocks % 16):
            return "dlq_lookup_q16", self.params()
        if self.overshoot or (chip.has_vectors and suits_rises(self.values, uses)):
            return "dlq_lookup_lanes_q16", self.rises(chip.lanes)
        return "dlq_even_lookup_q16", self.params()

    def call(self, site: Site, chip: Chip) -> Call:
        kernel, params = self._form(site.output.size, chip)
        if self.knots is not None:
            knots = Table(self.knots.view(_KNOT).ravel(), "dlq_knot", is_shared=True)
            params |= {"first": self.span[0], "last": self.span[1], "knots": knots}
        return value_call(kernel, params, site)

    @cached_property
    def _results(self) -> Array:
        every = np.arange(1 << 16)
        if self.gate:
            return saturate(_through_gate(self.gate, every + INT16_MIN))
        block = self.blocks[every >> _BLOCK_BITS].astype(np.int64)
        within, shift = every % _BLOCK, block & 15
        at, values = (block >> 4) + (within >> shift), self._knots
        results = interpolate(values[at], values[at + 1], within % (1 << shift), shift)
        return saturate(results)

    def __call__(self, x: Array) -> Array:
        return self._results[x.astype(np.int32) - INT16_MIN]

    @property
    def input_offsets(self) -> Offsets:
        return NO_OFFSET if self.knots is None else ONLY_COARSER

    def shifted(self, shifts: Shifts, values: Array) -> Array:
        assert self.knots is not None
        x, (xs, ys) = values.astype(np.int64) << shifts.inputs[0], self.knots.T.astype(np.int64)
        left = np.maximum(np.searchsorted(xs, x) - 1, 0)
        rise = np.diff(ys)[left] * (x - xs[left])
        far = ys[left] + np.sign(rise) * (np.abs(rise) // np.diff(xs)[left])
        is_near = (self.span[0] <= x) & (x <= self.span[1])
        return shifts.limit(rescale(np.where(is_near, self(saturate(x)), far), shifts.output))


class Tabulated(Op):
    """An operator that is a table in int16."""

    table: Lookup | None

    @property
    def reach(self) -> Interval:
        return within(self.table.reach if self.table else NO_LIMITS, self.full_reach)

    @property
    def full_reach(self) -> Interval:
        return -self.bound, self.bound

    @property
    def growth(self) -> Growth:
        return Growth.NOT if self.table and self.table.knots is None else Growth.ALIKE

    def input_offsets(self, site: Site, position: int) -> Offsets:
        assert self.table
        return self.table.input_offsets

    def fixed(self, site: Site, *inputs: Array) -> Array:
        assert self.table
        return self.table(inputs[0])

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        assert self.table
        return self.table.shifted(shifts, inputs[0])


def _through_gate(gate: tuple[int, ...], x: Array) -> Array:
    slope, _, _, offset, _, first_shift, second_shift, _ = gate
    line = saturate(rescale(x * slope, first_shift)).astype(np.int64)
    product = saturate(rescale(x * np.clip(line + offset, INT16_MIN, 0), second_shift))
    return np.minimum(-product.astype(np.int64), INT16_MAX)


def value_call(kernel: str, params: Params, site: Site) -> Call:
    """For a kernel that takes each value alone. A table watches only its high end."""
    rows, row_size = site.output.shape[0], site.output.row_size
    reads, watches = (Reads.row_by_row(rows, row_size),), site.watch == Watch.HIGH
    return Call(
        kernel, params, (rows, row_size, 1), row_size, reads, in_place=(0,), watches_itself=watches
    )
