"""Kernels on single values, and on each pixel's channels."""

from collections.abc import Callable

import numpy as np

from dlq.core.fixed import Array, ceil_div
from dlq.solver.code.curves import apply_curve, clamped
from dlq.solver.code.loops import Expr, Value, apply, at_least, below, select
from dlq.solver.code.routine import Routine

_COMBINATIONS: dict[str, Callable[[Expr, Expr], Value]] = {
    "DLQ_ADD": lambda a, b: a + b,
    "DLQ_SUB": lambda a, b: a - b,
    "DLQ_MUL": lambda a, b: a * b,
    "DLQ_DIV": lambda a, b: a / b,
    "DLQ_POW": lambda a, b: apply("pow", a, b),
    "DLQ_PRELU": lambda a, b: a * select(below(a, 0.0), b, 1.0),
    "DLQ_GATE": lambda a, b: select(below(0.5, a), b, 0.0),
}


def unary(code: Routine) -> None:
    count = code.call.rows * code.call.row_size
    apply_curve(code, code.params["function"], code.inputs[0], code.out, count)


def affine(code: Routine) -> None:
    p, (rows, columns, channels) = code.params, code.call.box
    scale, negative, bias = (p[name].values for name in ("scale", "negative_scale", "bias"))
    with code.loop("pixel", rows * columns) as pixel, code.loop("c", channels) as c:

        def line(name: str, values: Array) -> Value:
            return (
                code.let(f"own_{name}", code.table(name, values)[c])
                if channels > 1
                else values.item()
            )

        value: Value = code.inputs[0][pixel * channels + c]
        if not np.array_equal(scale, negative):
            value *= select(below(value, 0.0), line("slope", negative), line("scale", scale))
        elif (scale != 1).any():
            value *= line("scale", scale)
        if bias.any():
            value += line("bias", bias)
        code.set(code.out[pixel * channels + c], clamped(code, value, p["low"], p["high"]))


def binary(code: Routine) -> None:
    p, (rows, columns, channels) = code.params, code.call.box
    with code.loop("y", rows) as y, code.loop("x", columns) as x, code.loop("c", channels) as c:
        a, b = (
            source[y * (steps["y"] * reads.row_size) + x * steps["x"] + c * steps["c"]]
            for source, steps, reads in zip(
                code.inputs, (p["a"], p["b"]), code.call.reads, strict=True
            )
        )
        value = clamped(code, _COMBINATIONS[p["kind"].name](a, b), p["low"], p["high"])
        code.set(code.out[(y * columns + x) * channels + c], value)


def softmax(code: Routine) -> None:
    source, out, channels = code.inputs[0], code.out, code.params["channels"]
    with code.loop("pixel", code.call.rows * code.call.box[1]) as pixel:
        at = code.index("at", pixel * channels)
        peak, total = code.let("peak", source[at]), code.let("total", 0.0)
        with code.loop("c", channels) as c:
            code.set(peak, select(below(peak, source[at + c]), source[at + c], peak))
        is_log = code.params["is_log"]
        with code.loop("c", channels) as c:
            distance = source[at + c] - peak
            code.set(out[at + c], distance if is_log else apply("exp", distance))
            code.add(total, apply("exp", out[at + c]) if is_log else out[at + c])
        code.set(total, apply("log", total) if is_log else 1.0 / total)
        with code.loop("c", channels) as c:
            code.set(out[at + c], out[at + c] - total if is_log else out[at + c] * total)


def standardize(code: Routine) -> None:
    source, out, channels = code.inputs[0], code.out, code.params["channels"]
    with code.loop("pixel", code.call.rows * code.call.box[1]) as pixel:
        at = code.index("at", pixel * channels)
        mean = code.let("mean", _sum(code, channels, lambda c: source[at + c]) / float(channels))
        with code.loop("c", channels) as c:
            code.set(out[at + c], source[at + c] - mean)
        variance = _sum(code, channels, lambda c: out[at + c] * out[at + c]) / float(channels)
        scale = code.let("scale", 1.0 / apply("sqrt", variance + float(code.params["epsilon"])))
        with code.loop("c", channels) as c:
            code.set(out[at + c], out[at + c] * scale)


def _sum(code: Routine, count: int, term: Callable[[Value], Value]) -> Expr:
    """A long sum goes in stretches, or rounding would grow with a whole field's size."""
    stretch = min(count, max(int(count**0.5), 256))
    total = code.let("total", 0.0)
    with code.loop("stretch", ceil_div(count, stretch)) as number:
        part = total if stretch == count else code.let("part", 0.0)
        with code.loop("k", stretch) as k:
            at = code.index("term", number * stretch + k)
            with code.when(*[below(at, count)] * bool(count % stretch)):
                code.add(part, term(at))
        if part is not total:
            code.add(total, part)
    return total


def reduce(code: Routine) -> None:
    p, (rows, columns, channels) = code.params, code.call.box
    source, count, kind = code.inputs[0], p["count"], p["kind"].name
    with code.loop("pixel", rows * columns) as pixel, code.loop("c", channels) as c:
        first, out = (
            code.index("first", pixel * (count * channels) + c),
            code.out[pixel * channels + c],
        )
        if kind == "DLQ_SUM":
            code.set(out, _sum(code, count, lambda k: source[first + k * channels]) * p["scale"])
            return
        best = code.let("best", source[first])
        result = best if kind == "DLQ_MAX" else code.let("place", 0.0)
        with code.loop("k", count) as k:
            value = code.let("v", source[first + k * channels])
            with code.when(
                at_least(value, best) if kind == "DLQ_ARGMAX_LAST" else below(best, value)
            ):
                code.set(best, value)
                if result is not best:
                    code.set(result, apply("real", k))
        code.set(out, result)
