"""Numbers, tables and parameter structures as C initializers."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dlq.core.call import Params, Pointer, Symbol, Table
from dlq.core.fixed import Array

_TYPES = {
    "i1": "int8_t",
    "u1": "uint8_t",
    "i2": "int16_t",
    "i4": "int32_t",
    "u4": "uint32_t",
    "f4": "float",
    "f8": "float",
}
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


def array_definition(name: str, table: Table, in_ram: bool = False) -> str:
    values = table.values.ravel()
    element = table.struct or _TYPES[values.dtype.str[1:]]
    is_packed = values.itemsize < 4 and not table.struct
    aligned = {4: " DLQ_WORD_ALIGNED" * is_packed, 16: " DLQ_VECTOR_ALIGNED"}[table.alignment]
    aligned += " DLQ_IN_RAM" * in_ram
    note = f"/* {table.note} */\n" if table.note else ""
    return f"{note}static const {element} {name}[{len(values)}]{aligned} = {{\n{_rows(values)}}};\n"


def _rows(values: Array) -> str:
    if values.dtype.names:
        count = 1 if values.dtype.itemsize > 16 else 3
    else:
        count = {1: 16, 2: 12}.get(values.dtype.itemsize, 6)
    spell: Callable[[Any], str] = (
        str if values.dtype.kind == "i" or values.itemsize == 1 else literal
    )
    lines = (values[at : at + count].tolist() for at in range(0, len(values), count))
    return "".join(f"    {', '.join(map(spell, line))},\n" for line in lines)


def initializer(params: Params, name_table: Callable[[str, Table], str]) -> str:
    """A designated initializer's lines. `name_table` defines a table, given its field's path."""

    def fields(part: Params, path: str) -> str:
        return ", ".join(f".{key}\0=\0{value(item, path + key)}" for key, item in part.items())

    def value(item: Any, path: str) -> str:
        if isinstance(item, dict):
            address = f"&(const\0{item.struct})" if isinstance(item, Pointer) else ""
            return address + "{" + fields(item, path + "_") + "}"
        if isinstance(item, Table):
            return name_table(path, item) + f"\0+\0{item.start}" * bool(item.start)
        return literal(item).replace(" ", "\0") if isinstance(item, Symbol) else literal(item)

    lines = textwrap.wrap(
        fields(params, ""), _WIDTH - 4, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join("    " + line.replace("\0", " ") for line in lines)


class Definitions:
    """Constant structures, each after its tables. As a string, it is their C."""

    def __init__(self, header: str) -> None:
        self._parts = [f'#include "{header}"\n#include "dlq_model.h"\n']

    def _fields(self, name: str, params: Params) -> str:
        def name_table(field: str, table: Table) -> str:
            self._parts.append(array_definition(f"{name}_{field}", table))
            return f"{name}_{field}"

        return initializer(params, name_table)

    def add(self, struct: str, name: str, params: Params, is_public: bool = False) -> Symbol:
        """Returns its address."""
        fields, storage = self._fields(name, params), "const" if is_public else "static const"
        self._parts.append(f"{storage} {struct} {name} = {{\n{fields}}};\n")
        return Symbol(f"&{name}")

    def add_array(self, struct: str, name: str, entries: Sequence[Params]) -> Symbol:
        each = [self._fields(f"{name}{i}", entry) for i, entry in enumerate(entries)]
        rows = "".join(f"   {{{fields[4:]}}},\n" for fields in each)
        self._parts.append(f"static const {struct} {name}[] = {{\n{rows}}};\n")
        return Symbol(name)

    def __str__(self) -> str:
        return "\n".join(self._parts)
