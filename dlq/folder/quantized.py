"""The folder of a quantized model."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.emit.c_model import model_sources
from dlq.emit.library import adapter_sources, library_files, starter_files
from dlq.folder import records
from dlq.folder.upgrades import FORMAT_VERSION
from dlq.folder.writing import read_manifest, write_folder
from dlq.schedule.checking import with_sound_plan

KIND = "int16"


def save(
    bundle: Bundle,
    folder: Path,
    extra: Mapping[str, bytes] | None = None,
    extra_sources: Mapping[str, str] | None = None,
) -> Bundle:
    """`extra_sources` join the library's C, and `extra` files lie beside it.

    Returns what was written, whose plan is new if the bundle's no longer held.
    """
    bundle = replace(bundle, program=with_sound_plan(bundle.program))
    record = records.pack(bundle)
    adapters, folders = adapter_sources(bundle)
    sources = {**model_sources(bundle, zlib.crc32(record)), **adapters, **(extra_sources or {})}
    files = library_files(bundle.name, sources, folders) | starter_files(bundle)
    files[records.FILE] = record
    write_folder(folder, {**files, **(extra or {})}, {"kind": KIND, "name": bundle.name})
    return bundle


def load(folder: Path) -> Bundle:
    if read_manifest(folder).get("kind") != KIND:
        raise DlqError(f"{folder} does not hold a quantized model")
    return records.read(folder, Bundle, "quantize")


def stored_id(folder: Path) -> int:
    """The `id` of the dlq_model in the folder's C."""
    return zlib.crc32((folder / records.FILE).read_bytes())


def compiled_sources(folder: Path) -> list[Path]:
    names = read_manifest(folder)["files"]
    return [
        folder / name for name in names if name.startswith("src/") and name.endswith((".c", ".S"))
    ]


def is_current(folder: Path) -> bool:
    """Whether its C suits this version's engines."""
    return read_manifest(folder)["format_version"] == FORMAT_VERSION
