"""The sliding window that convolutions and pooling share, and its import from ONNX."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlq.core.call import Params, Reads
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.core.graph import Shape
from dlq.core.limits import check_tensor_size
from dlq.ops.builder import Builder, View
from dlq.ops.concat import concatenate
from dlq.ops.registry import Source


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


def pair(source: Source, name: str, default: int) -> list[int]:
    """An attribute for height and width. A 1-D operator has height 1."""
    return [default, default, *map(int, source.attribute(name, []))][-2:]


def explicit_pads(source: Source) -> list[tuple[int, int]]:
    pads = source.attribute("pads", [])
    half = len(pads) // 2
    return [(0, 0), (0, 0), *zip(pads[:half], pads[half:], strict=True)][-2:]


def read_axes(
    source: Source, sizes: tuple[int, ...], kernel: list[int], ceil_mode: bool = False
) -> list[tuple[Axis, int]]:
    """The two axes of a node's window, each with the padding that it declares after the input."""
    auto_pad, axes = source.attribute("auto_pad", "NOTSET"), []
    strides, dilations = pair(source, "strides", 1), pair(source, "dilations", 1)
    for size, taps, stride, dilation, (before, after) in zip(
        sizes, kernel, strides, dilations, explicit_pads(source), strict=True
    ):
        if min(taps, stride, dilation) < 1 or min(before, after) < 0:
            raise UnsupportedError("its kernel, strides, dilations or pads are out of range")
        span = (taps - 1) * dilation + 1
        if auto_pad.startswith("SAME"):
            total = max((-(-size // stride) - 1) * stride + span - size, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after = total - before
        outputs = (size + before + after - span + (stride - 1) * ceil_mode) // stride + 1
        if ceil_mode and (outputs - 1) * stride >= size + before:
            outputs -= 1
        if outputs < 1:
            raise UnsupportedError(f"its window of {span} is larger than its input of {size}")
        check_tensor_size("a window's taps", (outputs, taps))
        check_tensor_size("a padded input", (size + before + after,))
        axes.append((Axis(size, outputs, taps, stride, dilation, before), after))
    return axes


def without_border(image: View, fill: float) -> tuple[View, int, int]:
    """Strips a Pad's border of `fill`, which a window supplies for free. Also gives top, left."""
    is_real = image.index >= 0
    if image.fill != fill or is_real.all() or not is_real.any():
        return image, 0, 0
    rows, columns = np.flatnonzero(is_real.any((1, 2))), np.flatnonzero(is_real.any((0, 2)))
    inner = image.index[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return image.moved(inner), int(rows[0]), int(columns[0])


def for_each_image(builder: Builder, data: View, apply: Callable[[View], View]) -> View:
    """Calls `apply` with each image of an NCHW or NCL value as [height][width][channel]."""
    rank = len(data.shape)
    if rank not in (3, 4):
        raise UnsupportedError(f"it has {rank - 2} spatial axes; 1 and 2 are supported")
    images = (data.index[:, :, None] if rank == 3 else data.index).transpose(0, 2, 3, 1)
    results = [apply(data.moved(image)) for image in images]
    batch = concatenate(builder, [result.moved(result.index[None]) for result in results], 0)
    index = batch.index.transpose(0, 3, 1, 2)
    return batch.moved(index[:, :, 0] if rank == 3 else index)
