"""A convolution with two int16 words for each input value, as dlq_two_words.c.

Its tensors lie in memory as floats. Each window gets an exponent of its own, and 30 bits below it.
"""

from dataclasses import dataclass, replace

import numpy as np

from dlq.chips.mac16 import WEIGHTS_AFTER, WEIGHTS_BEFORE
from dlq.chips.pie import in_lanes
from dlq.core.call import Call, Table
from dlq.core.chip import Chip
from dlq.core.fixed import Array, exponent_for, round_up
from dlq.core.graph import Site
from dlq.core.stored import stored
from dlq.ops.boundary import COLUMN
from dlq.ops.conv import Conv

_WORD_BITS, _LEAST_EXPONENT = 15, -96
# Modelled cycles to split a value, to finish an output, and for a product on the vector unit.
_SPLIT_CYCLES, _OUTPUT_CYCLES, _LANE_CYCLES = 30, 190, 0.145


@stored("TwoWordConv")
@dataclass(frozen=True, eq=False)
class TwoWordConv(Conv):
    @property
    def kind(self) -> str:
        return "Conv32"

    @property
    def sums_integers(self) -> bool:
        return True

    @property
    def _gains(self) -> Array:
        """For each input channel. They leave all channels' weights about as large."""
        sizes = np.abs(self.weights).max((1, 2))
        shares = sizes / np.maximum(sizes.max(1, keepdims=True), 1e-30)
        largest = shares.reshape(self.groups, -1, shares.shape[1]).max(1).ravel()
        return np.exp2(np.ceil(np.log2(np.maximum(largest, 2.0**-40)))).astype(np.float32)

    def _fixed_weights(self) -> tuple[Array, Array, Array]:
        """As [output][term], each output's step, and a bias that makes up for their rounding."""
        even = self.weights.astype(np.float64) / self.spread_over_weights(self._gains)
        flat = even.reshape(len(even), -1)
        steps = np.exp2([exponent_for(largest) for largest in np.abs(flat).max(1)])
        whole, bias = np.rint(flat / steps[:, None]), self.bias
        if self.mean_input is not None:
            lost = (flat - whole * steps[:, None]).reshape(self.weights.shape)
            bias = bias + (lost * self.spread_over_weights(self.mean_input * self._gains)).sum(
                (1, 2, 3)
            )
        return whole, steps.astype(np.float32), bias.astype(np.float32)

    def real(self, *inputs: Array) -> Array:
        weights, steps, bias = self._fixed_weights()
        values = inputs[0].astype(np.float32).reshape(len(inputs[0]), -1, self.window.channels)
        patches, sums, units = self.window.patches(values * self._gains), [], []
        for part, own in zip(
            np.split(patches, self.groups, 5), np.split(weights, self.groups), strict=True
        ):
            windows = part.reshape(-1, own.shape[1])
            peaks = np.abs(windows).max(1, keepdims=True)
            top = np.frexp(np.maximum(peaks, 2.0 ** (_LEAST_EXPONENT - 1)))[1]
            whole = np.ldexp(windows, 2 * _WORD_BITS - top).astype(np.int64)
            upper, lower = ((word @ own.T).astype(np.int64) for word in np.divmod(whole, 2**15))
            sums.append((upper << _WORD_BITS) + lower)
            unit = np.where(np.isfinite(peaks), np.exp2(top - 2.0 * _WORD_BITS), np.nan)
            units.append(np.broadcast_to(unit.astype(np.float32), upper.shape))
        values = np.hstack(sums).astype(np.float32) * steps * np.hstack(units)
        return np.clip(values + bias, *self.limits)

    def lower(self, site: Site, chip: Chip) -> Call:
        (weights, steps, bias), outputs = self._fixed_weights(), len(self.weights)
        terms, lanes = weights.shape[1], chip.lanes
        lanes = lanes if self.groups == 1 or outputs // self.groups % lanes == 0 else 1
        length = round_up(terms, max(lanes, 4))
        filters = np.pad(weights, ((0, 0), (0, length - terms))).astype(np.int16)
        table = Table(
            np.pad(filters.ravel(), (WEIGHTS_BEFORE, WEIGHTS_AFTER)), start=WEIGHTS_BEFORE
        )
        lines = np.zeros(outputs, COLUMN)
        lines["offset"], lines["scale"] = bias, steps
        params = {
            "window": self.window.params(outputs),
            "groups": self.groups,
            "length": length,
            "lanes": lanes,
            "weights": Table(in_lanes(filters), alignment=16) if lanes > 1 else table,
            "lines": Table(lines, "dlq_offset_scale"),
            "gains": Table(self._gains),
            "low": self.limits[0],
            "high": self.limits[1],
        }
        product = _LANE_CYCLES if lanes > 1 else chip.exact_product_cycles
        is_run = self.window.channels == self.window.x.dilation == 1
        runs = self.window.y.kernel if is_run else self.window.taps

        def cost(rows: int, columns: int, channels: int) -> float:
            splits = max(channels * self.groups // outputs, 1)
            split = 300 + 85 * runs + 10 * self.window.taps + _SPLIT_CYCLES * terms
            sums = channels * (_OUTPUT_CYCLES * chip.c_cost + 2 * product * length)
            return rows * columns * (splits * split * chip.c_cost + sums)

        return replace(
            super().lower(site, chip),
            kernel="dlq_conv_two_words",
            params=params,
            scratch_bytes=4 * length + 16,
            channel_step=lanes,
            cost=cost,
        )
