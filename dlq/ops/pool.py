"""Max and average pooling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from dlq.core.call import Call, Table
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import INT16_MAX, INT16_MIN, NO_LIMITS, Array, Interval
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.stored import stored
from dlq.core.window import Window
from dlq.ops.builder import Builder, View
from dlq.ops.reduce import add_reduce
from dlq.ops.registry import OnnxNode, imports
from dlq.ops.window import for_each_image, pair, read_axes, without_border


@stored("Pool")
@dataclass(frozen=True, eq=False)
class Pool(Op):
    """The maximum of the real taps, or with `counts` their sum over counts[0][y] * counts[1][x]."""

    window: Window
    counts: tuple[Array, Array] | None = None

    @property
    def format(self) -> Format:
        return Format.FIXED if self.window.taps <= INT16_MAX else Format.REAL

    @property
    def kind(self) -> str:
        return "AveragePool" if self.counts else "MaxPool"

    @property
    def keeps_exponent(self) -> bool:
        return True

    def senses(self, after: Interval) -> Interval:
        return NO_LIMITS if self.counts else after

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        return [0]

    def is_channelwise(self, channels: int) -> bool:
        return self.reads_channels(channels)

    def with_channels(self, take: Array) -> Op:
        return replace(self, window=replace(self.window, channels=len(take)))

    @property
    def sees_padding(self) -> bool:
        return self.counts is not None and self.window.has_padding

    def reads_channels(self, channels: int) -> bool:
        return self.window.channels == channels

    def writes_channels(self, channels: int) -> bool:
        return True

    def _fold(self, values: Array, lowest: float) -> Array:
        patches = self.window.patches(values, 0 if self.counts else lowest)
        taps = (patches[:, :, :, ky, kx] for ky, kx in np.ndindex(patches.shape[3:5]))
        return reduce(np.add if self.counts else np.maximum, taps)

    def real(self, *inputs: Array) -> Array:
        folded = self._fold(inputs[0], -math.inf)
        if not self.counts:
            return folded
        return folded / np.outer(*self.counts)[..., None].astype(folded.dtype)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, inputs[0].fixed_exponent

    def fixed(self, site: Site, *inputs: Array) -> Array:
        if not self.counts:
            return self._fold(inputs[0], INT16_MIN)
        count = np.outer(*self.counts)[..., None]
        return ((self._fold(inputs[0].astype(np.int32), 0) + count // 2) // count).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        window, suffix = self.window, "q16" if site.is_fixed else "real"
        channels = window.channels
        params = {"window": window.params(channels)}
        if self.counts:
            tables = (Table(count.astype(np.int32)) for count in self.counts)
            params |= dict(zip(("counts_y", "counts_x"), tables, strict=True))  # type: ignore[arg-type]
        return Call(
            f"dlq_{'average' if self.counts else 'max'}_pool_{suffix}",
            params,
            (window.y.outputs, window.x.outputs, 1),
            window.x.outputs * channels,
            (window.reads(),),
        )


@imports("MaxPool", "AveragePool", notes="1-D and 2-D, with `ceil_mode` and `count_include_pad`.")
def import_pool(builder: Builder, source: OnnxNode) -> View:
    is_max = source.op_type == "MaxPool"
    counts_padding = source.attribute("count_include_pad", 0)
    source.attribute("storage_order")  # concerns only the indices, which are refused if used

    def pool(image: View) -> View:
        kernel, ceil_mode = pair(source, "kernel_shape", 1), bool(source.attribute("ceil_mode", 0))
        axes = read_axes(source, image.shape[:2], kernel, ceil_mode)
        (y, _), (x, _) = axes
        if all(a.outputs == a.dilation == 1 and a.kernel == a.size and not a.pad for a in (y, x)):
            return add_reduce(builder, image, "max" if is_max else "mean", [0, 1])
        if not all(axis.taps_within(0, axis.size).all() for axis in (y, x)):
            raise UnsupportedError("one of its windows lies wholly in the padding")
        counts_y, counts_x = (
            a.taps_within(-a.pad, a.size + after) if counts_padding else a.taps_within(0, a.size)
            for a, after in axes
        )
        inner, top, left = without_border(image, -math.inf if is_max else 0.0)
        inner_y = replace(y, size=inner.shape[0], pad=y.pad + top)
        inner_x = replace(x, size=inner.shape[1], pad=x.pad + left)
        if all(axis.taps_within(0, axis.size).all() for axis in (inner_y, inner_x)):
            image, y, x = inner, inner_y, inner_x
        window = Window(y, x, image.shape[2])
        op = Pool(window, None if is_max else (counts_y, counts_x))
        shape = (y.outputs, x.outputs, window.channels)
        return builder.view(
            builder.add(op, [builder.packed(image, window.input_shape)], shape), shape
        )

    return for_each_image(builder, source.view(), pool)
