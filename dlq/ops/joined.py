"""Convolutions that also do the work of the layer after them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from dlq.core.call import Call, Reads
from dlq.core.chip import Chip, Convolution
from dlq.core.fixed import NO_LIMITS, Array, Interval, fixed_limits, round_shift, saturate
from dlq.core.graph import Node, Op, Site, Tensor
from dlq.core.index_map import PADDING, IndexMap
from dlq.core.shifts import Shifts, rescale
from dlq.core.stored import stored
from dlq.ops.affine import Affine, Slopes
from dlq.ops.binary import Binary
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather


def fields_of(conv: Conv, **changes: Any) -> dict[str, Any]:
    return {each.name: getattr(conv, each.name) for each in fields(Conv)} | changes


@stored("ShortcutConv")
@dataclass(frozen=True, eq=False)
class ShortcutConv(Conv):
    """Each output's sum has one more product: that of the second input at the same place."""

    shortcut: Array = field(kw_only=True)  # a weight for each of its channels, which may be fewer

    @property
    def kind(self) -> str:
        return "Conv+Add"

    def _widened(self, values: Array) -> Array:
        """With zeros for the channels that the second input lacks."""
        values = values.reshape(-1, len(self.shortcut))
        return np.pad(values, ((0, 0), (0, len(self.weights) - len(self.shortcut))))

    def _shortcut_times(self, factors: Array) -> Array:
        return self.shortcut * np.resize(factors, len(self.shortcut))

    def then(self, scale: Array, bias: Array, limits: Interval) -> Op | None:
        op = super().then(scale, bias, limits)
        assert op is None or isinstance(op, ShortcutConv)
        return op and replace(op, shortcut=self._shortcut_times(scale))

    def input_influence(self, position: int, after: Array) -> Array:
        if not position:
            return super().input_influence(position, after)
        return np.resize(after, len(self.shortcut)) * np.square(self.shortcut)

    def reads_channels(self, channels: int) -> bool:
        is_shortcut = channels == len(self.shortcut) != self.window.channels
        return is_shortcut or super().reads_channels(channels)

    def scaled(self, before: Array, after: Array, mean: Array) -> Op:
        op = super().scaled(before, after, mean)
        assert isinstance(op, ShortcutConv)
        return replace(op, shortcut=self._shortcut_times(after))

    def with_last_input_scaled(self, factors: Array) -> Op:
        return replace(self, shortcut=self._shortcut_times(1 / factors))

    @property
    def parts_in_float(self) -> Sequence[Node]:
        shape, count = self.output_shape, len(self.shortcut)
        same = IndexMap.identity((*shape[:2], count))
        padding = np.full(shape[2] - count, PADDING)
        pad = Gather(replace(same, channels=np.append(same.channels, padding)))
        return [
            Node("sums", Conv(**fields_of(self, limits=NO_LIMITS)), ("input",), "sums"),
            *[Node("padded shortcut", pad, ("second",), "padded")] * (count < shape[2]),
            Node(
                "shortcut",
                Affine.of(self._widened(self.shortcut)),
                ("padded" if count < shape[2] else "second",),
                "shortcut",
            ),
            Node(
                "total", Binary("add", (shape, shape), self.limits), ("sums", "shortcut"), "total"
            ),
        ]

    def _sums(self, inputs: Sequence[Array], weights: Array, shortcut: Array) -> Array:
        sums, count = self.convolved(inputs[0], weights), len(self.shortcut)
        along_a_row = np.tile(shortcut[:count], self.window.x.outputs)
        products = inputs[1].reshape(-1, len(along_a_row)) * along_a_row
        sums[:, :count] += products.reshape(-1, count)
        return sums

    def real_sums(self, *inputs: Array) -> Array:
        dtype = inputs[0].dtype
        return self._sums(inputs, self.weights.astype(dtype), self.shortcut.astype(dtype))

    def extra_products(self, inputs: Sequence[Tensor]) -> Array:
        return self._widened(self.shortcut)[0] * 2.0 ** inputs[1].fixed_exponent

    def fixed(self, site: Site, *inputs: Array) -> Array:
        integers = self.integers
        assert integers and integers.extra is not None
        wide = [x.astype(np.float64) for x in (*inputs, integers.values, integers.extra)]
        limits = fixed_limits(self.limits, site.output.fixed_exponent)
        return saturate(integers.finish(self._sums(wide[:2], *wide[2:])), *limits)

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        integers = self.integers
        assert integers and integers.extra is not None
        sums = self.convolved(inputs[0].astype(np.float64), integers.values.astype(np.float64))
        extra = self._widened(inputs[1]).astype(np.int64) * integers.extra
        return shifts.limit(shifts.finish(sums, integers.bias, integers.shift, extra))

    def as_variants_see_it(self, site: Site) -> Convolution:
        conv = super().as_variants_see_it(site)
        return replace(
            conv, extra_weights=conv.integers.extra, shortcut_channels=len(self.shortcut)
        )

    def lower(self, site: Site, chip: Chip) -> Call:
        call, (rows, columns, _) = super().lower(site, chip), self.output_shape
        second = Reads.row_by_row(rows, columns * len(self.shortcut))
        return replace(call, reads=(*call.reads, second))


@stored("SlopedConv")
@dataclass(frozen=True, eq=False)
class SlopedConv(Conv):
    """Made from two layers that are quantized already, whose bits it keeps."""

    slopes: Slopes = field(kw_only=True)

    @property
    def kind(self) -> str:
        return "Conv+PRelu"

    def real(self, *inputs: Array) -> Array:
        return self.slopes.real(super().real(*inputs))

    def fixed(self, site: Site, *inputs: Array) -> Array:
        linear = self.unclamped_outputs(inputs[0])
        sloped = round_shift(linear * self.slopes.in_units_of_q15(len(self.weights)), 15)
        return saturate(np.where(linear < 0, sloped, linear))

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        linear = self.unclamped_outputs(inputs[0], shifts)
        sloped = rescale(linear * self.slopes.in_units_of_q15(len(self.weights)), 15)
        return shifts.limit(np.where(linear < 0, sloped, linear))

    def as_variants_see_it(self, site: Site) -> Convolution:
        slopes = self.slopes.in_units_of_q15(len(self.weights))
        return replace(super().as_variants_see_it(site), extra_weights=slopes)
