"""Arithmetic on two tensors, with broadcasting."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Params, Reads, Symbol
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import (
    NO_LIMITS,
    Array,
    Interval,
    Shape,
    fixed_limits,
    is_scale_free,
    round_shift,
    saturate,
    scaled_limits,
    within,
)
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.index_map import PADDING
from dlq.core.shifts import FINE_BITS, Growth, Shifts, rescale, shift_by
from dlq.core.sizes import check_tensor_size
from dlq.core.stored import stored
from dlq.ops.affine import Affine, is_identity
from dlq.ops.builder import Builder, Value, View
from dlq.ops.curve import Curve, Function
from dlq.ops.registry import OnnxNode, imports

_REAL: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "prelu": lambda a, b: np.where(a < 0, a * b, a),
    "gate": lambda a, b: np.where(a > 0.5, b, 0),
}
_MASK = -1e9  # in float32 a sum with this keeps nothing of an ordinary value
_WIDEST_GAP = 44  # between exponents: what lies further down cannot reach a result


@stored("Binary")
@dataclass(frozen=True)
class Binary(Op):
    """Each operand has the result's shape, or 1 where it repeats."""

    operation: str
    shapes: tuple[Shape, Shape]
    limits: Interval = NO_LIMITS

    @property
    def format(self) -> Format:
        return Format.FIXED if self.operation in ("add", "sub", "mul") else Format.REAL

    @property
    def kind(self) -> str:
        return self.operation.capitalize()

    @property
    def bound(self) -> float:
        return max(map(abs, self.limits))

    @property
    def reach(self) -> Interval:
        return self.limits

    @property
    def growth(self) -> Growth:
        if self.operation in ("div", "pow"):
            return Growth.NOT
        return Growth.AS_PRODUCT if self.operation == "mul" else Growth.ALIKE

    def then(self, scale: Array, bias: Array, limits: Interval) -> Op | None:
        clamped = replace(self, limits=within(self.limits, limits))
        return clamped if is_identity(scale, bias) else None

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        if self.operation == "mul":
            return [gates.index(False)] if sum(gates) == 1 else []
        return [0, 1] if self.operation in ("add", "sub") else []

    def is_channelwise(self, channels: int) -> bool:
        return self.format is Format.FIXED and self.reads_channels(channels)

    def with_channels(self, take: Array) -> Op:
        a, b = ((height, width, len(take)) for height, width, _ in self.shapes)
        return replace(self, shapes=(a, b))

    def at_rest(self, *levels: Array) -> Array:
        return np.clip(_REAL[self.operation](*levels), *self.limits)

    @property
    def gain(self) -> float:
        return math.inf if self.operation == "mul" else 1.0

    def reads_channels(self, channels: int) -> bool:
        return all(shape[2] == channels for shape in self.shapes)

    def writes_channels(self, channels: int) -> bool:
        return is_scale_free(self.limits) and self.reads_channels(channels)

    def scaled(self, before: Array, after: Array, mean: Array) -> Op:
        return replace(self, limits=scaled_limits(self.limits, after))

    def _operands(self, inputs: Sequence[Array]) -> list[Array]:
        return [x.reshape(len(x), *shape) for x, shape in zip(inputs, self.shapes, strict=True)]

    def real(self, *inputs: Array) -> Array:
        return np.clip(_REAL[self.operation](*self._operands(inputs)), *self.limits)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        # An output finer than the exact result would gain nothing.
        a, b = (tensor.fixed_exponent for tensor in inputs)
        return self, max(wanted, a + b if self.operation == "mul" else _unit(a, b))

    def _scales(self, site: Site) -> tuple[int, int, int]:
        """What multiplies each operand, and the shift that follows."""
        a, b = (tensor.fixed_exponent for tensor in site.inputs)
        if self.operation == "mul":
            return 1, 1, min(site.output.fixed_exponent - a - b, 62)
        unit, sign = _unit(a, b), -1 if self.operation == "sub" else 1
        shift = min(site.output.fixed_exponent - unit, 62)
        return int(2.0 ** (a - unit)), sign * int(2.0 ** (b - unit)), shift

    def fixed(self, site: Site, *inputs: Array) -> Array:
        a, b = (x.astype(np.int64) for x in self._operands(inputs))
        a_scale, b_scale, shift = self._scales(site)
        exact = a * b if self.operation == "mul" else a * a_scale + b * b_scale
        limits = fixed_limits(self.limits, site.output.fixed_exponent)
        return saturate(round_shift(exact, shift), *limits)

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        a, b = (x.astype(np.int64) for x in self._operands(inputs))
        (a_scale, b_scale, shift), (first, second) = self._scales(site), shifts.inputs
        if self.operation == "mul":
            return shifts.limit(rescale(a * b, shift + shifts.output - first - second))
        has_room = max(a_scale, abs(b_scale)) < 1 << 24
        unit = max(first, second) - (FINE_BITS if has_room else 0)
        total = shift_by(a * a_scale, first - unit) + shift_by(b * b_scale, second - unit)
        return shifts.limit(rescale(total, shift + shifts.output - unit))

    def lower(self, site: Site, chip: Chip) -> Call:
        full, shapes = site.output.shape, self.shapes
        box = full
        if all(shape[1:] in (full[1:], (1, 1)) for shape in shapes):
            box = (full[0], 1, full[1] * full[2])
            shapes = tuple((h, 1, w * c) for h, w, c in shapes)  # type: ignore[assignment]
        params: Params = {"a": _steps(shapes[0]), "b": _steps(shapes[1]), "channels": box[2]}
        if site.is_fixed:
            a_scale, b_scale, shift = self._scales(site)
            is_wide = max(a_scale, abs(b_scale)) > 1 << 14 or shift > 30
            name = "multiply" if self.operation == "mul" else "add"
            is_plain = name == "add" and (a_scale, b_scale, shift) == (1, 1, 0)
            kernel = (
                f"dlq_{name}_wide_q16"
                if is_wide
                else "dlq_add_plain_q16"
                if is_plain
                else f"dlq_{name}_q16"
            )
            params |= {"a_scale": a_scale, "b_scale": b_scale, "shift": shift}
            params["low"], params["high"] = fixed_limits(self.limits, site.output.fixed_exponent)
        else:
            kernel = "dlq_binary_real"
            params["kind"] = Symbol(f"DLQ_{self.operation.upper()}")
            params["low"], params["high"] = self.limits
        reads = tuple(
            Reads.row_by_row(h, w * c) if h == full[0] else Reads.whole(full[0], w * c)
            for h, w, c in shapes
        )
        in_place = tuple(i for i, shape in enumerate(self.shapes) if shape == full)
        step = chip.alignment // 2 if site.is_fixed else 1
        return Call(
            kernel,
            params,
            box,
            box[1] * box[2],
            reads,
            channel_step=step,
            in_place=in_place,
            watches_itself=True,
        )


