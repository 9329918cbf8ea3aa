"""Wraps generated sources as a library for PlatformIO, Arduino and ESP-IDF."""

from dlq.core.resources import COMPONENT
from dlq.emit.text import render

# What generated models call. The component's other folders serve hand-written code.
_MODEL_FOLDERS = ("arch", "image", "port", "q16", "real", "runtime")


def component_files() -> dict[str, bytes]:
    """Public headers lie directly in src/, the one folder that Arduino searches."""
    files = {f"src/{path.name}": path for path in (COMPONENT / "include").glob("dlq*.h")}
    for folder in _MODEL_FOLDERS:
        for path in (COMPONENT / "src" / folder).glob("*.[chS]"):
            files[f"src/esp-dl/{folder}/{path.name}"] = path
    return {name: path.read_bytes() for name, path in sorted(files.items())}


def library_files(name: str, sources: dict[str, str]) -> dict[str, bytes]:
    files = {f"src/{file}": text.encode() for file, text in sources.items()} | component_files()
    compiled = [file for file in files if not file.endswith(".h")]
    for manifest in ("library.json", "library.properties", "CMakeLists.txt"):
        files[manifest] = render(manifest, name=name, sources=compiled).encode()
    return files
