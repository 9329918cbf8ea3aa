"""A line for each channel, then a clamp: biases, scales, BatchNorm and the Relu family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dlq.chips.lines import pack_lines
from dlq.chips.mac16 import GROUP
from dlq.core.call import Call, Params, Reads, Table
from dlq.core.chip import Chip
from dlq.core.fixed import (
    INT16_MAX,
    NO_LIMITS,
    Array,
    Interval,
    fixed_limits,
    is_scale_free,
    saturate,
    scaled_limits,
    taken,
    within,
)
from dlq.core.graph import Op, Site, Tensor
from dlq.core.precision import Precision
from dlq.core.shifts import Shifts
from dlq.core.stored import stored
from dlq.core.weights import ANY_ARITHMETIC, NARROW_BITS, Arithmetic, FixedWeights, quantize_weights
from dlq.ops.builder import Builder, View
from dlq.ops.registry import OnnxNode, finite, imports


def is_identity(scale: Array, bias: Array) -> bool:
    return bool((scale == 1).all()) and not bias.any()


def clamp_after(first: Interval, scale: Array, bias: Array, last: Interval) -> Interval | None:
    """The clamp after a line that also does the work of one before it, if there is both."""
    if first == NO_LIMITS or np.ptp(scale) or np.ptp(bias) or not scale[0]:
        return None
    low, high = sorted(float(limit * scale[0] + bias[0]) for limit in first)
    return within((low, high), last)


@stored("Affine")
@dataclass(frozen=True, eq=False)
class Affine(Op):
    """x * scale + bias, where a negative x has a scale of its own. One line may serve all."""

    scale: Array
    negative_scale: Array
    bias: Array
    limits: Interval = NO_LIMITS
    integers: FixedWeights | None = None
    arithmetic: Arithmetic = ANY_ARITHMETIC

    @staticmethod
    def of(
        scale: Any = 1.0, bias: Any = 0.0, negative_scale: Any = None, limits: Interval = NO_LIMITS
    ) -> "Affine":
        parts = (scale, scale if negative_scale is None else negative_scale, bias)
        lines = np.broadcast_arrays(*(finite(part, "constants").ravel() for part in parts))
        return Affine(lines[0].copy(), lines[1].copy(), lines[2].copy(), limits)

    @staticmethod
    def shifting(bits: int) -> "Affine":
        """In int16, to an exponent that is `bits` coarser. It may be negative."""
        scale, shift = min(1 << max(-bits, 0), INT16_MAX), np.array([min(max(bits, 0), 30)])
        values = np.full((1, 2), scale, np.int16)
        return replace(
            Affine.of(), integers=FixedWeights(values, 1 << shift >> 1, shift, NARROW_BITS)
        )

    @property
    def is_linear(self) -> bool:
        return np.array_equal(self.scale, self.negative_scale)

    @property
    def only_clamps(self) -> bool:
        return self.is_linear and is_identity(self.scale, self.bias)

    @property
    def kind(self) -> str:
        return "Clamp" if self.only_clamps else "Affine" if self.is_linear else "PRelu"

    @property
    def bound(self) -> float:
        return max(map(abs, self.limits))

    @property
    def takes_factors(self) -> bool:
        return True

    @property
    def reach(self) -> Interval:
        return self.limits

    def senses(self, after: Interval) -> Interval:
        if not self.is_linear or not self.scale.all():
            return NO_LIMITS
        ends = (np.array(within(self.limits, after))[:, None] - self.bias) / self.scale
        return float(ends.min()), float(ends.max())

    def then(self, scale: Array, bias: Array, limits: Interval) -> Op | None:
        if is_identity(scale, bias):
            return replace(self, limits=within(self.limits, limits))
        if moved := clamp_after(self.limits, scale, bias, limits):
            return replace(self, limits=NO_LIMITS).then(scale, bias, moved)
        if self.limits != NO_LIMITS or len({len(scale), len(self.bias)} - {1}) > 1:
            return None
        negative = self.negative_scale * scale
        line = Affine.of(self.scale * scale, self.bias * scale + bias, negative, limits)
        return replace(line, arithmetic=self.arithmetic)

    def is_channelwise(self, channels: int) -> bool:
        return self.reads_channels(channels)

    def with_channels(self, take: Array) -> Op:
        if len(self.scale) == 1:
            return self
        scale, negative, bias = (
            taken(x, take) for x in (self.scale, self.negative_scale, self.bias)
        )
        return replace(self, scale=scale, negative_scale=negative, bias=bias)

    def at_rest(self, *levels: Array) -> Array:
        return self.real(*levels).ravel()

    @property
    def gain(self) -> Array:
        return np.maximum(np.abs(self.scale), np.abs(self.negative_scale))

    def reads_channels(self, channels: int) -> bool:
        return len(self.scale) in (1, channels)

    def writes_channels(self, channels: int) -> bool:
        return is_scale_free(self.limits) and self.reads_channels(channels)

    def scaled(self, before: Array, after: Array, mean: Array) -> Op:
        gain, limits = after / before, scaled_limits(self.limits, after)
        line = Affine.of(self.scale * gain, self.bias * after, self.negative_scale * gain, limits)
        return replace(line, arithmetic=self.arithmetic)

    def for_chip(self, chip: Chip) -> Op:
        is_prelu = is_identity(self.scale, self.bias) and self.limits == NO_LIMITS
        is_gentle = not self.is_linear and np.abs(self.negative_scale).max() < 1
        if is_prelu and is_gentle:
            return Slopes(self.scale, self.negative_scale, self.bias)
        return replace(self, arithmetic=chip.arithmetic)

    @property
    def precisions(self) -> Sequence[Precision]:
        shares_shifts = self.arithmetic.lanes > 1 and len(self.scale) > 1
        return (Precision.FULL_SUMS, Precision.OWN_SHIFTS)[: 1 + shares_shifts]

    def at_precision(self, precision: Precision) -> Op:
        is_alone = precision == Precision.OWN_SHIFTS
        return replace(self, arithmetic=ANY_ARITHMETIC) if is_alone else self

    def real(self, *inputs: Array) -> Array:
        x = inputs[0].reshape(-1, len(self.scale))
        scale, negative, bias = (
            line.astype(x.dtype) for line in (self.scale, self.negative_scale, self.bias)
        )
        slope = scale if self.is_linear else np.where(x < 0, negative, scale)
        return np.clip(x * slope + bias, *self.limits)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        slopes = np.stack([self.scale, self.negative_scale], axis=1)
        integers, exponent = quantize_weights(
            slopes, self.bias, inputs[0].fixed_exponent, wanted, NARROW_BITS, None, self.arithmetic
        )
        return replace(self, integers=integers), exponent

    def _outputs(self, values: Array, shifts: Shifts | None = None) -> Array:
        assert self.integers
        x, slopes = values.reshape(-1, len(self.scale)), self.integers.values.astype(np.int32)
        slope = slopes[:, 0] if self.is_linear else np.where(x < 0, slopes[:, 1], slopes[:, 0])
        return self.integers.finish(x * slope, shifts)

    def fixed(self, site: Site, *inputs: Array) -> Array:
        limits = fixed_limits(self.limits, site.output.fixed_exponent)
        return saturate(self._outputs(inputs[0]), *limits)

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        return shifts.limit(self._outputs(inputs[0], shifts))

    def lower(self, site: Site, chip: Chip) -> Call:
        rows, row_size, channels = site.output.shape[0], site.output.row_size, len(self.scale)
        kernel, step, integers = "dlq_affine_real", 1, self.integers
        params: Params
        if integers is None:
            params = {
                name: Table(getattr(self, name)) for name in ("scale", "negative_scale", "bias")
            }
            params["low"], params["high"] = self.limits
        else:
            kernel, params, step = pack_lines(integers, self.arithmetic, row_size, self.is_linear)
            channels = params["channels"]
        if integers:
            params["low"], params["high"] = fixed_limits(self.limits, site.output.fixed_exponent)
        return Call(
            kernel,
            {"channels": channels, **params},
            (rows, row_size // channels, channels),
            row_size,
            (Reads.row_by_row(rows, row_size),),
            channel_step=step,
            in_place=(0,),
            watches_itself=True,
            least_shift=integers.least_shift() if integers else 0,
        )


@stored("Slopes")
@dataclass(frozen=True, eq=False)
class Slopes(Affine):
    """A PRelu that only shrinks negative values, and so needs no clamp and no scale of its own."""

    @property
    def keeps_exponent(self) -> bool:
        return True

    @property
    def takes_factors(self) -> bool:
        return False

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        return [0]

    def then(self, scale: Array, bias: Array, limits: Interval) -> Op | None:
        return Affine(self.scale, self.negative_scale, self.bias).then(scale, bias, limits)

    def scaled(self, before: Array, after: Array, mean: Array) -> Op:
        return self

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        slopes = np.rint(np.stack([self.scale, self.negative_scale], axis=1) * 2**14)
        slopes[:, 1] = slopes[:, 1].clip(1 - 2**14, 2**14 - 1)
        whole, shift = slopes.astype(np.int16), np.full(len(slopes), 14)
        integers = FixedWeights(whole, 1 << shift - 1, shift, NARROW_BITS)
        return replace(self, integers=integers), inputs[0].fixed_exponent

    def in_units_of_q15(self, count: int) -> Array:
        """The slopes, repeated to fill that many channels."""
        assert self.integers
        return 2 * np.resize(self.integers.values[:, 1], count)

    def lower(self, site: Site, chip: Chip) -> Call:
        (rows, _, channels), row_size = site.output.shape, site.output.row_size
        call, period = (
            super().lower(site, chip),
            len(self.scale) if len(self.scale) > 1 else channels,
        )
        steps = [n for n in (chip.channel_multiple, GROUP) if row_size % math.lcm(period, n) == 0]
        if self.integers is None or not steps:
            return call
        width = math.lcm(period, steps[0])
        slopes = Table(self.in_units_of_q15(width), alignment=chip.alignment)
        return replace(
            call,
            kernel="dlq_slopes_q16",
            params={"slopes": slopes, "channels": width},
            box=(rows, row_size // width, width),
            channel_step=steps[0],
        )


def _apply(builder: Builder, data: View, op: Affine) -> View:
    return builder.elementwise(op, builder.one_to_one(data))


@imports("Relu")
def import_relu(builder: Builder, source: OnnxNode) -> View:
    return _apply(builder, source.view(), Affine.of(limits=(0.0, math.inf)))


@imports("Clip", notes="Constant limits.")
def import_clip(builder: Builder, source: OnnxNode) -> View:
    low = float(np.ravel(source.setting(1, "min", -math.inf))[0])
    high = float(np.ravel(source.setting(2, "max", math.inf))[0])
    return _apply(builder, source.view(), Affine.of(limits=(min(low, high), high)))


@imports("LeakyRelu")
def import_leaky_relu(builder: Builder, source: OnnxNode) -> View:
    return _apply(builder, source.view(), Affine.of(negative_scale=source.attribute("alpha", 0.01)))


@imports("Neg")
def import_neg(builder: Builder, source: OnnxNode) -> View:
    return _apply(builder, source.view(), Affine.of(scale=-1.0))
