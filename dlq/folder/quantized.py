"""The folder of a quantized model."""

import zipfile
from pathlib import Path

from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.emit.c_model import model_sources
from dlq.emit.library import library_files
from dlq.folder import records
from dlq.folder.writing import read_manifest, write_folder

KIND = "int16"
_RECORD = "model.dlq"


def save(bundle: Bundle, folder: Path) -> None:
    files = library_files(bundle.name, model_sources(bundle)) | {_RECORD: records.pack(bundle)}
    write_folder(folder, files, {"kind": KIND, "name": bundle.name})


def load(folder: Path) -> Bundle:
    if read_manifest(folder).get("kind") != KIND:
        raise DlqError(f"{folder} does not hold a quantized model")
    try:
        bundle = records.unpack((folder / _RECORD).read_bytes())
    except (OSError, zipfile.BadZipFile, ValueError, KeyError, TypeError) as error:
        raise DlqError(
            f"{folder / _RECORD} is missing or damaged ({error}); quantize again"
        ) from None
    assert isinstance(bundle, Bundle)
    return bundle


def compiled_sources(folder: Path) -> list[Path]:
    names = read_manifest(folder)["files"]
    return [
        folder / name for name in names if name.startswith("src/") and name.endswith((".c", ".S"))
    ]
