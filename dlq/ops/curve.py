"""Smooth functions of one value. In int16 each is an interpolated table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dlq.core import cells
from dlq.core.call import Call, Params, Symbol
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import NO_LIMITS, Array, Interval
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.shifts import Growth
from dlq.core.stored import stored
from dlq.ops.builder import Builder, View
from dlq.ops.lookup import Lookup, Tabulated, value_call
from dlq.ops.registry import OnnxNode, imports

_FLAT_SWISH = -14.0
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


@lru_cache(maxsize=64)  # most layers, and most trials of the ladder, ask for the same few
def _table(
    function: Function, size: int, before: int, wanted: int, on_vectors: bool
) -> tuple[Lookup, int]:
    is_gated = on_vectors and function.name == "hard_swish"
    gate = (function.alpha, function.beta) if is_gated else None
    return Lookup.of(function, Tensor((1, 1, size), before), wanted, on_vectors, gate)


@stored("Curve")
@dataclass(frozen=True, eq=False)
class Curve(Tabulated):
    function: Function
    table: Lookup | None = None
    on_vectors: bool = False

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

    def for_chip(self, chip: Chip) -> Op:
        return replace(self, on_vectors=chip.has_vectors)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        # Calibration data may never excite a detector's score, so a probability keeps 0..1.
        wanted = -15 if "sigmoid" in self.function.name else wanted
        size, before = inputs[0].size, inputs[0].fixed_exponent
        table, exponent = _table(self.function, size, before, wanted, self.on_vectors)
        return replace(self, table=table), exponent

    def lower(self, site: Site, chip: Chip) -> Call:
        if self.table:
            return self.table.call(site, chip)
        return value_call("dlq_unary_real", {"function": self.function.params()}, site)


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
