"""ConvTranspose, as a convolution with one filter for each phase of the stride.

Its outputs interleave through the view, so no product is spent on inserted zeros.
"""

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array, ceil_div
from dlq.core.sizes import check_tensor_size
from dlq.core.window import Axis, Window
from dlq.ops.builder import Builder, View
from dlq.ops.conv import add_conv, read_filters
from dlq.ops.registry import OnnxNode, imports
from dlq.ops.window import explicit_pads, for_each_image, pair


def _phases(weights: Array, strides: list[int], dilations: list[int]) -> Array:
    """[output][ky][kx][input] as [output][phase y][phase x][ky][kx][input], flipped."""
    outputs, *kernel, inputs = weights.shape
    spans = [(taps - 1) * dilation + 1 for taps, dilation in zip(kernel, dilations, strict=True)]
    ty, tx = (ceil_div(span, stride) for span, stride in zip(spans, strides, strict=True))
    shape = (outputs, ty * strides[0], tx * strides[1], inputs)
    check_tensor_size("weights", shape)
    spread = np.zeros(shape)
    spread[:, : spans[0] : dilations[0], : spans[1] : dilations[1]] = weights
    split = spread.reshape(outputs, ty, strides[0], tx, strides[1], inputs)
    return split[:, ::-1, :, ::-1].transpose(0, 2, 4, 1, 3, 5)


def _kept(source: OnnxNode, axis: int, size: int, kernel: int) -> slice:
    """The part of the full result that the node's padding leaves, along one axis."""
    stride, dilation = pair(source, "strides", 1)[axis], pair(source, "dilations", 1)[axis]
    extra = pair(source, "output_padding", 0)[axis]
    full = (size - 1) * stride + (kernel - 1) * dilation + 1 + extra
    auto_pad, wanted = source.attribute("auto_pad", "NOTSET"), pair(source, "output_shape", 0)[axis]
    before, after = explicit_pads(source)[axis]
    if not wanted and auto_pad.startswith("SAME"):
        wanted = size * stride
        if wanted > full:
            raise UnsupportedError("SAME padding with a kernel below the stride is ambiguous")
    if not wanted:
        return slice(before, full - after)
    total = max(full - wanted, 0)
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return slice(before, before + wanted)


@imports("ConvTranspose", notes="1-D and 2-D; any groups, strides, dilations and padding.")
def import_transposed_conv(builder: Builder, source: OnnxNode) -> View:
    stored, groups = read_filters(source), source.attribute("group", 1)
    weights = np.concatenate([part.transpose(3, 1, 2, 0) for part in np.split(stored, groups)])
    strides = pair(source, "strides", 1)
    phases = _phases(weights, strides, pair(source, "dilations", 1))
    bias = np.repeat(source.weights(2, "bias", np.zeros(len(weights))), strides[0] * strides[1])

    def convolve(image: View) -> View:
        if image.shape[2] != len(stored):
            raise UnsupportedError(
                f"its input has {image.shape[2]} channels, its weights {len(stored)}"
            )
        kept = [_kept(source, i, image.shape[i], weights.shape[1 + i]) for i in range(2)]
        y, x = (
            Axis(size, ceil_div(part.stop, stride), taps, pad=taps - 1)
            for size, part, stride, taps in zip(
                image.shape[:2], kept, strides, phases.shape[3:5], strict=True
            )
        )
        filters = phases.reshape(-1, *phases.shape[3:])
        result = add_conv(builder, image, Window(y, x, len(stored)), filters, bias)
        index = result.index.reshape(y.outputs, x.outputs, -1, *strides).transpose(0, 3, 1, 4, 2)
        return result.moved(index.reshape(y.outputs * strides[0], -1, len(weights))[tuple(kept)])

    return for_each_image(builder, source.view(), convolve)
