"""The folder of a generated float model."""

from collections.abc import Mapping
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.folder import records
from dlq.folder.writing import read_manifest, write_folder
from dlq.solver.settings import Settings

KIND = "float"
_SOURCES = {"c": (".h", ".c", ".inc"), "fortran": (".f90", ".fi")}


def save(settings: Settings, files: Mapping[str, bytes], folder: Path) -> None:
    facts = {"kind": KIND, "name": settings.name, "precision": settings.precision}
    write_folder(folder, {**files, records.FILE: records.pack(settings)}, facts)


def is_generated(folder: Path) -> bool:
    return read_manifest(folder).get("kind") == KIND


def load(folder: Path) -> Settings:
    if not is_generated(folder):
        raise DlqError(f"{folder} does not hold float code; write some with `dlq generate`")
    return records.read(folder, Settings, "generate")


def read_sources(folder: Path, language: str) -> dict[str, bytes]:
    """As they are now, so that what is checked is what is shipped."""
    names = read_manifest(folder)["files"]
    return {
        name: (folder / name).read_bytes()
        for name in names
        if name.endswith(_SOURCES[language]) and Path(name).name == name
    }
