"""Generated float C or Fortran on this machine, through cffi."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cffi
import numpy as np

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph, port_offsets
from dlq.emit.text import render
from dlq.engines.engine import Attempt
from dlq.engines.programs import build, compiler_of, flags_of
from dlq.solver.folder import read_sources
from dlq.solver.settings import Settings
from dlq.solver.sources import INIT_STATUSES

ffi = cffi.FFI()
ffi.cdef("""
int dlq_host_init(const char *path, int length);
void dlq_host_run(int count, const void *x, void *y, void *work);
void dlq_host_time(int count, const void *x, void *y, void *work, void *seconds);
""")


def joined(inputs: Sequence[Array], dtype: np.dtype[np.generic]) -> Array:
    """A row of x for each sample."""
    rows = np.concatenate([values.reshape(len(values), -1) for values in inputs], axis=1)
    return rows.astype(dtype, order="C")


def parted(graph: Graph, y: Array) -> list[Array]:
    parts = np.split(y, port_offsets(graph.outputs)[1:-1], axis=1)
    return [a.reshape(-1, *port.sample_shape) for a, port in zip(parts, graph.outputs, strict=True)]


def open_library(
    settings: Settings, language: str, sources: Mapping[str, bytes], harness: str, weights: Path
) -> Any:
    """Builds the model with a harness, and loads its weights if they are in a file."""
    main = "dlq_host.c" if language == "c" else "dlq_host.f90"
    arguments = [*flags_of(language), "-shared", "-fPIC", main, "-lm"]
    files = {**sources, main: harness.encode()}
    library = ffi.dlopen(str(build(compiler_of(language), arguments, files, ".so")))
    path = os.fsencode(weights)
    if status := library.dlq_host_init(path, len(path)):
        raise DlqError(
            f"{weights} was refused: {INIT_STATUSES[status][1]}; delete it, and generate again"
        )
    return library


class NativeEngine:
    name = "host"

    def __init__(self, settings: Settings, graph: Graph, folder: Path, language: str) -> None:
        self.settings, self.graph, self.language = settings, graph, language
        harness = render(f"harness/host.{'c' if language == 'c' else 'f90'}", settings=settings)
        weights = folder / f"{settings.name}.weights"
        self.library = open_library(
            settings, language, read_sources(folder, language), harness, weights
        )

    def reset(self) -> None:
        """Float code leaves its states to the caller."""

    def attempt(self, inputs: Sequence[Array]) -> Attempt:
        return Attempt.flawless(self.run(inputs))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        x = joined(inputs, self.settings.dtype)
        # A value that is read or returned before it is written shows as NaN.
        y = np.full((len(x), port_offsets(self.graph.outputs)[-1]), np.nan, x.dtype)
        work = np.full(self.settings.work_size + 1, np.nan, x.dtype)
        self.library.dlq_host_run(len(x), *map(ffi.from_buffer, (x, y, work)))
        return parted(self.graph, y)


class FloatReference:
    """The float graph in numpy, in double precision."""

    name = "python"

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def reset(self) -> None:
        """Float code leaves its states to the caller."""

    def attempt(self, inputs: Sequence[Array]) -> Attempt:
        return Attempt.flawless(self.run(inputs))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        return interpreter.run(self.graph, [values.astype(np.float64) for values in inputs])
