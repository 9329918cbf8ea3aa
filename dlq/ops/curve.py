"""Smooth functions of one value. In int16 each is an interpolated table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dlq.core import cells
from dlq.core.call import Call, Params, Reads, Symbol, Table
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import INT16_MAX, INT16_MIN, NO_LIMITS, Array, Interval, Watch, saturate, within
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.shifts import INT32_MAX, NO_OFFSET, ONLY_COARSER, Growth, Offsets, Shifts, rescale
from dlq.core.stored import stored
from dlq.ops.builder import Builder, View
from dlq.ops.registry import OnnxNode, imports

_BLOCK_BITS = 9
_BLOCK = 1 << _BLOCK_BITS
_FLAT_SWISH = -14.0
_SMALL_EVEN, _LARGEST_EVEN = 2048, 4096
_STRETCH = np.dtype([("step", "<u4"), ("origin", "<u4")])
_KNOT = np.dtype([("x", "<i4"), ("y", "<i4")])
_FAR_PROBES, _FAR_TOLERANCE = 4096, 2.0**-12
_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _gelu_tanh(x: Array) -> Array:
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@dataclass(frozen=True)
class _Definition:
    apply: Callable[[Array, float, float], Array]
    bound: float = math.inf
    # Near zero or infinity these need more range than int16 has, whatever calibration saw.
    format: Format = Format.FIXED
    senses: Interval = NO_LIMITS  # beyond this it is flat to within 2^-16


_DEFINITIONS = {
    "sigmoid": _Definition(lambda x, a, b: _sigmoid(x), bound=1, senses=(-11.1, 11.1)),
    "tanh": _Definition(lambda x, a, b: np.tanh(x), bound=1, senses=(-5.9, 5.9)),
    "hard_sigmoid": _Definition(lambda x, a, b: np.clip(a * x + b, 0, 1), bound=1),
    "hard_swish": _Definition(lambda x, a, b: x * np.clip(a * x + b, 0, 1)),
    "swish": _Definition(lambda x, a, b: x * _sigmoid(a * x)),
    "elu": _Definition(lambda x, a, b: np.where(x < 0, a * np.expm1(x), x), senses=(-12, math.inf)),
    "gelu": _Definition(
        lambda x, a, b: x / 2 * (1 + _erf(x / math.sqrt(2))), senses=(-4.6, math.inf)
    ),
    "gelu_tanh": _Definition(lambda x, a, b: _gelu_tanh(x), senses=(-4.6, math.inf)),
    "erf": _Definition(lambda x, a, b: _erf(x), bound=1, senses=(-3.1, 3.1)),
    "softplus": _Definition(lambda x, a, b: np.logaddexp(x, 0)),
    "exp": _Definition(lambda x, a, b: np.exp(x)),
    "abs": _Definition(lambda x, a, b: np.abs(x)),
    "leaky_relu": _Definition(lambda x, a, b: np.where(x < 0, a * x, x)),
    "softsign": _Definition(lambda x, a, b: x / (1 + np.abs(x)), bound=1),
    "compand": _Definition(lambda x, a, b: cells.compand(x), bound=1.9999),
    "expand": _Definition(lambda x, a, b: cells.expand(x), bound=cells.LARGEST_CELL),
    "sin": _Definition(lambda x, a, b: np.sin(x), bound=1, format=Format.REAL),
    "cos": _Definition(lambda x, a, b: np.cos(x), bound=1, format=Format.REAL),
    # These jump, which no table can follow. The first two compare x with a; b = 1 negates that.
    "above": _Definition(lambda x, a, b: np.abs((x > a) - b), format=Format.REAL),
    "below": _Definition(lambda x, a, b: np.abs((x < a) - b), format=Format.REAL),
    "floor": _Definition(lambda x, a, b: a * np.floor(a * x), format=Format.REAL),
    "trunc": _Definition(lambda x, a, b: np.trunc(x), format=Format.REAL),
    "log": _Definition(lambda x, a, b: np.log(x), format=Format.REAL),
    "sqrt": _Definition(lambda x, a, b: np.sqrt(x), format=Format.REAL),
    "square": _Definition(lambda x, a, b: x * x, format=Format.REAL),
    "power": _Definition(lambda x, a, b: np.power(x, a), format=Format.REAL),
}


@stored("Function")
@dataclass(frozen=True)
class Function:
    name: str
    alpha: float = 0.0
    beta: float = 0.0

    def __call__(self, x: Array) -> Array:
        return _DEFINITIONS[self.name].apply(x, self.alpha, self.beta).astype(x.dtype, copy=False)

    def params(self) -> Params:
        return {"curve": Symbol(f"dlq_curve_{self.name}"), "alpha": self.alpha, "beta": self.beta}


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

    @staticmethod
    def of(function: Callable[[Array], Array], source: Tensor, wanted: int) -> tuple["Lookup", int]:
        """Also returns the output's exponent. A bit more range is taken if it holds the whole
        table, which then cannot saturate, and has no corner that would need uneven spacing."""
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

        table = Lookup.fitted(np.clip(exact, INT16_MIN, INT16_MAX), source.size)
        return replace(table, span=span, knots=_far_knots(in_steps, span)), exponent

    @staticmethod
    def fitted(exact: Array, uses: int = 0) -> "Lookup":
        """A table within one step of `exact`, which is given for -32768 to 32768.

        Even spacing is faster, and is taken where it is not much larger than the smallest table,
        or is small beside its `uses` in one inference.
        """
        knots = np.floor(exact + 0.5).astype(np.int64)
        starts = np.arange(0, len(exact) - 1, _BLOCK)
        shifts, within = np.zeros(len(starts), int), np.arange(len(exact) - 1)
        for shift in range(1, _BLOCK_BITS + 1):
            left = within >> shift << shift
            line = _interpolate(knots[left], knots[left + (1 << shift)], within - left, shift)
            shifts[np.abs(line - exact[:-1]).reshape(-1, _BLOCK).max(1) <= 1] = shift
        even, smallest = 1 << 16 >> shifts.min(), (_BLOCK >> shifts).sum() + 4 * len(shifts)
        if even <= max(2 * smallest, min(4 * uses, _SMALL_EVEN), min(uses // 4, _LARGEST_EVEN)):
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

    def call(self, site: Site) -> Call:
        params = self.params()
        if self.knots is not None:
            knots = Table(self.knots.view(_KNOT).ravel(), "dlq_knot", is_shared=True)
            params |= {"first": self.span[0], "last": self.span[1], "knots": knots}
        kernel = "dlq_lookup_q16" if "stretches" in params else "dlq_even_lookup_q16"
        return value_call(kernel, params, site)

    @cached_property
    def _results(self) -> Array:
        every = np.arange(1 << 16)
        block = self.blocks[every >> _BLOCK_BITS].astype(np.int64)
        within, shift = every % _BLOCK, block & 15
        at, values = (block >> 4) + (within >> shift), self.values.astype(np.int64)
        results = _interpolate(values[at], values[at + 1], within % (1 << shift), shift)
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


def _interpolate(left: Array, right: Array, offset: Array, shift: Array | int) -> Array:
    return left + (((right - left) * offset + ((1 << shift) >> 1)) >> shift)


@stored("Curve")
@dataclass(frozen=True, eq=False)
class Curve(Tabulated):
    function: Function
    table: Lookup | None = None

    @property
    def format(self) -> Format:
        return _DEFINITIONS[self.function.name].format

    @property
    def bound(self) -> float:
        return _DEFINITIONS[self.function.name].bound

    @property
    def is_score(self) -> bool:
        return self.function.name == "sigmoid"

    @property
    def kind(self) -> str:
        return self.function.name.title().replace("_", "")

    @property
    def growth(self) -> Growth:
        if self.format is Format.FIXED:
            return super().growth
        return {"square": Growth.AS_PRODUCT, "sqrt": Growth.AS_ROOT}.get(
            self.function.name, Growth.NOT
        )

    def senses(self, after: Interval) -> Interval:
        name, alpha, beta = self.function.name, self.function.alpha, self.function.beta
        if name == "hard_sigmoid" and alpha > 0:
            return -beta / alpha, (1 - beta) / alpha
        if name == "hard_swish" and alpha > 0:
            return -beta / alpha, math.inf
        if name == "swish" and alpha > 0:
            return _FLAT_SWISH / alpha, math.inf
        return _DEFINITIONS[name].senses

    def is_channelwise(self, channels: int) -> bool:
        # A table is slow, so a few channels are not worth padding.
        return self.format is Format.FIXED and self.function.name != "exp" and channels >= 8

    def at_rest(self, *levels: Array) -> Array:
        return self.real(*levels)

    def real(self, *inputs: Array) -> Array:
        return self.function(inputs[0])

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        # Calibration data may never excite a detector's score, so a probability keeps 0..1.
        wanted = -15 if "sigmoid" in self.function.name else wanted
        table, exponent = Lookup.of(self.function, inputs[0], wanted)
        return replace(self, table=table), exponent

    def lower(self, site: Site, chip: Chip) -> Call:
        if self.table:
            return self.table.call(site)
        return value_call("dlq_unary_real", {"function": self.function.params()}, site)


def value_call(kernel: str, params: Params, site: Site) -> Call:
    """For a kernel that takes each value alone. A table watches only its high end."""
    rows, row_size = site.output.shape[0], site.output.row_size
    reads, watches = (Reads.row_by_row(rows, row_size),), site.watch == Watch.HIGH
    return Call(
        kernel, params, (rows, row_size, 1), row_size, reads, in_place=(0,), watches_itself=watches
    )


def _read_function(source: OnnxNode) -> Function:
    name = source.op_type
    if name == "HardSigmoid":
        return Function(
            "hard_sigmoid", source.attribute("alpha", 0.2), source.attribute("beta", 0.5)
        )
    if name == "HardSwish":
        return Function("hard_swish", 1 / 6, 0.5)
    if name in ("Swish", "Elu"):
        return Function(name.lower(), source.attribute("alpha", 1.0))
    if name == "Reciprocal":
        return Function("power", -1.0)
    if name == "Gelu" and (form := source.attribute("approximate", "none")) != "none":
        if form != "tanh":
            raise UnsupportedError(f"its approximation is {form!r}")
        return Function("gelu_tanh")
    return Function(name.lower())


@imports(
    *("Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Swish", "Elu", "Gelu", "Erf", "Softplus"),
    *("Exp", "Abs", "Softsign"),
    notes="A table, within one step of the exact value.",
)
@imports("Log", "Sqrt", "Reciprocal", "Sin", "Cos", runs_in="float")
def import_curve(builder: Builder, source: OnnxNode) -> View:
    return builder.elementwise(Curve(_read_function(source)), builder.one_to_one(source.view()))