def _unit(a: int, b: int) -> int:
    """The exponent at which a sum is formed."""
    return max(min(a, b), max(a, b) - _WIDEST_GAP)


def _steps(shape: Shape) -> Params:
    height, width, channels = shape
    return {"y": int(height > 1), "x": channels * (width > 1), "c": int(channels > 1)}


def _as_unary(operation: str, constant: Array, is_first: bool) -> Op | None:
    """The operation with a constant for each channel, as an operator with one input."""
    if operation == "add":
        return Affine.of(bias=constant)
    if operation == "mul":
        return Affine.of(scale=constant)
    if operation == "sub":
        return Affine.of(scale=-1.0, bias=constant) if is_first else Affine.of(bias=-constant)
    if operation == "prelu" and not is_first:
        return Affine.of(negative_scale=constant)
    if operation == "pow" and constant.size == 1 and not is_first:
        power = float(constant.item())
        return Curve(Function({2.0: "square", 0.5: "sqrt"}.get(power, "power"), power))
    return None


def masked(builder: Builder, data: View, is_hidden: Array, fill: float) -> View:
    if data.fill != fill and (data.index < 0).any():
        data = builder.one_to_one(data)
    return replace(data, index=np.where(is_hidden, PADDING, data.index), fill=fill)


def _added_mask(builder: Builder, data: View, addend: Array) -> View | None:
    is_hidden = addend <= _MASK
    if len(fills := np.unique(addend[is_hidden])) != 1:
        return None
    rest = np.where(is_hidden, 0, addend)
    shown = combine(builder, "add", data, rest) if rest.any() else data
    return masked(builder, shown, is_hidden, float(fills[0]))


def combine(builder: Builder, operation: str, a: Value, b: Value) -> View:
    """Applies `operation` in the memory order of a computed operand."""
    if operation == "div" and not isinstance(b, View):
        with np.errstate(divide="ignore"):
            operation, b = "mul", 1 / b.astype(np.float64)
    shape = np.broadcast_shapes(a.shape, b.shape)
    check_tensor_size(builder.layer_name, shape)
    views = [value for value in (a, b) if isinstance(value, View)]
    largest = max(views, key=lambda view: math.prod(view.shape))
    main = builder.one_to_one(largest.moved(np.broadcast_to(largest.index, shape)))
    is_first, other = (False, b) if largest is a else (True, a)

    operand: Value
    if isinstance(other, View):
        operand = other.moved(builder.arranged_like(main, other.index))
    else:
        operand = builder.arranged_like(main, other.astype(np.float64))
        if operand.shape[:2] == (1, 1) and (op := _as_unary(operation, operand, is_first)):
            return builder.elementwise(op, main)

    height, width, channels = operand.shape
    full = builder.tensors[main.tensor].shape
    tensors = [main.tensor, builder.packed(operand)]
    shapes = (full, (height, width, channels))
    if is_first:
        tensors, shapes = tensors[::-1], shapes[::-1]
    return View(builder.add(Binary(operation, shapes), tensors, full), main.index)


@imports("Add", "Sub", "Mul", notes="With broadcasting.", takes_integers=True)
@imports("Div", notes="With broadcasting. Float unless the divisor is constant.")
@imports("PRelu", notes="Float unless the slopes are constant, and one for each channel.")
@imports("Pow", runs_in="float", notes="With broadcasting.")
def import_binary(builder: Builder, source: OnnxNode) -> View:
    a, b = source.value(0), source.value(1)
    data, other = (source.view(0), b) if isinstance(a, View) else (source.view(1), a)
    if data.is_integer and isinstance(other, np.ndarray) and other.itemsize < 4:
        raise UnsupportedError("it computes on narrow integers, which wrap")
    is_offset = source.op_type == "Add" and source.feeds_softmax
    if (
        is_offset
        and isinstance(other, np.ndarray)
        and (result := _added_mask(builder, data, other))
    ):
        return result
    return replace(combine(builder, source.op_type.lower(), a, b), is_integer=data.is_integer)


@imports("Sum", notes="With broadcasting.")
def import_sum(builder: Builder, source: OnnxNode) -> View:
    total = next(value for value in source.inputs if isinstance(value, View))
    first = next(i for i, value in enumerate(source.inputs) if value is total)
    for position in range(len(source.inputs)):
        if position != first:
            total = combine(builder, "add", total, source.value(position))
    return total
