"""Comparisons, logic and choices. A truth value is a 0 or a 1."""

import math
from dataclasses import replace

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import NO_LIMITS, Array, Interval
from dlq.ops.affine import Affine
from dlq.ops.binary import combine, masked
from dlq.ops.boundary import LARGEST_FLOAT
from dlq.ops.builder import Builder, Value, View, positions
from dlq.ops.concat import concatenate
from dlq.ops.curve import Curve, Function
from dlq.ops.registry import OnnxNode, imports

# For x against a level: the curve, and whether its answer is turned round.
_COMPARISONS = {
    "Greater": ("above", 0.0),
    "Less": ("below", 0.0),
    "GreaterOrEqual": ("below", 1.0),
    "LessOrEqual": ("above", 1.0),
}


def curve(builder: Builder, data: View, name: str, alpha: float = 0.0, beta: float = 0.0) -> View:
    return builder.elementwise(Curve(Function(name, alpha, beta)), builder.one_to_one(data))


def line(
    builder: Builder, data: View, scale: float, bias: float = 0.0, limits: Interval = NO_LIMITS
) -> View:
    return builder.elementwise(Affine.of(scale, bias, limits=limits), builder.one_to_one(data))


def _whole(view: View) -> View:
    return replace(view, is_integer=True)


def _number(value: Value, other: Value) -> float | None:
    """The value as one number, if it is one and does not add axes to `other`."""
    is_one = isinstance(value, np.ndarray) and value.size == 1 and value.ndim <= len(other.shape)
    return float(value.item()) if is_one and isinstance(value, np.ndarray) else None


def is_nonzero(builder: Builder, data: View) -> View:
    return _whole(curve(builder, curve(builder, data, "abs"), "above"))


@imports(
    *_COMPARISONS, "Equal", runs_in="float", notes="The result is 0 or 1.", takes_integers=True
)
def import_comparison(builder: Builder, source: OnnxNode) -> View:
    a, b = source.value(0), source.value(1)
    if source.op_type == "Equal":
        distance = curve(builder, combine(builder, "sub", a, b), "abs")
        return _whole(curve(builder, distance, "above", beta=1.0))
    name, turned = _COMPARISONS[source.op_type]
    if isinstance(a, View) and (level := _number(b, a)) is not None:
        return _whole(curve(builder, a, name, level, turned))
    if isinstance(b, View) and (level := _number(a, b)) is not None:
        return _whole(curve(builder, b, "below" if name == "above" else "above", level, turned))
    return _whole(curve(builder, combine(builder, "sub", a, b), name, 0.0, turned))


@imports("Not", "And", "Or", "Xor", runs_in="float", takes_integers=True)
def import_logic(builder: Builder, source: OnnxNode) -> View:
    if source.op_type == "Not":
        return _whole(curve(builder, source.view(), "below", 0.5))
    total = combine(builder, "add", source.value(0), source.value(1))
    if source.op_type == "Xor":
        return _whole(
            curve(builder, curve(builder, line(builder, total, 1, -1), "abs"), "below", 0.5)
        )
    return _whole(curve(builder, total, "above", 1.5 if source.op_type == "And" else 0.5))


@imports("IsNaN", runs_in="no layer", notes="After a Softmax only.")
def import_is_nan(builder: Builder, source: OnnxNode) -> Array:
    """PyTorch asks this in case a mask hides a whole row, which the Softmax's importer refuses."""
    if not builder.producer(source.view()).op.is_score:
        raise UnsupportedError("it does not follow a Softmax")
    return np.zeros(source.view().shape, bool)


def _broadcast(value: Value, shape: tuple[int, ...]) -> Value:
    if isinstance(value, View):
        return value.moved(np.broadcast_to(value.index, shape))
    return np.broadcast_to(value, shape)


def _chosen_in_advance(builder: Builder, takes_a: Array, a: Value, b: Value) -> Value:
    if takes_a.all() or not takes_a.any():
        return a if takes_a.all() else b
    for data, other, is_hidden in ((a, b, ~takes_a), (b, a, takes_a)):
        if isinstance(data, View) and isinstance(other, np.ndarray):
            fills = np.unique(other[is_hidden])
            if len(fills) == 1:
                return masked(builder, data, is_hidden, float(fills[0]))
    both = concatenate(builder, [a.reshape([-1]), b.reshape([-1])], 0)
    own = positions(takes_a.size).reshape(takes_a.shape)
    return both.moved(both.index[np.where(takes_a, own, own + takes_a.size)])


@imports(
    "Where", notes="A copy where the condition is constant, and else float.", takes_integers=True
)
def import_where(builder: Builder, source: OnnxNode) -> Value:
    condition, a, b = map(source.value, range(3))
    shape = np.broadcast_shapes(condition.shape, a.shape, b.shape)
    if not isinstance(condition, View):
        takes_a = np.broadcast_to(condition, shape)
        return _chosen_in_advance(builder, takes_a, _broadcast(a, shape), _broadcast(b, shape))
    # A gate, unlike a product with 0, also hides NaN in the side that is not chosen.
    sides = [
        combine(
            builder,
            "gate",
            gate,
            v if isinstance(v, View) else np.clip(v, -LARGEST_FLOAT, LARGEST_FLOAT),
        )
        for gate, v in ((condition, a), (curve(builder, condition, "below", 0.5), b))
    ]
    is_integer = a.is_integer if isinstance(a, View) else a.dtype.kind in "iub"
    return replace(combine(builder, "add", *sides), is_integer=is_integer)


def _extreme(builder: Builder, is_max: bool, data: View, other: Value) -> View:
    def beyond(level: float) -> Interval:
        return (level, math.inf) if is_max else (-math.inf, level)

    if (level := _number(other, data)) is not None:
        return line(builder, data, 1.0, limits=beyond(level))
    excess = line(builder, combine(builder, "sub", other, data), 1.0, limits=beyond(0.0))
    return combine(builder, "add", data, excess)


@imports("Max", "Min", notes="With broadcasting.")
def import_extreme(builder: Builder, source: OnnxNode) -> View:
    first = next(i for i, value in enumerate(source.inputs) if isinstance(value, View))
    result = source.view(first)
    for position in set(range(len(source.inputs))) - {first}:
        result = _extreme(builder, source.op_type == "Max", result, source.value(position))
    return result


@imports("Sign", runs_in="float")
def import_sign(builder: Builder, source: OnnxNode) -> View:
    return combine(builder, "sub", *(curve(builder, source.view(), n) for n in ("above", "below")))
