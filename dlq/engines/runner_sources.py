"""Compiles the runner for the host or the emulator."""

from pathlib import Path

from dlq.core.resources import FIRMWARE
from dlq.emit.library import component_sources
from dlq.engines.building import Toolchain
from dlq.folder.quantized import compiled_sources

_PORTS, _RUNNER = Path(__file__).parent / "ports", FIRMWARE / "runner"


def compile_runner(
    toolchain: Toolchain, port: str, name: str = "", folder: Path | None = None
) -> list[Path]:
    """Objects for the component, or for a folder's C, and then the port's and the runner's."""
    (sources, include), defines = component_sources(), []
    if folder and (folder / "src" / "dlq.h").exists():
        sources, include = compiled_sources(folder), folder / "src"
    elif folder:
        sources = [*sources, *compiled_sources(folder)]
    if folder:
        defines = [f"-DRUNNER_MODEL={name}_model"]
    return [
        *toolchain.compile(sources, include),
        *toolchain.compile([_PORTS / port], include, defines, _RUNNER),
        *toolchain.compile([_RUNNER / "requests.c"], include),
    ]
