"""Numbers, tables and parameter structures as C initializers."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from dlq.core.call import Params, Symbol, Table
from dlq.core.fixed import Array

_TYPES = {"i2": "int16_t", "i4": "int32_t", "u4": "uint32_t", "f4": "float", "f8": "float"}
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
    element = table.struct or _TYPES[values.dtype.str[1:]]
    aligned = " DLQ_WORD_ALIGNED" * (element == "int16_t")
    note = f"/* {table.note} */\n" if table.note else ""
    return f"{note}static const {element} {name}[{len(values)}]{aligned} = {{\n{_rows(values)}}};\n"


def _rows(values: Array) -> str:
    if values.dtype.names:
        count = 1 if values.dtype.itemsize > 16 else 3
    else:
        count = 12 if values.dtype.itemsize == 2 else 6
    spell: Callable[[Any], str] = str if values.dtype.kind == "i" else literal
    lines = (values[at : at + count].tolist() for at in range(0, len(values), count))
    return "".join(f"    {', '.join(map(spell, line))},\n" for line in lines)


def initializer(params: Params, name_table: Callable[[str, Table], str]) -> str:
    """A designated initializer's lines. `name_table` defines a table, given its field's path."""

    def fields(part: Params, path: str) -> str:
        return ", ".join(f".{key}\0=\0{value(item, path + key)}" for key, item in part.items())

    def value(item: Any, path: str) -> str:
        if isinstance(item, dict):
            return "{" + fields(item, path + "_") + "}"
        return name_table(path, item) if isinstance(item, Table) else literal(item)

    lines = textwrap.wrap(
        fields(params, ""), _WIDTH - 4, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join("    " + line.replace("\0", " ") for line in lines)
