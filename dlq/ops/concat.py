"""Joining tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from dlq.core.call import Call, Reads
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array, Interval, round_shift
from dlq.core.graph import Op, Site, Tensor
from dlq.core.shifts import Growth, Shifts
from dlq.core.stored import stored
from dlq.ops.builder import Builder, Value, View, natural_shape, positions
from dlq.ops.registry import OnnxNode, imports

MAX_INPUTS = 4  # DLQ_MAX_INPUTS


@stored("Concat")
@dataclass(frozen=True)
class Concat(Op):
    """Each of rows x columns pixels takes widths[i] elements from input i."""

    rows: int
    columns: int
    widths: tuple[int, ...]

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        return range(len(gates))

    @property
    def only_moves(self) -> bool:
        return True

    @property
    def can_saturate(self) -> bool:
        return False

    @property
    def growth(self) -> Growth:
        return Growth.AS_COPY

    def senses(self, after: Interval) -> Interval:
        return after

    def real(self, *inputs: Array) -> Array:
        pixels = self.rows * self.columns
        return np.concatenate([part.reshape(len(part), pixels, -1) for part in inputs], axis=2)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, max(tensor.fixed_exponent for tensor in inputs)

    def _shifts(self, site: Site) -> tuple[int, ...]:
        exponent = site.output.fixed_exponent
        return tuple(min(exponent - tensor.fixed_exponent, 30) for tensor in site.inputs)

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return self.real(*map(round_shift, inputs, self._shifts(site))).astype(np.int16)

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        own = np.minimum(np.subtract(self._shifts(site), shifts.inputs) + shifts.output, 30)
        return self.real(*map(round_shift, inputs, own.tolist())).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        channels, count = sum(self.widths), len(self.widths)
        params = {"input_count": count, "channels": channels, "widths": self.widths}
        if site.is_fixed:
            kernel, params["shifts"] = "dlq_concat_q16", self._shifts(site)
        else:
            kernel = "dlq_concat_real"
        reads = tuple(Reads.row_by_row(self.rows, self.columns * width) for width in self.widths)
        parts = tuple(accumulate(self.widths[:-1], initial=0)) if site.is_fixed else ()
        box = self.rows, self.columns, 1
        return Call(kernel, params, box, self.columns * channels, reads, parts=parts)


def concatenate(builder: Builder, parts: Sequence[Value], axis: int) -> View:
    """Joins parts, of which at least one is computed."""
    parts = [part for part in parts if math.prod(part.shape)]
    views = [part for part in parts if isinstance(part, View)]
    if not views:
        raise UnsupportedError("it has an empty tensor")
    if len(views) == len(parts) and len({(view.tensor, view.fill) for view in views}) == 1:
        return views[0].moved(np.concatenate([view.index for view in views], axis))
    if len(parts) > MAX_INPUTS:
        groups = [parts[i : i + MAX_INPUTS] for i in range(0, len(parts), MAX_INPUTS)]
        return concatenate(builder, [joined(builder, group, axis) for group in groups], axis)

    widest = max(views, key=lambda view: view.shape[axis])
    order, dims = builder.memory_order(widest), list(widest.shape)
    dims[axis] = sum(part.shape[axis] for part in parts)
    outer = math.prod(dims[i] for i in order[: order.index(axis)])
    tensors = [builder.packed(part.transpose(order)) for part in parts]
    widths = tuple(math.prod(part.shape) // outer for part in parts)
    # A part that was resized has other rows than its source, and those let it stream.
    copy = next(tensor for tensor, part in zip(tensors, parts, strict=True) if part is widest)
    op = Concat(*builder.as_pixels(copy, outer), widths)
    shape = (op.rows, op.columns, sum(widths))
    if shape[2] != dims[axis]:
        shape = natural_shape([dims[i] for i in order])
    result = builder.view(builder.add(op, tensors, shape), dims, order)
    return replace(result, is_integer=widest.is_integer)


def joined(builder: Builder, group: Sequence[Value], axis: int) -> Value:
    constants = [part for part in group if not isinstance(part, View)]
    if len(constants) == len(group):
        return np.concatenate(constants, axis)
    return concatenate(builder, group, axis)


@imports("Concat", takes_integers=True)
def import_concat(builder: Builder, source: OnnxNode) -> View:
    parts = [source.value(i) for i in range(len(source.inputs))]
    axis = range(len(parts[0].shape))[source.attribute("axis")]
    if len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) > 1:
        raise UnsupportedError(f"its inputs' shapes differ: {[part.shape for part in parts]}")
    return concatenate(builder, parts, axis)


@imports("ScatterND", notes="Constant indices, no reduction.")
def import_scatter(builder: Builder, source: OnnxNode) -> View:
    data, indices, updates = source.value(0), source.constant(1, "indices"), source.value(2)
    both = concatenate(builder, [data.reshape([-1]), updates.reshape([-1])], 0)
    size = math.prod(data.shape)
    chosen = positions(size).reshape(data.shape)
    new = size + positions(math.prod(updates.shape)).reshape(updates.shape)
    chosen[tuple(np.moveaxis(indices, -1, 0))] = new
    return both.moved(both.index[chosen])
