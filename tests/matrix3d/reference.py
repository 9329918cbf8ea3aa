"""The API in numpy, by parameter name. int16 results use exact rational arithmetic."""

from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlq.matrix3d import Quantized

VALID, SAME, SAME_KEEP, MXNET = range(4)


def exact(matrix):
    """Real values: Fractions for integers, float64 for floats."""
    if isinstance(matrix, Quantized):
        return matrix.items.astype(object) * Fraction(2) ** matrix.exponent
    return matrix.astype(object if matrix.dtype == np.uint8 else np.float64)


def stored(values, exponent, low=-32768):
    """Rounds ties upwards and saturates. With no exponent the values stay float."""
    if exponent is None:
        return values.astype(np.float64)
    steps = (values / Fraction(2) ** exponent + Fraction(1, 2)) // 1
    return Quantized(np.clip(steps, low, 32767).astype(np.int16), exponent)


def padded(items, window, strides, padding, fill=0):
    pads = []
    for size, taps, stride in zip(items.shape[1:3], window, strides, strict=True):
        zeros = max((-(-size // stride) - 1) * stride + taps - size, 0) * (padding != VALID)
        before = -(-zeros // 2) if padding == MXNET else zeros // 2
        pads.append((before, zeros - before))
    return np.pad(items, [(0, 0), *pads, (0, 0)], constant_values=fill)


def windows(items, window, strides, padding, fill=0):
    """[1][y][x][channel][ky][kx]"""
    view = sliding_window_view(padded(items, window, strides, padding, fill), window, (1, 2))
    return view[:, :: strides[0], :: strides[1]]


def convolve(image, filters, strides=(1, 1), padding=VALID, depthwise=False):
    is_fixed = isinstance(filters, Quantized)
    x, w = (
        getattr(m, "items", m).astype(np.int64 if is_fixed else float) for m in (image, filters)
    )
    patches = windows(x, w.shape[1:3], strides, padding)
    sums = np.einsum("nhwcyx,oyxc->nhw" + ("c" if depthwise else "o"), patches, w)
    if not is_fixed:
        return sums
    return sums.astype(object) * Fraction(2) ** (getattr(image, "exponent", 0) + filters.exponent)


def finish(sums, exponent, bias=None, alpha=None, relu=False):
    if bias is not None:
        sums = sums + exact(bias).ravel()
    if alpha is not None:
        sums = np.where(sums < 0, sums * exact(alpha).ravel(), sums)
    return stored(np.maximum(sums, 0) if relu else sums, exponent)


def joined(parts):
    if isinstance(parts[0], Quantized):
        return Quantized(np.concatenate([part.items for part in parts], 3), parts[0].exponent)
    return np.concatenate(parts, 3)


def interleaved(a, b):
    return np.stack([a, b], 4).reshape(*a.shape[:3], -1)


def stage(given, name, image, exponent, strides=(1, 1), padding=VALID, relu=False):
    """The stage of a block whose constants are called `name`, `name_bias` and so on."""
    filters = [given[key] for key in given if key.rstrip("1234") == name]
    parts = [convolve(image, f, strides, padding, "depthwise" in name) for f in filters]
    sums, alpha = np.concatenate(parts, 3), given.get(f"{name}_alpha")
    if f"{name}_scale" in given:
        sums = sums * given[f"{name}_scale"] + given[f"{name}_offset"]
    return finish(sums, exponent, given.get(f"{name}_bias"), alpha, relu and alpha is None)
