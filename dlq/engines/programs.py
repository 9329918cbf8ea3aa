"""Builds a program or a library from sources in memory, with one compiler call."""

import os
import platform
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from dlq.engines.building import cached, host_compiler, run_tool
from dlq.engines.engine import EngineMissingError

# As in the generated Makefile.
_DEFAULT_FLAGS = "-O3 -march=native"


def compiler_of(language: str) -> tuple[str, ...]:
    if language == "c":
        return host_compiler()
    if given := os.environ.get("FC"):
        return tuple(shlex.split(given))
    if found := shutil.which("gfortran"):
        return (found,)
    raise EngineMissingError("Fortran needs a compiler: install gfortran, or name another in FC")


def flags_of(language: str) -> list[str]:
    return shlex.split(os.environ.get("CFLAGS" if language == "c" else "FFLAGS", _DEFAULT_FLAGS))


def build(
    compiler: Sequence[str], arguments: Sequence[str], files: Mapping[str, bytes], suffix: str
) -> Path:
    """The compiler runs in a folder of only `files`, where no stale module can mislead it."""

    def make(result: Path) -> None:
        for name, content in files.items():
            (result.parent / name).parent.mkdir(parents=True, exist_ok=True)
            (result.parent / name).write_bytes(content)
        run_tool([*compiler, *arguments, "-o", result], cwd=result.parent)

    # A cluster's nodes share a cache, but not the meaning of -march=native.
    key = [platform.node(), run_tool([*compiler, "--version"]), *compiler, *arguments]
    return cached([*key, *files, *files.values()], suffix, make)
