"""The folder of a quantized model."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dlq.core.bundle import Bundle
from dlq.core.component import constants
from dlq.core.errors import DlqError
from dlq.emit.c_model import model_sources
from dlq.emit.description import describe
from dlq.emit.library import library_files, starter_files
from dlq.emit.model_file import link_model
from dlq.emit.reading import read_header
from dlq.folder import records
from dlq.folder.upgrades import FORMAT_VERSION
from dlq.folder.writing import read_manifest, write_folder
from dlq.schedule.checking import with_valid_plan

KIND = "int16"


def save(
    bundle: Bundle,
    folder: Path,
    extra: Mapping[str, bytes] | None = None,
    extra_sources: Mapping[str, str] | None = None,
    has_component: bool = True,
) -> Bundle:
    """`extra_sources` join the library's C, and `extra` files lie beside it.

    Returns what was written, whose plan is new if the bundle's no longer held.
    """
    bundle = replace(bundle, program=with_valid_plan(bundle.program))
    record = records.pack(bundle)
    file = link_model(bundle, zlib.crc32(record))
    sources = {**model_sources(bundle, file), **(extra_sources or {})}
    files = library_files(bundle.name, sources, has_component) | starter_files(bundle)
    files |= {records.FILE: record, f"{bundle.name}.bin": file.content}
    facts = {"kind": KIND, "name": bundle.name, "model": describe(bundle)}
    write_folder(folder, {**files, **(extra or {})}, facts)
    return bundle


def load(folder: Path) -> Bundle:
    if read_manifest(folder).get("kind") != KIND:
        raise DlqError(f"{folder} does not hold a quantized model")
    return records.read(folder, Bundle, "quantize")


def model_bytes(bundle: Bundle) -> bytes:
    """What `save` would write as NAME.bin, for a bundle whose plan holds."""
    return link_model(bundle, zlib.crc32(records.pack(bundle))).content


def compiled_sources(folder: Path) -> list[Path]:
    names = read_manifest(folder)["files"]
    return [
        folder / name for name in names if name.startswith("src/") and name.endswith((".c", ".S"))
    ]


def is_current(folder: Path, name: str) -> bool:
    """Whether its C and its model file suit this version's kernels."""
    if read_manifest(folder)["format_version"] != FORMAT_VERSION:
        return False
    content = (folder / f"{name}.bin").read_bytes() if (folder / f"{name}.bin").is_file() else b""
    return read_header(content).get("layout") == constants()["DLQ_LAYOUT"]
