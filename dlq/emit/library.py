"""Wraps generated sources as a library for PlatformIO, Arduino and ESP-IDF."""

from pathlib import Path

from dlq.chips.boards import BOARDS
from dlq.chips.sdkconfig import FLASH_LINES, memory_lines
from dlq.core import partitions
from dlq.core.bundle import Bundle
from dlq.core.partitions import Partitions
from dlq.core.resources import COMPONENT
from dlq.emit.c_model import parameter_names
from dlq.emit.text import render
from dlq.schedule.footprint import flash_bytes

_HAND_WRITTEN_ONLY = "matrix3d"


def component_files() -> dict[str, bytes]:
    """Public headers lie directly in src/, the one folder that Arduino searches."""
    files = {f"src/{path.name}": path for path in (COMPONENT / "include").glob("dlq*.h")}
    for path in (COMPONENT / "src").glob("*/*.[chS]"):
        if path.parent.name != _HAND_WRITTEN_ONLY:
            files[f"src/esp-dl/{path.parent.name}/{path.name}"] = path
    return {name: path.read_bytes() for name, path in sorted(files.items())}


def component_sources() -> tuple[list[Path], Path]:
    """What any model needs compiled, and the folder of its headers."""
    paths = sorted((COMPONENT / "src").glob("*/*.[cS]"))
    return [path for path in paths if path.parent.name != _HAND_WRITTEN_ONLY], COMPONENT / "include"


def example_call(bundle: Bundle) -> tuple[str, list[str]]:
    """The C that runs the model once, and the float arrays that it takes."""
    inputs, outputs = parameter_names(bundle)
    function, first = f"{bundle.name}_run", ["&context"]
    if bundle.ends.image:
        del inputs[bundle.ends.image.port]
        function, first = f"{function}_image", [*first, "&frame"]
    return f"{function}({', '.join([*first, *inputs, *outputs])})", [*inputs, *outputs]


def needed_partitions(bundle: Bundle) -> Partitions | None:
    """A partition table, for a model that outgrows a default one."""
    size, verdict = flash_bytes(bundle.program), bundle.verdict
    flash_size = verdict.flash_size or BOARDS[verdict.board].flash_size
    return (
        Partitions.for_application(size, flash_size) if partitions.outgrown_defaults(size) else None
    )


def library_files(
    name: str, sources: dict[str, str], has_component: bool = True
) -> dict[str, bytes]:
    if sources:
        sources = sources | {f"{name}_model.h": render("forwarding.h", name=name)}
    files = {f"src/{file}": text.encode() for file, text in sources.items()}
    if has_component:
        files |= component_files()
    compiled = [file for file in files if not file.endswith(".h")]
    for manifest in ("library.json", "library.properties", "CMakeLists.txt"):
        files[manifest] = render(manifest, name=name, sources=compiled).encode()
    return files


def starter_files(bundle: Bundle) -> dict[str, bytes]:
    """What helps with the first firmware: a sketch, settings, and any partition table."""
    name, (call, arrays) = bundle.name, example_call(bundle)
    kind = "sound_" if bundle.ends.sound else "detect_" if bundle.ends.head else ""
    sketch = render(
        f"{kind}example.ino",
        name=name,
        NAME=name.upper(),
        image=bundle.ends.image,
        call=call,
        arrays=arrays,
        output=parameter_names(bundle)[1][0],
    )
    files = {"examples/run_model/run_model.ino": sketch.encode()}
    chip, lines = bundle.program.chip, memory_lines(bundle.program.chip, bundle.verdict.psram or 0)
    settings = {"name": name, "megahertz": chip.clock_hz // 10**6, "lines": [*FLASH_LINES, *lines]}
    files["sdkconfig.defaults"] = render("sdkconfig.defaults", **settings).encode()
    if layout := needed_partitions(bundle):
        files[partitions.FILE] = render(partitions.FILE, name=name, partitions=layout).encode()
    return files
