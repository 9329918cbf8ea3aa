"""Convolution and pooling."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dlq.core.fixed import ceil_div
from dlq.solver.code.curves import clamped
from dlq.solver.code.loops import Expr, Flat, Value, apply, at_least, below, select
from dlq.solver.code.products import Matrix
from dlq.solver.code.routine import Routine

# Six pixels by two vectors of sums, two of weights and one input fill 15 of 16 registers.
_MOST_PIXELS, _DEPTHWISE_VECTORS = 6, 4


@contextmanager
def _taps(code: Routine, y: Value, x: Value) -> Iterator[tuple[Value, Value, list[Expr]]]:
    """For each tap of an output: its number, where its pixel begins, and that it is inside."""
    window, inside = code.params["window"], []

    def position(axis: str, output: Value, tap: Value, outputs: int, size: int) -> Value:
        kernel, stride, dilation, pad = (
            window[f"{name}_{axis}"] for name in ("kernel", "stride", "dilation", "pad")
        )
        at = code.index(f"in_{axis}", output * stride + tap * dilation - pad)
        if pad > 0:
            inside.append(at_least(at, 0))
        if (outputs - 1) * stride + (kernel - 1) * dilation - pad >= size:
            inside.append(below(at, size))
        return at

    with code.loop("ky", window["kernel_y"]) as ky, code.loop("kx", window["kernel_x"]) as kx:
        row = position("y", y, ky, code.call.rows, window["height"])
        column = position("x", x, kx, window["out_width"], window["width"])
        pixel = code.index("at", (row * window["width"] + column) * window["channels"])
        yield ky * window["kernel_x"] + kx, pixel, inside


def _block_start(code: Routine, name: str, number: Value, size: int, total: int) -> Value:
    """The last block moves back to end with the rest, and repeats a little work."""
    start = number * size
    if total % size:
        start = select(below(start, total - size), start, total - size)
    return code.index(name, start)


def _depthwise(code: Routine) -> None:
    p, (rows, columns, channels) = code.params, code.call.box
    weights = code.table("weights", p["weights"].values.reshape(channels, -1).T)
    bias = code.table("bias", p["bias"].values)
    widths = [
        code.lanes * n for n in range(_DEPTHWISE_VECTORS, 0, -1) if code.lanes * n <= channels
    ]
    width = min(widths, key=lambda n: -channels % n, default=channels)
    with (
        code.loop("y", rows) as y,
        code.loop("x", columns) as x,
        code.loop("block", ceil_div(channels, width)) as block,
    ):
        first, sums = _block_start(code, "first", block, width, channels), code.array("sums", width)
        with code.loop("c", width, is_lanes=True) as c:
            code.move(sums[c], bias[first + c])
        with (
            _taps(code, y, x) as (tap, pixel, inside),
            code.when(*inside),
            code.loop("c", width, is_lanes=True) as c,
        ):
            weight = weights[tap * channels + first + c]
            code.add(sums[c], code.inputs[0][pixel + first + c] * weight)
        with code.loop("c", width, is_lanes=True) as c:
            value = clamped(code, sums[c], p["low"], p["high"])
            code.move(code.out[(y * columns + x) * channels + first + c], value)


def _gather_patches(code: Routine, first: Value, count: int, channel: Value) -> Flat:
    """Copies what `count` outputs see of one group, so that the products meet no border."""
    filters, (rows, columns, _) = code.params["weights"].values, code.call.box
    inputs, depth = filters.shape[3], filters[0].size
    patches = code.scratch("patches", count * depth)
    with code.loop("pixel", count) as pixel:
        y = code.index("y", (first + pixel) // columns if rows > 1 else 0)
        x = code.index("x", (first + pixel - y * columns) if columns > 1 else 0)
        with _taps(code, y, x) as (tap, at, inside):
            to = code.index("to", pixel * depth + tap * inputs)
            with code.when(*inside), code.loop("c", inputs, is_lanes=True) as c:
                code.set(patches[to + c], code.inputs[0][at + channel + c])
            if inside:
                with code.otherwise(), code.loop("c", inputs, is_lanes=True) as c:
                    code.set(patches[to + c], 0.0)
    return patches


def conv(code: Routine) -> None:
    p, (rows, columns, channels) = code.params, code.call.box
    window, groups, filters = p["window"], p["groups"], p["weights"].values
    if groups == window["channels"] == channels > 1:
        _depthwise(code)
        return
    pixels, inputs, depth = rows * columns, filters.shape[3], filters[0].size
    count = math.ceil(pixels / math.ceil(pixels / _MOST_PIXELS))
    is_pointwise = (
        (rows, columns) == (window["height"], window["width"])
        and depth == inputs
        and all((window[f"stride_{axis}"], window[f"pad_{axis}"]) == (1, 0) for axis in "yx")
    )
    matrix = Matrix(code, "", filters.reshape(groups, -1, depth), p["bias"].values, count)
    with code.loop("tile", ceil_div(pixels, count)) as tile, code.loop("group", groups) as group:
        first = _block_start(code, "first", tile, count, pixels)
        if is_pointwise:
            step = window["channels"]
            source, start = code.inputs[0], code.index("start", first * step + group * inputs)
        else:
            source, start, step = _gather_patches(code, first, count, group * inputs), 0, depth

        def store(pixel: int, output: Value, total: Expr) -> None:
            at = (first + pixel) * channels + group * (channels // groups) + output
            code.move(code.out[at], clamped(code, total, p["low"], p["high"]))

        matrix.multiply(source, [start + pixel * step for pixel in range(count)], store, group)


def pool(code: Routine) -> None:
    p, (rows, columns, _) = code.params, code.call.box
    channels, is_average, out = p["window"]["channels"], "counts_y" in p, code.out

    def count(name: str, i: Value) -> Value:
        counts = p[name].values
        return code.table(name, counts)[i] if np.ptp(counts) else int(counts[0])

    with code.loop("y", rows) as y, code.loop("x", columns) as x:
        to = code.index("to", (y * columns + x) * channels)
        with code.loop("c", channels) as c:
            code.set(out[to + c], 0.0 if is_average else -math.inf)
        with (
            _taps(code, y, x) as (_, at, inside),
            code.when(*inside),
            code.loop("c", channels) as c,
        ):
            old, new = out[to + c], code.let("v", code.inputs[0][at + c])
            code.set(old, old + new if is_average else select(below(old, new), new, old))
        if is_average:
            taps = code.let("taps", apply("real", count("counts_y", y) * count("counts_x", x)))
            with code.loop("c", channels) as c:
                code.set(out[to + c], out[to + c] / taps)
