"""Smooth functions of one value. In int16 each is an interpolated table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Params, Reads, Symbol, Table
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import INT16_MAX, INT16_MIN, NO_LIMITS, Array, Interval, saturate
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.stored import stored
from dlq.ops.builder import Builder, View
from dlq.ops.registry import OnnxNode, imports

_BLOCK_BITS = 9
_BLOCK = 1 << _BLOCK_BITS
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


@stored("Lookup")
@dataclass(frozen=True, eq=False)
class Lookup:
    """As dlq_lookup_q16_params."""

    blocks: Array
    values: Array

    @staticmethod
    def fitted(exact: Array) -> "Lookup":
        """The smallest table within one step of `exact`, given for -32768 to 32768."""
        knots = np.floor(exact + 0.5).astype(np.int64)
        starts = np.arange(0, len(exact) - 1, _BLOCK)
        shifts, within = np.zeros(len(starts), int), np.arange(len(exact) - 1)
        for shift in range(1, _BLOCK_BITS + 1):
            left = within >> shift << shift
            line = _interpolate(knots[left], knots[left + (1 << shift)], within - left, shift)
            shifts[np.abs(line - exact[:-1]).reshape(-1, _BLOCK).max(1) <= 1] = shift
        parts = [knots[at : at + _BLOCK : 1 << s] for at, s in zip(starts, shifts, strict=True)]
        firsts = np.cumsum([0, *map(len, parts[:-1])])
        values = np.concatenate([*parts, knots[-1:]])
        return Lookup((firsts * 16 + shifts).astype(np.uint32), values.astype(np.int16))

    def __call__(self, x: Array) -> Array:
        every = np.arange(1 << 16)
        block = self.blocks[every >> _BLOCK_BITS].astype(np.int64)
        within, shift = every % _BLOCK, block & 15
        at, values = (block >> 4) + (within >> shift), self.values.astype(np.int64)
        results = _interpolate(values[at], values[at + 1], within % (1 << shift), shift)
        return saturate(results)[x.astype(np.int32) - INT16_MIN]


def _interpolate(left: Array, right: Array, offset: Array, shift: Array | int) -> Array:
    return left + (((right - left) * offset + ((1 << shift) >> 1)) >> shift)


@stored("Curve")
@dataclass(frozen=True, eq=False)
class Curve(Op):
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

    def senses(self, after: Interval) -> Interval:
        name, alpha, beta = self.function.name, self.function.alpha, self.function.beta
        if name == "hard_sigmoid" and alpha > 0:
            return -beta / alpha, (1 - beta) / alpha
        if name == "hard_swish" and alpha > 0:
            return -beta / alpha, math.inf
        if name == "swish" and alpha > 0:
            return _FLAT_SWISH / alpha, math.inf
        return _DEFINITIONS[name].senses

    def real(self, *inputs: Array) -> Array:
        return self.function(inputs[0])

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        # Calibration data may never excite a detector's score, so a probability keeps 0..1.
        exponent = -15 if "sigmoid" in self.function.name else wanted
        x = np.arange(INT16_MIN, -INT16_MIN + 1) * 2.0 ** inputs[0].fixed_exponent
        with np.errstate(all="ignore"):
            exact = np.clip(self.function(x) * 2.0**-exponent, INT16_MIN, INT16_MAX)
        return replace(self, table=Lookup.fitted(exact)), exponent

    def fixed(self, site: Site, *inputs: Array) -> Array:
        assert self.table
        return self.table(inputs[0])

    def lower(self, site: Site, chip: Chip) -> Call:
        rows, row_size = site.output.shape[0], site.output.row_size
        params: Params
        if self.table:
            params = {"blocks": Table(self.table.blocks), "values": Table(self.table.values)}
            kernel = "dlq_lookup_q16"
        else:
            params = {"function": self.function.params()}
            kernel = "dlq_unary_real"
        reads = (Reads.row_by_row(rows, row_size),)
        return Call(kernel, params, (rows, row_size, 1), row_size, reads, in_place=(0,))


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
    *("Exp", "Abs"),
    notes="A table, within one step of the exact value.",
)
@imports("Log", "Sqrt", "Reciprocal", runs_in="float")
def import_curve(builder: Builder, source: OnnxNode) -> View:
    return builder.elementwise(Curve(_read_function(source)), builder.one_to_one(source.view()))
