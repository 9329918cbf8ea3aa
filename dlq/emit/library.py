"""Wraps generated sources as a library for PlatformIO, Arduino and ESP-IDF."""

from collections.abc import Sequence

from dlq.chips.boards import BOARDS
from dlq.core import partitions
from dlq.core.bundle import Bundle
from dlq.core.partitions import Partitions
from dlq.core.resources import COMPONENT
from dlq.emit.c_head import head_source
from dlq.emit.c_model import parameter_names
from dlq.emit.c_sound import sound_source
from dlq.emit.text import render
from dlq.schedule.footprint import flash_bytes

# What generated models call. The component's other folders serve hand-written code.
_MODEL_FOLDERS = ("arch", "image", "port", "q16", "real", "runtime", "shifted")


def component_files(extra_folders: Sequence[str] = ()) -> dict[str, bytes]:
    """Public headers lie directly in src/, the one folder that Arduino searches."""
    files = {f"src/{path.name}": path for path in (COMPONENT / "include").glob("dlq*.h")}
    for folder in (*_MODEL_FOLDERS, *extra_folders):
        for path in (COMPONENT / "src" / folder).glob("*.[chS]"):
            files[f"src/esp-dl/{folder}/{path.name}"] = path
    return {name: path.read_bytes() for name, path in sorted(files.items())}


def example_call(bundle: Bundle) -> tuple[str, list[str]]:
    """The C that runs the model once, and the float arrays that it takes."""
    inputs, outputs = parameter_names(bundle)
    function, first = f"{bundle.name}_run", ["&context"]
    if bundle.image:
        del inputs[bundle.image.port]
        function, first = f"{function}_image", [*first, "&frame"]
    return f"{function}({', '.join([*first, *inputs, *outputs])})", [*inputs, *outputs]


def needed_partitions(bundle: Bundle) -> Partitions | None:
    """A partition table, for a model that outgrows a default one."""
    size, verdict = flash_bytes(bundle.program), bundle.verdict
    flash_size = verdict.flash_size or BOARDS[verdict.board].flash_size
    return Partitions.holding(size, flash_size) if partitions.outgrown_defaults(size) else None


def adapter_sources(bundle: Bundle) -> tuple[dict[str, str], list[str]]:
    """The C that lies around the network, and the component's folders that it calls."""
    sources, folders = {}, []
    if bundle.sound:
        sources[f"{bundle.name}_sound.c"] = sound_source(bundle, bundle.sound)
        folders.append("audio")
    if bundle.head:
        sources[f"{bundle.name}_detect.c"] = head_source(bundle, bundle.head)
        folders.append("detect")
    return sources, folders


def library_files(
    name: str, sources: dict[str, str], extra_folders: Sequence[str] = ()
) -> dict[str, bytes]:
    sources = sources | {f"{name}_model.h": render("forwarding.h", name=name)}
    files = {f"src/{file}": text.encode() for file, text in sources.items()}
    files |= component_files(extra_folders)
    compiled = [file for file in files if not file.endswith(".h")]
    for manifest in ("library.json", "library.properties", "CMakeLists.txt"):
        files[manifest] = render(manifest, name=name, sources=compiled).encode()
    return files


def starter_files(bundle: Bundle) -> dict[str, bytes]:
    """What helps with the first firmware: a sketch, and a partition table if it needs one."""
    name, (call, arrays) = bundle.name, example_call(bundle)
    kind = "sound_" if bundle.sound else "detect_" if bundle.head else ""
    sketch = render(
        f"{kind}example.ino",
        name=name,
        NAME=name.upper(),
        image=bundle.image,
        call=call,
        arrays=arrays,
        output=parameter_names(bundle)[1][0],
    )
    files = {"examples/run_model/run_model.ino": sketch.encode()}
    if layout := needed_partitions(bundle):
        files[partitions.FILE] = render(partitions.FILE, name=name, partitions=layout).encode()
    return files
