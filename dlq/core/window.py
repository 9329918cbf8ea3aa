"""The sliding window that convolutions and pooling share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlq.core.call import Params, Reads
from dlq.core.fixed import Array, Shape
from dlq.core.stored import stored


@stored("Axis")
@dataclass(frozen=True)
class Axis:
    size: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0  # before the input; what lies after it follows from `outputs`

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def pad_after(self) -> int:
        return max((self.outputs - 1) * self.stride + self.span - self.pad - self.size, 0)

    def taps(self) -> Array:
        """The input position of each tap of each output."""
        starts = np.arange(self.outputs)[:, None] * self.stride - self.pad
        return starts + np.arange(self.kernel) * self.dilation

    def taps_within(self, begin: int, end: int) -> Array:
        taps = self.taps()
        return ((taps >= begin) & (taps < end)).sum(1)


@stored("Window")
@dataclass(frozen=True)
class Window:
    y: Axis
    x: Axis
    channels: int

    @staticmethod
    def pointwise(height: int, width: int, channels: int) -> Window:
        return Window(Axis(height, height), Axis(width, width), channels)

    @property
    def input_shape(self) -> Shape:
        return self.y.size, self.x.size, self.channels

    @property
    def taps(self) -> int:
        return self.y.kernel * self.x.kernel

    @property
    def is_pointwise(self) -> bool:
        return self == Window.pointwise(*self.input_shape)

    @property
    def has_padding(self) -> bool:
        return any(axis.pad or axis.pad_after for axis in (self.y, self.x))

    def patches(self, values: Array, fill: float = 0) -> Array:
        """A view of [sample][y][x][ky][kx][channel]."""
        y, x = self.y, self.x
        values = values.reshape(len(values), *self.input_shape)
        pads = ((0, 0), (y.pad, y.pad_after), (x.pad, x.pad_after), (0, 0))
        if np.any(pads):
            values = np.pad(values, pads, constant_values=fill)
        windows = sliding_window_view(values, (y.span, x.span), axis=(1, 2))
        windows = windows[:, :: y.stride, :: x.stride, :, :: y.dilation, :: x.dilation]
        return np.moveaxis(windows[:, : y.outputs, : x.outputs], 3, 5)

    def reads(self) -> Reads:
        taps = np.clip(self.y.taps(), 0, self.y.size - 1)
        return Reads(self.x.size * self.channels, taps[:, 0], taps[:, -1])

    def params(self, out_channels: int) -> Params:
        params = dict(zip(("height", "width", "channels"), self.input_shape, strict=True))
        params |= {"out_width": self.x.outputs, "out_channels": out_channels}
        for field in ("kernel", "stride", "dilation", "pad"):
            params |= {f"{field}_y": getattr(self.y, field), f"{field}_x": getattr(self.x, field)}
        return params
