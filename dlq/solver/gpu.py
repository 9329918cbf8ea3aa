"""Builds and runs a solver's loop around a generated model, in each form that a GPU takes."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dlq.core.fixed import Array
from dlq.emit.text import render
from dlq.engines.building import run_tool
from dlq.engines.programs import build
from dlq.solver.folder import read_sources
from dlq.solver.settings import Settings

FORMS = {"c": ("openmp", "openacc", "cuda", "hip"), "fortran": ("openmp", "openacc")}


@dataclass(frozen=True)
class Recipe:
    language: str
    form: str
    compiler: str
    flags: str


# GCC links a device's code apart from the host's, and so needs its libraries named again.
_RECIPES = (
    Recipe("c", "openmp", "gcc", "-fopenmp -foffload=-lm"),
    Recipe("c", "openmp", "nvc", "-mp=gpu"),
    Recipe("c", "openacc", "gcc", "-fopenacc -foffload=-lm"),
    Recipe("c", "openacc", "nvc", "-acc"),
    Recipe("c", "cuda", "nvcc", "-x cu -rdc=true"),
    Recipe("c", "hip", "hipcc", "-x hip -fgpu-rdc"),
    Recipe("fortran", "openmp", "gfortran", "-fopenmp -foffload=-lgfortran -foffload=-lm"),
    Recipe("fortran", "openmp", "nvfortran", "-mp=gpu"),
    Recipe("fortran", "openacc", "gfortran", "-fopenacc -foffload=-lgfortran -foffload=-lm"),
    Recipe("fortran", "openacc", "nvfortran", "-acc"),
)


def installed_recipes(language: str, form: str) -> Iterator[Recipe]:
    wanted = (each for each in _RECIPES if (each.language, each.form) == (language, form))
    return (recipe for recipe in wanted if shutil.which(recipe.compiler))


def run_loop(
    settings: Settings, folder: Path, recipe: Recipe, flags: Sequence[str], x: Array
) -> tuple[Array, bool] | None:
    """The outputs, and whether a device made them all. None if it needs a device and has none."""
    is_c = recipe.language == "c"
    model, main = (".c", "device.c") if is_c else ("_model.f90", "device.f90")
    loop = render(f"harness/{main}", settings=settings, form=recipe.form, count=len(x))
    files = read_sources(folder, recipe.language) | {f"dlq_{main}": loop.encode()}
    arguments = ["-O2", *recipe.flags.split(), *flags, settings.name + model, f"dlq_{main}", "-lm"]
    program = build([recipe.compiler], arguments, files, ".exe")
    with tempfile.TemporaryDirectory(prefix="dlq-") as work:
        x.tofile(Path(work, "x.bin"))
        weights = folder.resolve() / f"{settings.name}.weights"
        on_device = run_tool([program, weights], cwd=Path(work)).split()[-1]
        if on_device == "none":
            return None
        y = np.fromfile(Path(work, "y.bin"), x.dtype).reshape(len(x), -1)
    return y, int(on_device) == len(x)
