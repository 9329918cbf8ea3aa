"""Kernels that move or resample values."""

from collections.abc import Iterator
from contextlib import contextmanager

from dlq.solver.code.loops import Expr, Value, apply, at_least, below, select
from dlq.solver.code.routine import Routine


@contextmanager
def _mapped(code: Routine, row_size: int) -> Iterator[tuple[Value, Value, list[Expr]]]:
    """For each element: its packed place, its mapped place, and that it is not padding."""
    rows, columns, channels = code.call.box
    is_real = []

    def position(axis: str, i: Value) -> Value:
        given = code.params["map"][axis]
        if "table" not in given:
            return given["start"] + i * given["step"]
        values = given["table"].values
        found = code.index(f"at_{axis}", code.table(f"map_{axis}", values)[i])
        if values.min() < 0:
            is_real.append(at_least(found, 0))
        return found

    with code.loop("y", rows) as y, code.loop("x", columns) as x, code.loop("c", channels) as c:
        mapped = position("y", y) * row_size + position("x", x) + position("c", c)
        yield (y * columns + x) * channels + c, mapped, is_real


def gather(code: Routine) -> None:
    with _mapped(code, code.call.reads[0].row_size) as (packed, mapped, is_real):
        with code.when(*is_real):
            code.set(code.out[packed], code.inputs[0][mapped])
        if is_real:
            with code.otherwise():
                code.set(code.out[packed], float(code.params["fill"]))


def scatter(code: Routine) -> None:
    with _mapped(code, code.call.row_size) as (packed, mapped, _):
        code.set(code.out[mapped], code.inputs[0][packed])


def concat(code: Routine) -> None:
    start, channels = 0, code.params["channels"]
    with code.loop("pixel", code.call.rows * code.call.box[1]) as pixel:
        for source, width in zip(code.inputs, code.params["widths"], strict=True):
            with code.loop("c", width) as c:
                code.set(code.out[pixel * channels + start + c], source[pixel * width + c])
            start += width


def interpolate(code: Routine) -> None:
    (rows, columns, _), channels = code.call.box, code.params["channels"]

    def neighbours(axis: str, i: Value, step: int) -> tuple[Value, Value, Value]:
        blends = code.params[axis].values
        first, second, share = (code.table(f"{axis}_{n}", blends[n])[i] for n in blends.dtype.names)
        return code.index("first", first * step), code.index("second", second * step), share

    def blend(first: Expr, second: Expr, share: Value) -> Expr:
        return code.let("blend", first + (second - first) * share)

    source = code.inputs[0]
    with code.loop("y", rows) as y, code.loop("x", columns) as x:
        *both_rows, down = neighbours("rows", y, code.call.reads[0].row_size)
        left, right, across = neighbours("columns", x, channels)
        with code.loop("c", channels) as c:
            top, bottom = (
                blend(source[row + left + c], source[row + right + c], across) for row in both_rows
            )
            code.set(code.out[(y * columns + x) * channels + c], blend(top, bottom, down))


def embed(code: Routine) -> None:
    """Float code has no status, so a token that the table lacks gives NaN."""
    (rows, columns, _), values = code.call.box, code.params["table"].values
    table, (count, width) = code.table("table", values), values.shape
    with code.loop("place", rows * columns) as place:
        token = code.let("token", apply("trunc", code.inputs[0][place]))
        with code.when(below(apply("fabs", token), float(count))):
            wrapped = token + select(below(token, 0.0), float(count), 0.0)
            row = code.index("row", apply("integer", wrapped))
            with code.loop("c", width) as c:
                code.set(code.out[place * width + c], table[row * width + c])
        with code.otherwise(), code.loop("c", width) as c:
            code.set(code.out[place * width + c], apply("sqrt", -1.0 - apply("fabs", token)))
