"""Convolution of every kind. A dense layer is a 1x1 convolution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.chips.mac16 import MOST_TAPS
from dlq.core.call import Call, Params, Table
from dlq.core.chip import Chip, Convolution
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import (
    NO_LIMITS,
    Array,
    Interval,
    Shape,
    fixed_limits,
    is_scale_free,
    saturate,
    scaled_limits,
    taken,
    within,
)
from dlq.core.graph import Op, Site, Tensor
from dlq.core.precision import Precision
from dlq.core.shifts import Growth, Shifts
from dlq.core.stored import stored
from dlq.core.weights import (
    ANY_ARITHMETIC,
    NARROW_BITS,
    WIDE_BITS,
    Arithmetic,
    Codes,
    FixedWeights,
    quantize_weights,
)
from dlq.core.window import Window
from dlq.ops.affine import is_identity
from dlq.ops.builder import Builder, View
from dlq.ops.registry import OnnxNode, imports
from dlq.ops.window import for_each_image, read_axes, without_border

# A 32-bit sum saves two cycles for each output, and costs the weights precision as it grows.
_LONGEST_SHORT_SUM = 64
_MOST_COPIED_TAPS = 25  # with a stride, numpy needs a copy of the input for each


def _filtered(patches: Array, weights: Array, stride: int) -> Array:
    """Weights that repeat along a row let numpy take the whole row as one run."""
    taps = weights.transpose(1, 2, 0)[:, :, None].repeat(patches.shape[2], axis=2)
    if stride > 1 and weights[0].size > _MOST_COPIED_TAPS:
        return np.einsum("nhwyxc,yxwc->nhwc", patches, taps)
    rows = patches.transpose(0, 1, 3, 4, 2, 5)
    rows, taps = rows.reshape(*rows.shape[:4], -1), taps.reshape(*taps.shape[:2], -1)
    return np.einsum("nhyxk,yxk->nhk", rows, taps).reshape(-1, len(weights))


@stored("Conv")
@dataclass(frozen=True, eq=False)
class Conv(Op):
    window: Window
    weights: Array  # [output][ky][kx][input of the group]
    bias: Array
    limits: Interval = NO_LIMITS
    is_precise: bool = False  # sum in 40 bits however short the sum
    mean_input: Array | None = None  # of each channel, as calibrated
    integers: FixedWeights | None = None
    arithmetic: Arithmetic = ANY_ARITHMETIC
    codes: Codes | None = None  # what is stored in place of the weights
    may_pair_rows: bool = False  # by Winograd's method, as passes/pair_rows.py decides

    @property
    def pairs_rows(self) -> bool:
        return self.may_pair_rows and type(self) is Conv and not (self.is_precise or self.codes)

    @property
    def groups(self) -> int:
        return self.window.channels // self.weights.shape[3]

    @property
    def output_shape(self) -> Shape:
        return self.window.y.outputs, self.window.x.outputs, len(self.weights)

    @property
    def kind(self) -> str:
        if self.window.y.size == self.window.x.size == self.window.taps == 1:
            return "Dense"
        return "Depthwise" if self.groups == self.window.channels > 1 else "Conv"

    @property
    def bound(self) -> float:
        return max(map(abs, self.limits))

    @property
    def has_weights(self) -> bool:
        return True

    @property
    def takes_factors(self) -> bool:
        return True

    @property
    def reach(self) -> Interval:
        return self.limits

    def unclamped(self) -> tuple[Op, Interval]:
        return replace(self, limits=NO_LIMITS), self.limits

    def then(self, scale: Array, bias: Array, limits: Interval) -> Op | None:
        if is_identity(scale, bias):
            return replace(self, limits=within(self.limits, limits))
        if self.limits != NO_LIMITS or len(scale) not in (1, len(self.bias)):
            return None
        weights = self.weights * scale[:, None, None, None]
        return replace(self, weights=weights, bias=self.bias * scale + bias, limits=limits)

    def is_channelwise(self, channels: int) -> bool:
        return self.groups == self.window.channels == len(self.weights) == channels

    def with_channels(self, take: Array) -> Op:
        return replace(self.with_outputs(take), window=replace(self.window, channels=len(take)))

    def with_outputs(self, take: Array) -> "Conv":
        return replace(self, weights=taken(self.weights, take), bias=taken(self.bias, take))

    def with_inputs(self, take: Array, levels: Array) -> "Conv":
        """For one group. Inputs that go are held at their `levels`, which the bias takes over."""
        gone = np.setdiff1d(np.arange(len(levels)), take)
        bias = self.bias + self.weights[..., gone].sum((1, 2), dtype=np.float64) @ levels[gone]
        window = replace(self.window, channels=len(take))
        return replace(self, window=window, weights=taken(self.weights, take, 3), bias=bias)

    def at_rest(self, *levels: Array) -> Array:
        sums = (self.weights * self.spread_over_weights(levels[0])).sum((1, 2, 3))
        return np.clip(sums + self.bias, *self.limits)

    @property
    def gain(self) -> Array:
        return np.sqrt(np.square(self.weights, dtype=np.float64).sum((1, 2, 3)))

    def squared_gains(self, channels: int) -> Array:
        """[output][input channel], where that many channels repeat along each filter."""
        squares = np.square(self.weights, dtype=np.float64)
        return squares.reshape(len(squares), -1, channels).sum(1)

    def input_influence(self, position: int, after: Array) -> Array:
        powers = self.squared_gains(self.weights.shape[3])
        powers *= after[:, None] if len(after) == len(powers) else after.mean()
        return powers.reshape(self.groups, -1, powers.shape[1]).sum(1).ravel()

    @property
    def sees_padding(self) -> bool:
        return self.window.has_padding

    @property
    def growth(self) -> Growth:
        return Growth.AS_MEAN

    @property
    def precisions(self) -> Sequence[Precision]:
        rounded = self.codes is not None and not self.codes.is_exact
        steps = {
            Precision.BYTES: rounded,
            Precision.SHORT_SUMS: self.sum_bits == NARROW_BITS,
            Precision.FULL_SUMS: True,
            Precision.OWN_SHIFTS: self.arithmetic.lanes > 1,
            Precision.TWO_WORDS: True,
        }
        return [step for step, differs in steps.items() if differs]

    def at_precision(self, precision: Precision) -> Op:
        if precision <= Precision.SHORT_SUMS:
            return self
        exact = self.codes if self.codes and self.codes.is_exact else None
        arithmetic = ANY_ARITHMETIC if precision == Precision.OWN_SHIFTS else self.arithmetic
        return replace(self, is_precise=True, codes=exact, arithmetic=arithmetic)

    @property
    def sum_bits(self) -> int:
        may_be_narrow = self.arithmetic.has_narrow_sums and not (self.is_precise or self.codes)
        is_short = self.weights[0].size <= _LONGEST_SHORT_SUM or self.pairs_rows
        return NARROW_BITS if may_be_narrow and is_short else WIDE_BITS

    def for_chip(self, chip: Chip) -> Op:
        return replace(self, arithmetic=chip.arithmetic)

    def reads_channels(self, channels: int) -> bool:
        return self.window.channels == channels and not self.codes  # one step serves all inputs

    def writes_channels(self, channels: int) -> bool:
        return is_scale_free(self.limits)

    def scaled(self, before: Array, after: Array, mean: Array) -> Op:
        gain = after[:, None, None, None] / self.spread_over_weights(before)
        return replace(
            self,
            weights=self.weights * gain.astype(self.weights.dtype),
            bias=self.bias * after,
            codes=self.codes and replace(self.codes, steps=self.codes.steps * after / before[0]),
            limits=scaled_limits(self.limits, after),
            mean_input=mean * before if len(mean) == self.window.channels else None,
        )

    def spread_over_weights(self, values: Array) -> Array:
        """One value for each input channel, placed beside the weights that multiply it."""
        by_group = np.broadcast_to(values, self.window.channels).reshape(self.groups, 1, 1, -1)
        return (
            by_group.repeat(len(self.weights) // self.groups, axis=0)
            if self.groups > 1
            else by_group
        )

    def convolved(self, values: Array, weights: Array) -> Array:
        patches, outputs = self.window.patches(values), len(weights)
        if self.groups == self.window.channels == outputs:
            return _filtered(patches, weights[..., 0], self.window.x.stride)
        groups = zip(np.split(patches, self.groups, 5), np.split(weights, self.groups), strict=True)
        length = weights[0].size
        sums = [part.reshape(-1, length) @ own.reshape(-1, length).T for part, own in groups]
        return sums[0] if len(sums) == 1 else np.concatenate(sums, axis=1)

    def real_sums(self, *inputs: Array) -> Array:
        return self.convolved(inputs[0], self.weights.astype(inputs[0].dtype, copy=False))

    def real(self, *inputs: Array) -> Array:
        sums = self.real_sums(*inputs)
        sums += self.bias.astype(sums.dtype)
        return sums if self.limits == NO_LIMITS else np.clip(sums, *self.limits, out=sums)

    def extra_products(self, inputs: Sequence[Tensor]) -> Array | None:
        """What one step of a second input adds to each channel."""
        return None

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        arithmetic = self.arithmetic
        if (
            self.kind == "Depthwise"
            and self.sum_bits == NARROW_BITS
            and self.window.taps <= MOST_TAPS
        ):
            arithmetic = replace(arithmetic, lanes=arithmetic.filter_lanes)
        if self.codes and self.codes.scales_sums:
            arithmetic = replace(arithmetic, bias_bits=NARROW_BITS)  # as dlq_byte_channel holds it
        if self.pairs_rows:  # half the sum of three weights must fit int16 too
            arithmetic = replace(arithmetic, largest_weight=arithmetic.largest_weight * 2 // 3 - 1)
        mean = None if self.mean_input is None else self.spread_over_weights(self.mean_input)
        integers, exponent = quantize_weights(
            self.weights,
            self.bias,
            inputs[0].fixed_exponent,
            wanted,
            self.sum_bits,
            mean,
            arithmetic,
            self.codes,
            self.extra_products(inputs),
            self.pairs_rows,
        )
        return replace(self, integers=integers), exponent

    def unclamped_outputs(self, values: Array, shifts: Shifts | None = None) -> Array:
        assert self.integers
        # float64 is exact for sums of 40 bits, and has fast matrix products.
        is_narrow_filter = self.kind == "Depthwise" and self.integers.bits == NARROW_BITS
        kind = np.int32 if is_narrow_filter else np.float64
        sums = self.convolved(values.astype(kind), self.integers.values.astype(kind))
        return self.integers.finish(sums, shifts)

    def fixed(self, site: Site, *inputs: Array) -> Array:
        limits = fixed_limits(self.limits, site.output.fixed_exponent)
        return saturate(self.unclamped_outputs(inputs[0]), *limits)

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        return shifts.limit(self.unclamped_outputs(inputs[0], shifts))

    def as_variants_see_it(self, site: Site) -> Convolution:
        assert self.integers
        low, high = fixed_limits(self.limits, site.output.fixed_exponent)
        return Convolution(
            self.window,
            self.integers,
            low,
            high,
            site.watch,
            self.codes,
            pairs_rows=self.pairs_rows,
        )

    def lower(self, site: Site, chip: Chip) -> Call:
        window, box = self.window, self.output_shape
        macs, params = box[0] * box[1] * self.weights.size, {"window": window.params(box[2])}
        call = Call("dlq_conv_real", params, box, box[1] * box[2], (window.reads(),), macs=macs)
        if self.integers is None:
            return replace(call, params=params | self._real_params(), channel_step=4)
        conv = self.as_variants_see_it(site)
        able = (each for each in chip.convolutions if each.takes_extras or not conv.extra)
        variant = next(each for each in able if each.accepts(conv))
        packed = variant.pack(conv)
        pixel_step = (*(["conv"] if "conv" in packed.params else []), "window", "out_channels")
        return replace(
            call,
            kernel=variant.symbol,
            params=packed.params,
            scratch_bytes=packed.scratch_bytes,
            small_scratch=packed.small_scratch,
            channel_step=variant.channel_step,
            reads_constants_once="widen" in packed.params,
            watches_itself=conv.form != "clamp",
            pixel_step=pixel_step if self.groups == 1 and variant.takes_any_step else (),
            stand_in=packed.stand_in,
            # The loop for one pixel may count on a proof that holds only for its own shifts.
            least_shift=self.integers.least_shift(self.pairs_rows) if conv.pixels > 1 else 0,
            cost=packed.cost,
        )

    def _real_params(self) -> Params:
        return {
            "groups": self.groups,
            "weights": Table(self.weights, note="[output][ky][kx][input]"),
            "bias": Table(self.bias),
            "low": self.limits[0],
            "high": self.limits[1],
        }


def add_conv(builder: Builder, image: View, window: Window, weights: Array, bias: Array) -> View:
    """Convolves a [height][width][channel] view, and returns another."""
    if weights.shape[3] == window.channels:
        tensor, order = builder.packed_for_weights(image, window.input_shape)
        weights = weights[..., order]
    else:
        tensor = builder.packed(image, window.input_shape)
    if bias.shape != (len(weights),):
        raise UnsupportedError(f"it has {len(weights)} filters but {bias.size} biases")
    shape = (window.y.outputs, window.x.outputs, len(weights))
    op = Conv(window, np.ascontiguousarray(weights), bias)
    return builder.view(builder.add(op, [tensor], shape), shape)


def read_filters(source: OnnxNode) -> Array:
    """The node's weights as [first][ky][kx][second], from ONNX's [first][second][ky][kx]."""
    source.attribute("kernel_shape")
    weights = source.weights(1, "weights")
    if weights.ndim not in (3, 4):
        raise UnsupportedError(f"it has {weights.ndim - 2} spatial axes; 1 and 2 are supported")
    return (weights[:, :, None] if weights.ndim == 3 else weights).transpose(0, 2, 3, 1)


@imports("Conv", notes="1-D and 2-D; any groups, strides, dilations and padding.")
def import_conv(builder: Builder, source: OnnxNode) -> View:
    weights, groups = read_filters(source), source.attribute("group", 1)
    bias = source.weights(2, "bias", np.zeros(len(weights)))

    def convolve(image: View) -> View:
        channels = image.shape[2]
        if channels != groups * weights.shape[3] or len(weights) % groups:
            expected = groups * weights.shape[3]
            raise UnsupportedError(f"its input has {channels} channels, its weights {expected}")
        (y, _), (x, _) = read_axes(source, image.shape[:2], list(weights.shape[1:3]))
        image, top, left = without_border(image, 0.0)
        y = replace(y, size=image.shape[0], pad=y.pad + top)
        x = replace(x, size=image.shape[1], pad=x.pad + left)
        return add_conv(builder, image, Window(y, x, channels), weights, bias)

    return for_each_image(builder, source.view(), convolve)
