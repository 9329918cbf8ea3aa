"""Imports the window of a convolution or a pool from ONNX."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import ceil_div
from dlq.core.sizes import check_tensor_size
from dlq.core.window import Axis
from dlq.ops.builder import Builder, View
from dlq.ops.concat import concatenate
from dlq.ops.registry import OnnxNode


def pair(source: OnnxNode, name: str, default: int) -> list[int]:
    """An attribute for height and width. A 1-D operator has height 1."""
    return [default, default, *map(int, source.attribute(name, []))][-2:]


def explicit_pads(source: OnnxNode) -> list[tuple[int, int]]:
    pads = source.attribute("pads", [])
    half = len(pads) // 2
    return [(0, 0), (0, 0), *zip(pads[:half], pads[half:], strict=True)][-2:]


def read_axes(
    source: OnnxNode, sizes: tuple[int, ...], kernel: list[int], ceil_mode: bool = False
) -> list[tuple[Axis, int]]:
    """The two axes of a node's window, each with the padding that it declares after the input."""
    auto_pad, axes = source.attribute("auto_pad", "NOTSET"), []
    strides, dilations = pair(source, "strides", 1), pair(source, "dilations", 1)
    for size, taps, stride, dilation, (before, after) in zip(
        sizes, kernel, strides, dilations, explicit_pads(source), strict=True
    ):
        if min(taps, stride, dilation) < 1 or min(before, after) < 0 or dilation >= 1 << 16:
            raise UnsupportedError("its kernel, strides, dilations or pads are out of range")
        span = (taps - 1) * dilation + 1
        if auto_pad.startswith("SAME"):
            total = max((ceil_div(size, stride) - 1) * stride + span - size, 0)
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
