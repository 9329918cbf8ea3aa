"""What the C component declares: its constants, structures and registry, read from its headers."""

import re
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from dlq.core.resources import COMPONENT

_HEADERS = "kernel file model arch vector q16 real stream image audio detect"
_NUMBERS = {"float": "<f4", "char": "S1"} | {
    f"{sign}int{8 * size}_t": f"<{sign or 'i'}{size}" for sign in ("", "u") for size in (1, 2, 4, 8)
}
_FIELD_TYPES = {"DLQ_OFFSET": "int32_t", "DLQ_IMPORT": "uint8_t"}


@dataclass(frozen=True)
class Code:
    """The bytes of a function, with what it pulls in."""

    iram: int = 0
    flash: int = 0
    idle: int = 0  # more flash, which a usual input never runs


@dataclass(frozen=True)
class Function:
    """A line of dlq_registry.h."""

    place: int  # from 1
    kind: str  # its macro, without DLQ_
    code: Code
    params: str = ""  # of a kernel
    stand_in: str = ""
    measure: str = ""


@cache
def _declarations(header: str) -> str:
    text = (COMPONENT / "include" / f"dlq{header and '_'}{header}.h").read_text("utf-8")
    return re.sub(r"(?s)/\*.*?\*/", "", text)


@cache
def _all_declarations() -> str:
    return "".join(map(_declarations, ["", *_HEADERS.split()]))


@cache
def registry() -> dict[str, Function]:
    functions: dict[str, Function] = {}
    for kind, listed in re.findall(r"(?m)^DLQ_(\w+)\((.*)\)", _declarations("registry")):
        words, place = listed.split(", "), len(functions) + 1
        if kind == "KERNEL":
            names = (word if word != "0" else "" for word in words[1:4])
            functions[words[0]] = Function(place, kind, Code(*map(int, words[4:])), *names)
        else:
            functions[words[1]] = Function(place, kind, Code(*map(int, words[2:])))
    return functions


@cache
def constants() -> dict[str, int]:
    """Enumerators, and macros that are a plain number."""
    text = _all_declarations()
    found = {n: int(v, 0) for n, v in re.findall(r"#define (\w+) (\d+|0x[0-9a-f]+)\s*\n", text)}
    for body in re.findall(r"enum \{([^}]*)\}", text):
        value = -1
        for name, given in re.findall(r"(\w+)(?: = (\d+))?", body):
            found[name] = value = int(given) if given else value + 1
    return found


@cache
def _structures() -> dict[str, str]:
    """The bodies of those that hold no pointer, as a file can."""
    found = re.findall(r"typedef struct \w* ?\{([^}*]*)\} ([^;]*);", _all_declarations())
    return {name: body for body, names in found for name in names.split(", ")}


@cache
def layout_of(c_type: str) -> np.dtype[np.void]:
    """The same on every chip and computer."""
    if c_type in _NUMBERS:
        return np.dtype(_NUMBERS[c_type])
    if c_type not in _structures():
        assert re.search(rf"enum \{{[^}}]*\}} {c_type};", _all_declarations()), c_type
        return np.dtype("<i4")  # type: ignore[return-value]
    fields = []
    for own_type, declarators in re.findall(r"(\w+)(?:\(\w+\))?\s+([^;]+);", _structures()[c_type]):
        for name, *sizes in (re.findall(r"\w+", each) for each in declarators.split(",")):
            shape = tuple(constants().get(size) or int(size) for size in sizes)
            fields.append((name, layout_of(_FIELD_TYPES.get(own_type, own_type)), shape))
    return np.dtype(fields, align=True)


def layout_checksum() -> int:
    """What DLQ_LAYOUT should be."""
    structures = {name: " ".join(body.split()) for name, body in _structures().items()}
    numbers = {name: value for name, value in constants().items() if name != "DLQ_LAYOUT"}
    return zlib.crc32(repr((structures, numbers, list(registry()))).encode())
