"""Matrix products. With constant weights they become 1x1 convolutions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.chips.matmul import pack_matmul
from dlq.core.call import Call, Reads
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array, Watch, round_shift, saturate
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.shifts import Growth, Shifts, rescale
from dlq.core.stored import stored
from dlq.core.window import Window
from dlq.ops.binary import combine
from dlq.ops.builder import Builder, Value, View
from dlq.ops.conv import add_conv
from dlq.ops.registry import OnnxNode, finite, imports

_LONGEST_SUM = 508  # any products fit 40 bits, with the rounding half


@stored("MatMul")
@dataclass(frozen=True)
class MatMul(Op):
    """[batch][rows][depth] times the transpose of [batch][columns][depth]."""

    batch: int
    rows: int
    depth: int
    columns: int

    @property
    def format(self) -> Format:
        return Format.FIXED if self.depth <= _LONGEST_SUM else Format.REAL

    def real(self, *inputs: Array) -> Array:
        a, b = (part.reshape(len(part), self.batch, -1, self.depth) for part in inputs)
        return a @ b.swapaxes(2, 3)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        # Once shifted, any sum must fit 32 bits.
        unit = sum(tensor.fixed_exponent for tensor in inputs)
        return self, min(max(wanted, unit + self.depth.bit_length()), unit + 31)

    @staticmethod
    def _shift(site: Site) -> int:
        return site.output.fixed_exponent - sum(tensor.fixed_exponent for tensor in site.inputs)

    def fixed(self, site: Site, *inputs: Array) -> Array:
        sums = self.real(*(values.astype(np.float64) for values in inputs))
        return saturate(round_shift(sums, self._shift(site)))

    @property
    def growth(self) -> Growth:
        return Growth.AS_PRODUCT

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        sums = self.real(*(values.astype(np.float64) for values in inputs)).astype(np.int64)
        return shifts.limit(rescale(sums, self._shift(site) + shifts.output - sum(shifts.inputs)))

    def lower(self, site: Site, chip: Chip) -> Call:
        box = (self.batch, self.rows, self.columns)
        call = Call(
            "dlq_matmul_real",
            {"depth": self.depth, "channels": self.columns},
            box,
            self.rows * self.columns,
            tuple(Reads.row_by_row(self.batch, count * self.depth) for count in box[1:]),
            macs=math.prod(box) * self.depth,
        )
        if not site.is_fixed:
            return call
        kernel, step, packed = pack_matmul(chip, box, self.depth, self._shift(site), site.watch)
        return replace(
            call,
            kernel=kernel,
            channel_step=step,
            params=call.params | packed.params,
            scratch_bytes=packed.scratch_bytes,
            watches_itself=site.watch != Watch.LOW,
            cost=packed.cost,
        )


def _dense(builder: Builder, data: View, weights: Array, bias: Array | None = None) -> View:
    """data[..., depth] times weights[depth][outputs]."""
    *leading, depth = data.shape
    order = [axis for axis in builder.memory_order(data) if axis != len(leading)]
    window = Window.pointwise(*builder.as_pixels(data.tensor, math.prod(leading)), depth)
    pixels = data.transpose([*order, len(leading)]).reshape(window.input_shape)
    filters = finite(weights, "weights").T[:, None, None]
    result = add_conv(
        builder, pixels, window, filters, np.zeros(len(filters)) if bias is None else bias
    )
    return builder.view(result.tensor, [*leading, len(filters)], [*order, len(leading)])


def _swapped(value: Value) -> Value:
    rank = len(value.shape)
    return value.transpose([*range(rank - 2), rank - 1, rank - 2])


def _expanded(value: Value, batch: tuple[int, ...]) -> Value:
    shape = (*batch, *value.shape[-2:])
    if isinstance(value, View):
        return value.moved(np.broadcast_to(value.index, shape))
    return np.broadcast_to(value, shape)


def multiply(builder: Builder, a: Value, b: Value, bias: Array | None = None) -> View:
    """Multiplies matrices, or batches of them. A bias needs constant `b` without a batch."""
    if a.shape[-1] != b.shape[-2]:
        raise UnsupportedError(f"it multiplies shapes {a.shape} and {b.shape}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])
    if isinstance(a, View) and not isinstance(b, View) and math.prod(b.shape[:-2]) == 1:
        return _dense(builder, a, b.reshape(b.shape[-2:]), bias).reshape(shape)
    if isinstance(b, View) and not isinstance(a, View) and math.prod(a.shape[:-2]) == 1:
        product = multiply(builder, _swapped(b), _swapped(a))
        return product.moved(product.index.swapaxes(-1, -2))
    op = MatMul(math.prod(batch), a.shape[-2], a.shape[-1], b.shape[-1])
    tensors = [builder.packed(_expanded(value, batch)) for value in (a, _swapped(b))]
    return builder.view(builder.add(op, tensors, (op.batch, op.rows, op.columns)), shape)


@imports(
    "MatMul", notes="Float where neither side is one constant matrix, and a sum has over 508 terms."
)
def import_matmul(builder: Builder, source: OnnxNode) -> View:
    a, b = source.value(0), source.value(1)
    is_row, is_column = len(a.shape) == 1, len(b.shape) == 1
    product = multiply(
        builder, a.reshape([1, -1]) if is_row else a, b.reshape([-1, 1]) if is_column else b
    )
    return product.moved(product.index.squeeze((-2,) * is_row + (-1,) * is_column))


@imports("Gemm", notes="As MatMul.")
def import_gemm(builder: Builder, source: OnnxNode) -> View:
    a, b, addend = source.value(0), source.value(1), source.optional(2)
    if len(a.shape) == 1:
        source.inputs[0] = a.reshape([1, -1])
        return import_gemm(builder, source).reshape([-1])
    a = _swapped(a) if source.attribute("transA", 0) else a
    b = _swapped(b) if source.attribute("transB", 0) else b
    alpha, beta = source.attribute("alpha", 1.0), source.attribute("beta", 1.0)
    if addend is not None and not isinstance(addend, View):
        addend = finite(addend, "bias") * beta
    elif addend is not None and beta != 1:
        addend = combine(builder, "mul", addend, np.array(beta))

    if isinstance(a, View) and not isinstance(b, View):
        b, alpha = finite(b, "weights") * alpha, 1
        if isinstance(addend, np.ndarray) and math.prod(addend.shape[:-1]) == 1:
            return multiply(builder, a, b, np.broadcast_to(addend.ravel(), b.shape[1]).copy())
    product = multiply(builder, a, b)
    if alpha != 1:
        product = combine(builder, "mul", product, np.array(alpha))
    return product if addend is None else combine(builder, "add", product, addend)
