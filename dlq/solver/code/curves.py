"""Functions of one value, as in dlq_curves.c."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from dlq.core.call import Params
from dlq.solver.code.loops import Code, Expr, Flat, Value, apply, below, select
from dlq.solver.code.routine import Routine

# tanh(x) = x P(x^2) / Q(x^2) up to 9, where a float rounds to 1: a minimax fit that is within
# 4e-7 of the value in single precision. Unlike a call to tanhf, it vectorises.
_TANH_REACH = 9.0
_TANH_P = (1.34198241e-08, 2.0661264e-05, 0.00349899616, 0.133839803, 1.0)
_TANH_Q = (7.80473023e-07, 0.000329103851, 0.0258902067, 0.467173018, 1.0)


def clamped(code: Code, value: Value, low: float, high: float) -> Value:
    """NaN passes through."""
    if low > -math.inf:
        value = code.let("v", value)
        value = select(below(value, float(low)), float(low), value)
    if high < math.inf:
        value = code.let("v", value)
        value = select(below(float(high), value), float(high), value)
    return value


def power(x: Value, exponent: float) -> Value:
    """Fortran raises a negative number only to an integer."""
    is_whole = exponent == int(exponent) and abs(exponent) <= 64
    return apply("pow", x, int(exponent) if is_whole else float(exponent))


def _gelu_tanh(x: Expr) -> Value:
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
    return 0.5 * x * (1.0 + apply("tanh", inner))


def _softplus(x: Expr) -> Value:
    return select(below(0.0, x), x, 0.0) + apply("log1p", apply("exp", -apply("fabs", x)))


def _floor(code: Code, x: Value) -> Value:
    whole = code.let("whole", apply("trunc", x))
    return whole - select(below(x, whole), 1.0, 0.0)


_CURVES: dict[str, Callable[[Code, Expr, float, float], Value]] = {
    "sigmoid": lambda code, x, a, b: 1.0 / (1.0 + apply("exp", -x)),
    "tanh": lambda code, x, a, b: apply("tanh", x),
    "hard_sigmoid": lambda code, x, a, b: clamped(code, a * x + b, 0, 1),
    "hard_swish": lambda code, x, a, b: x * clamped(code, a * x + b, 0, 1),
    "swish": lambda code, x, a, b: x / (1.0 + apply("exp", -a * x)),
    "elu": lambda code, x, a, b: select(below(x, 0.0), a * apply("expm1", x), x),
    "gelu": lambda code, x, a, b: 0.5 * x * (1.0 + apply("erf", x * math.sqrt(0.5))),
    "gelu_tanh": lambda code, x, a, b: _gelu_tanh(x),
    "erf": lambda code, x, a, b: apply("erf", x),
    "softplus": lambda code, x, a, b: _softplus(x),
    "exp": lambda code, x, a, b: apply("exp", x),
    "log": lambda code, x, a, b: apply("log", x),
    "sqrt": lambda code, x, a, b: apply("sqrt", x),
    "square": lambda code, x, a, b: x * x,
    "power": lambda code, x, a, b: power(x, a),
    "abs": lambda code, x, a, b: apply("fabs", x),
    "leaky_relu": lambda code, x, a, b: x * select(below(x, 0.0), a, 1.0),
    "softsign": lambda code, x, a, b: x / (1.0 + apply("fabs", x)),
    "sin": lambda code, x, a, b: apply("sin", x),
    "cos": lambda code, x, a, b: apply("cos", x),
    "above": lambda code, x, a, b: select(below(a, x), 1.0 - b, b),
    "below": lambda code, x, a, b: select(below(x, a), 1.0 - b, b),
    "floor": lambda code, x, a, b: a * _floor(code, a * x),
    "trunc": lambda code, x, a, b: apply("trunc", x),
}


def _polynomial(coefficients: Sequence[Value], z: Value) -> Value:
    return reduce(lambda total, term: total * z + term, coefficients)


def apply_curve(
    code: Routine, function: Params, source: Flat, target: Flat, count: int, start: int = 0
) -> None:
    """Maps `count` values from `start` on. The two arrays may be the same."""
    name = function["curve"].name.removeprefix("dlq_curve_")
    if name == "tanh" and code.is_single:
        # In one loop, GCC would branch around the fraction, and then not vectorise it.
        with code.loop("i", count, is_lanes=True) as i:
            code.set(target[start + i], clamped(code, source[start + i], -_TANH_REACH, _TANH_REACH))
        with code.loop("i", count, is_lanes=True) as i:
            x = code.let("v", target[start + i])
            z = code.let("square", x * x)
            fraction = x * _polynomial(_TANH_P, z) / _polynomial(_TANH_Q, z)
            code.set(target[start + i], clamped(code, fraction, -1, 1))
        return
    with code.loop("i", count) as i:
        x = code.let("v", source[start + i])
        alpha, beta = float(function["alpha"]), float(function["beta"])
        code.set(target[start + i], _CURVES[name](code, x, alpha, beta))
