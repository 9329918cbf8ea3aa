"""Reductions over any axes, global pooling and ArgMax."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Params, Reads, Symbol
from dlq.core.chip import Chip
from dlq.core.fixed import INT16_MAX, NO_LIMITS, Array, Interval, round_shift, saturate
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.precision import Precision
from dlq.core.shifts import Growth, Shifts, rescale
from dlq.core.stored import stored
from dlq.ops.builder import Builder, View, natural_shape
from dlq.ops.curve import Curve, Function
from dlq.ops.registry import OnnxNode, imports

_MULTIPLIER_BITS = 20
# The vector unit multiplies each value by an int16, and adds up in 40 bits.
_BITS_IN_LANES, _MOST_IN_LANES, _LONGEST_LANE_SHIFT = 14, 1000, 29


@stored("Reduce")
@dataclass(frozen=True)
class Reduce(Op):
    """[rows][columns][count][channels] to [rows][columns][channels]."""

    operation: str  # sum, mean, max, argmax_first or argmax_last
    rows: int
    columns: int
    count: int
    channels: int
    multiplier_bits: int = _MULTIPLIER_BITS

    @property
    def is_index(self) -> bool:
        return self.operation.startswith("argmax")

    @property
    def is_sum(self) -> bool:
        return self.operation in ("sum", "mean")

    @property
    def format(self) -> Format:
        if self.is_index:
            return Format.AS_INPUT if self.count <= INT16_MAX else Format.REAL
        return Format.FIXED

    @property
    def kind(self) -> str:
        return "ArgMax" if self.is_index else f"Reduce{self.operation.capitalize()}"

    @property
    def _scale(self) -> float:
        return 1 / self.count if self.operation == "mean" else 1.0

    @property
    def can_saturate(self) -> bool:
        return self.is_sum

    def senses(self, after: Interval) -> Interval:
        return after if self.operation == "max" else NO_LIMITS

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        return [] if self.is_index else [0]

    def is_channelwise(self, channels: int) -> bool:
        return self.reads_channels(channels) and not self.is_index

    def with_channels(self, take: Array) -> Op:
        return replace(self, channels=len(take))

    def at_rest(self, *levels: Array) -> Array:
        return levels[0] * self.gain

    @property
    def gain(self) -> float:
        return self.count if self.operation == "sum" else 1.0

    def reads_channels(self, channels: int) -> bool:
        return self.channels == channels

    def for_chip(self, chip: Chip) -> Op:
        lanes = chip.lanes
        suits = lanes > 1 and self.channels % lanes == 0 and self.count <= _MOST_IN_LANES
        return replace(self, multiplier_bits=_BITS_IN_LANES) if suits else self

    @property
    def precisions(self) -> Sequence[Precision]:
        return (Precision.SHORT_SUMS, Precision.FULL_SUMS)[self.multiplier_bits != _BITS_IN_LANES :]

    def at_precision(self, precision: Precision) -> Op:
        is_full = precision >= Precision.FULL_SUMS
        return replace(self, multiplier_bits=_MULTIPLIER_BITS) if is_full else self

    @property
    def growth(self) -> Growth:
        return Growth.AS_MEAN if self.is_sum else Growth.NOT if self.is_index else Growth.AS_COPY

    def real(self, *inputs: Array) -> Array:
        x = inputs[0].reshape(-1, self.count, self.channels)
        if self.is_sum:
            return (x.sum(1, dtype=np.float64) * self._scale).astype(x.dtype)
        if self.operation == "argmax_last":
            return (self.count - 1 - x[:, ::-1].argmax(1)).astype(x.dtype)
        return x.argmax(1).astype(x.dtype) if self.is_index else x.max(1)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        exponent = inputs[0].fixed_exponent
        if self.is_sum:
            return self, max(wanted, exponent + math.floor(math.log2(self._scale)))
        return self, 0 if self.is_index else exponent

    def _rescaling(self, site: Site) -> tuple[int, int]:
        gain = self._scale * 2.0 ** (site.inputs[0].fixed_exponent - site.output.fixed_exponent)
        shift = min(self.multiplier_bits - math.ceil(math.log2(gain)), 62)
        return round(gain * 2**shift), shift

    def fixed(self, site: Site, *inputs: Array) -> Array:
        if not self.is_sum:
            return self.real(*inputs)
        sums = inputs[0].reshape(-1, self.count, self.channels).sum(1, dtype=np.int64)
        multiplier, shift = self._rescaling(site)
        return saturate(round_shift(sums * multiplier, shift))

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        if not self.is_sum:
            return self.real(*inputs)
        sums = inputs[0].reshape(-1, self.count, self.channels).sum(1, dtype=np.int64)
        multiplier, shift = self._rescaling(site)
        return saturate(rescale(sums * multiplier, shift + shifts.output - shifts.inputs[0]))

    def lower(self, site: Site, chip: Chip) -> Call:
        kind = Symbol("DLQ_SUM" if self.is_sum else f"DLQ_{self.operation.upper()}")
        params: Params = {"kind": kind, "count": self.count, "channels": self.channels}
        kernel = "dlq_sum_q16" if self.is_sum else "dlq_maximum_q16"
        if not site.is_fixed:
            params["scale"] = self._scale
        elif self.is_sum:
            params["multiplier"], params["shift"] = self._rescaling(site)
            if self.multiplier_bits == _BITS_IN_LANES and params["shift"] <= _LONGEST_LANE_SHIFT:
                kernel = "dlq_sum_lanes_q16"
        row_size = self.columns * self.channels
        return Call(
            kernel if site.is_fixed else "dlq_reduce_real",
            params,
            (self.rows, self.columns, self.channels),
            row_size,
            (Reads.row_by_row(self.rows, row_size * self.count),),
            channel_step=8 if site.is_fixed else 1,  # it sums eight channels at a time
        )


def add_reduce(builder: Builder, data: View, operation: str, axes: Sequence[int]) -> View:
    """Reduces `axes`, and keeps them with length 1."""
    order = builder.memory_order(data)
    reduced = [axis for axis in order if axis in axes]
    start = next((i for i, axis in enumerate(order) if axis in axes and data.shape[axis] > 1), 0)
    before = [axis for axis in order[:start] if axis not in axes]
    after = [axis for axis in order[start:] if axis not in axes]
    outer, count, channels = (
        math.prod(data.shape[axis] for axis in part) for part in (before, reduced, after)
    )
    order = before + reduced + after
    tensor = builder.packed(data.transpose(order))
    op = Reduce(operation, *builder.as_pixels(tensor, outer), count, channels)
    dims = [1 if axis in axes else length for axis, length in enumerate(data.shape)]
    shape = (op.rows, op.columns, channels)
    if len([axis for axis in after if dims[axis] > 1]) > 1:
        shape = natural_shape([dims[axis] for axis in before + after])
    return replace(
        builder.view(builder.add(op, [tensor], shape), dims, order), is_integer=op.is_index
    )


def _finish(builder: Builder, source: OnnxNode, operation: str, axes: Sequence[int]) -> View:
    data = source.view()
    axes = [range(len(data.shape))[axis] for axis in axes]
    result = add_reduce(builder, data, operation, axes)
    return (
        result
        if source.attribute("keepdims", 1)
        else result.moved(result.index.squeeze(tuple(axes)))
    )


@imports("ReduceMean", "ReduceSum", "ReduceMax", notes="Any constant axes.")
def import_reduce(builder: Builder, source: OnnxNode) -> View:
    data, axes = source.view(), list(np.ravel(source.setting(1, "axes", [])))
    if source.attribute("noop_with_empty_axes", 0) and not axes:
        return data
    operation = source.op_type.removeprefix("Reduce").lower()
    return _finish(builder, source, operation, axes or range(len(data.shape)))


@imports("ReduceL2", runs_in="float", notes="Any constant axes.")
def import_norm(builder: Builder, source: OnnxNode) -> View:
    source.inputs[0] = builder.elementwise(
        Curve(Function("square")), builder.one_to_one(source.view())
    )
    source.op_type = "ReduceSum"
    total = builder.one_to_one(import_reduce(builder, source))
    return builder.elementwise(Curve(Function("sqrt")), total)


@imports("GlobalAveragePool", "GlobalMaxPool")
def import_global_pool(builder: Builder, source: OnnxNode) -> View:
    operation = "max" if source.op_type == "GlobalMaxPool" else "mean"
    return _finish(builder, source, operation, range(2, len(source.view().shape)))


@imports("ArgMax", notes="The index leaves the model as a float.")
def import_argmax(builder: Builder, source: OnnxNode) -> View:
    operation = "argmax_last" if source.attribute("select_last_index", 0) else "argmax_first"
    return _finish(builder, source, operation, [source.attribute("axis", 0)])
