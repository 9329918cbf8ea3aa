"""The folder of a quantized model."""

from collections.abc import Mapping
from pathlib import Path

from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.emit.c_model import model_sources
from dlq.emit.library import library_files
from dlq.folder import records
from dlq.folder.writing import read_manifest, write_folder

KIND = "int16"


def save(bundle: Bundle, folder: Path, extra: Mapping[str, bytes] | None = None) -> None:
    files = library_files(bundle.name, model_sources(bundle)) | {records.FILE: records.pack(bundle)}
    write_folder(folder, {**files, **(extra or {})}, {"kind": KIND, "name": bundle.name})


def load(folder: Path) -> Bundle:
    if read_manifest(folder).get("kind") != KIND:
        raise DlqError(f"{folder} does not hold a quantized model")
    return records.read(folder, Bundle, "quantize")


def compiled_sources(folder: Path) -> list[Path]:
    names = read_manifest(folder)["files"]
    return [
        folder / name for name in names if name.startswith("src/") and name.endswith((".c", ".S"))
    ]
