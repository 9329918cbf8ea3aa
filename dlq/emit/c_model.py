"""A model's file as C, to compile in: the same bytes as a structure, and a thin wrapper."""

from dataclasses import dataclass

from dlq.core.bundle import Bundle
from dlq.core.call import Pointer, Records, Symbol, Table
from dlq.core.component import registry
from dlq.emit.c_values import initializer, literal, rows
from dlq.emit.linking import Linker, Member
from dlq.emit.model_file import ModelFile
from dlq.emit.text import c_string, identifiers, render

_CHOOSERS = {"ON_MAC16": "DLQ_MAC16_OR", "ON_PIE": "DLQ_PIE_OR"}


@dataclass(frozen=True)
class _Structure:
    """One section."""

    declarations: list[str]
    initializers: list[str]
    size: int


def _define(linker: Linker, member: Member, section: int) -> tuple[str, str]:
    """The member's dimension, and its initializer."""
    item = member.item
    if isinstance(item, str):
        return f"[{member.size}]", f".{member.name} = {c_string(item)},"
    if isinstance(item, Table):
        size, value = f"[{item.values.size}]", f" {{\n{rows(item.values.ravel())}}}"
    else:
        size, value = "", "\n" + ",\n".join(map(initializer, linker.entries_of(member, section)))
    if isinstance(item, Records):
        size, value = f"[{len(item.entries)}]", f" {{{value}}}"
    note = "" if isinstance(item, Records) or not item.note else f"/* {item.note} */\n"
    gap = "\n" if isinstance(item, Pointer) and item.note else ""
    return size, f"{gap}{note}.{member.name} ={value},"


def _structure(linker: Linker, number: int) -> _Structure:
    """Gaps are members too, so that no compiler lays it out otherwise."""
    section, declarations, initializers, end = linker.sections[number], [], [], 0
    for member in section.members:
        if member.at > end:
            declarations.append(f"uint8_t gap{end}[{member.at - end}];")
        size, value = _define(linker, member, number)
        declarations.append(f"{member.c_type} {member.name}{size};")
        initializers.append(value)
        end = member.at + member.size
    if section.size > end:
        declarations.append(f"uint8_t gap{end}[{section.size - end}];")
    return _Structure(declarations, initializers, section.size)


def _function(symbol: Symbol, has_lane_shifts: bool) -> str:
    kind = registry()[symbol.name].kind
    chooser = "DLQ_LANE_SHIFTS_OR" if has_lane_shifts and kind == "ON_PIE" else _CHOOSERS.get(kind)
    return f"{chooser}({symbol.name}, {symbol.twin})" if chooser else symbol.name


def parameter_names(bundle: Bundle) -> tuple[list[str], list[str]]:
    """The C names of the model's inputs and outputs."""
    return (
        identifiers("input", (port.name for port in bundle.graph.inputs)),
        identifiers("output", (port.name for port in bundle.graph.outputs)),
    )


def model_sources(bundle: Bundle, file: ModelFile) -> dict[str, str]:
    """File name to text."""
    graph, linker = bundle.graph, file.linker
    inputs, outputs = parameter_names(bundle)
    values = {
        "name": bundle.name,
        "NAME": bundle.name.upper(),
        "ends": bundle.ends,
        "file": file.header,
        "keeps_state": graph.keeps_state,
        "inputs": list(zip(inputs, graph.inputs, strict=True)),
        "outputs": list(zip(outputs, graph.outputs, strict=True)),
        "constants": _structure(linker, 0),
        "fast": _structure(linker, 1),
        "functions": [_function(each, file.header["has_lane_shifts"]) for each in linker.imports],
        "labels": [linker.member_of(label).name for label in bundle.ends.labels],
        "literal": literal,
    }
    parts = {".h": "model.h", ".c": "model.c", "_coefficients.h": "coefficients.h"}
    return {bundle.name + ending: render(template, **values) for ending, template in parts.items()}
