"""Numbers, tables and parameter structures as C initializers."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from dlq.core.call import Params, Symbol, Table
from dlq.core.fixed import Array

_WIDTH = 100


def literal(value: Any) -> str:
    if isinstance(value, Symbol):
        return value.name
    if isinstance(value, np.ndarray | np.void):
        return literal(value.tolist())
    if isinstance(value, tuple | list):
        return "{" + ", ".join(map(literal, value)) + "}"
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            single = np.float32(value)
        if math.isnan(single):
            return "NAN"
        return f"{'-' if value < 0 else ''}INFINITY" if math.isinf(single) else f"{single!s}f"
    return f"{int(value)}{'u' * (2**31 <= value < 2**32)}"


def array_definition(name: str, table: Table) -> str:
    values = table.values.ravel()
    return f"static const {table.c_type} {name}[{len(values)}] = {{\n{rows(values)}}};\n"


def rows(values: Array) -> str:
    if values.dtype.names:
        count = 1 if values.dtype.itemsize > 16 else 3
    else:
        count = {1: 16, 2: 12}.get(values.dtype.itemsize, 6)
    spell: Callable[[Any], str] = (
        str if values.dtype.kind == "i" or values.itemsize == 1 else literal
    )
    lines = (values[at : at + count].tolist() for at in range(0, len(values), count))
    return "".join(f"    {', '.join(map(spell, line))},\n" for line in lines)


def initializer(params: Params) -> str:
    """A structure's designated initializer, on lines of its own."""

    def spell(value: Any) -> str:
        if not isinstance(value, dict):
            return literal(value)
        return "{" + ", ".join(f".{key}\0=\0{spell(own)}" for key, own in value.items()) + "}"

    lines = textwrap.wrap(
        spell(params),
        _WIDTH,
        initial_indent="    ",
        subsequent_indent="     ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")
