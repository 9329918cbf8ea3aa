"""The API's sources, and its functions as the headers declare them."""

import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cffi

from dlq.core.resources import COMPONENT

INCLUDE = COMPONENT / "include"
ALLOCATOR = COMPONENT / "src" / "port" / "dlq_port_memory.c"


class Parameter(NamedTuple):
    name: str
    type: Any  # cffi's
    is_const: bool


class Declaration(NamedTuple):
    name: str
    result: Any
    parameters: tuple[Parameter, ...]


def sources() -> list[Path]:
    """All that the API needs but ALLOCATOR, which a harness may replace."""
    folders = (COMPONENT / "src" / name for name in ("matrix3d", "arch", "q16", "real"))
    return sorted(path for folder in folders for path in folder.glob("*.[cS]"))


@cache
def declarations() -> str:
    text = "".join((INCLUDE / f"dl_lib_matrix3d{q}.h").read_text() for q in ("", "q"))
    return re.sub(r"(?ms)/\*.*?\*/|^#ifdef __cplusplus.*?#endif|^#[^\n]*", "", text)


@cache
def parser() -> Any:
    ffi = cffi.FFI()
    ffi.cdef(declarations())
    return ffi


@cache
def functions() -> dict[str, Declaration]:
    def parameter(text: str) -> Parameter:
        name = re.findall(r"\w+", text)[-1]
        return Parameter(name, parser().typeof(text.removesuffix(name)), "const " in text)

    prototypes = re.findall(r"(?m)^(\w+ ?\*?)\s*(dl_\w+)\(([^)]*)\);", declarations())
    return {
        name: Declaration(name, parser().typeof(result), tuple(map(parameter, listed.split(","))))
        for result, name, listed in prototypes
    }
