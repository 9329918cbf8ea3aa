"""Convolution of every kind. A dense layer is a 1x1 convolution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import NO_LIMITS, Array, Limits, fixed_limits, saturate
from dlq.core.graph import Op, Site, Tensor
from dlq.ops import conv_calls
from dlq.ops.builder import Builder, View
from dlq.ops.registry import Source, imports
from dlq.ops.weights import NARROW_BITS, WIDE_BITS, FixedWeights, quantize_weights
from dlq.ops.window import Window, for_each_image, read_axes, without_border

# A 32-bit sum saves two cycles for each output, and costs the weights precision as it grows.
# Spatial filters cancel more than pointwise ones, and so lose more.
_LONGEST_NARROW_POINTWISE, _LONGEST_NARROW_SPATIAL = 32, 16


@dataclass(frozen=True, eq=False)
class Conv(Op):
    window: Window
    weights: Array  # [output][ky][kx][input of the group]
    bias: Array
    limits: Limits = NO_LIMITS
    is_precise: bool = False  # sum in 40 bits however short the sum
    mean_input: Array | None = None  # of each channel, as calibrated
    integers: FixedWeights | None = None

    @property
    def groups(self) -> int:
        return self.window.channels // self.weights.shape[3]

    @property
    def kind(self) -> str:
        if self.window.y.size == self.window.x.size == self.window.taps == 1:
            return "Dense"
        return "Depthwise" if self.groups == self.window.channels > 1 else "Conv"

    @property
    def bound(self) -> float:
        return max(map(abs, self.limits))

    def spread_over_weights(self, values: Array) -> Array:
        """One value for each input channel, placed beside the weights that multiply it."""
        by_group = np.broadcast_to(values, self.window.channels).reshape(self.groups, 1, 1, -1)
        return (
            by_group.repeat(len(self.weights) // self.groups, axis=0)
            if self.groups > 1
            else by_group
        )

    def _sums(self, values: Array, weights: Array) -> Array:
        patches, outputs = self.window.patches(values), len(weights)
        if self.groups == self.window.channels == outputs:
            return np.einsum("nhwyxc,yxc->nhwc", patches, weights[..., 0].transpose(1, 2, 0).copy())
        groups = zip(np.split(patches, self.groups, 5), np.split(weights, self.groups), strict=True)
        length = weights[0].size
        sums = [part.reshape(-1, length) @ own.reshape(-1, length).T for part, own in groups]
        return sums[0] if len(sums) == 1 else np.concatenate(sums, axis=1)

    def real(self, *inputs: Array) -> Array:
        dtype = inputs[0].dtype
        sums = self._sums(inputs[0], self.weights.astype(dtype, copy=False))
        sums += self.bias.astype(dtype)
        return sums if self.limits == NO_LIMITS else np.clip(sums, *self.limits, out=sums)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        longest = _LONGEST_NARROW_POINTWISE if self.window.taps == 1 else _LONGEST_NARROW_SPATIAL
        is_narrow = self.weights[0].size <= longest and not self.is_precise
        bits = NARROW_BITS if is_narrow else WIDE_BITS
        mean = None if self.mean_input is None else self.spread_over_weights(self.mean_input)
        integers, exponent = quantize_weights(
            self.weights, self.bias, inputs[0].fixed_exponent, wanted, bits, mean
        )
        return replace(self, integers=integers), exponent

    def fixed(self, site: Site, *inputs: Array) -> Array:
        assert self.integers
        # float64 is exact for sums of 40 bits, and has fast matrix products.
        sums = self._sums(inputs[0].astype(np.float64), self.integers.values.astype(np.float64))
        limits = fixed_limits(self.limits, site.output.fixed_exponent)
        return saturate(self.integers.finish(sums), *limits)

    def lower(self, site: Site) -> Call:
        if self.integers is None:
            return conv_calls.real_call(self.window, self.weights, self.bias, self.limits)
        limits = fixed_limits(self.limits, site.output.fixed_exponent)
        return conv_calls.fixed_call(self.window, self.integers, limits)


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


def read_filters(source: Source) -> Array:
    """The node's weights as [first][ky][kx][second], from ONNX's [first][second][ky][kx]."""
    source.attribute("kernel_shape")
    weights = source.weights(1, "weights")
    if weights.ndim not in (3, 4):
        raise UnsupportedError(f"it has {weights.ndim - 2} spatial axes; 1 and 2 are supported")
    return (weights[:, :, None] if weights.ndim == 3 else weights).transpose(0, 2, 3, 1)


@imports("Conv", notes="1-D and 2-D; any groups, strides, dilations and padding.")
def import_conv(builder: Builder, source: Source) -> View:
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
