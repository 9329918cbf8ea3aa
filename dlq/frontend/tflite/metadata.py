"""The normalisation and the labels that a .tflite file may embed."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlq.frontend.tflite.reading import FLATBUFFER_ERRORS, DamagedError, File

# Field numbers in the tables of TFLite's metadata schema.
_SUBGRAPHS, _INPUTS, _OUTPUTS, _PROCESS_UNITS, _FILES = 3, 2, 3, 4, 6
_UNIT_KIND, _UNIT_OPTIONS, _MEAN, _STD, _FILE_NAME, _FILE_KIND = 0, 1, 0, 1, 0, 2
_NORMALIZATION, _LABEL_KINDS = 1, (2, 3)
_MOST_ENTRIES, _MOST_LABEL_BYTES = 64, 1 << 22


@dataclass(frozen=True)
class _Table:
    table: Any

    def _offset(self, field: int) -> int:
        return self.table.Offset(4 + 2 * field)

    def _at(self, position: int) -> "_Table":
        return _Table(type(self.table)(self.table.Bytes, self.table.Indirect(position)))

    def byte(self, field: int) -> int:
        return self.table.Bytes[self.table.Pos + at] if (at := self._offset(field)) else 0

    def text(self, field: int) -> bytes:
        return self.table.String(self.table.Pos + at) if (at := self._offset(field)) else b""

    def child(self, field: int) -> "_Table":
        return self._at(self.table.Pos + self._offset(field))

    def _entries(self, field: int) -> range:
        if not (at := self._offset(field)):
            return range(0)
        start = self.table.Vector(at)
        return range(start, start + 4 * min(self.table.VectorLen(at), _MOST_ENTRIES), 4)

    def children(self, field: int) -> list["_Table"]:
        return list(map(self._at, self._entries(field)))

    def floats(self, field: int) -> list[float]:
        return [np.frombuffer(self.table.Bytes, "<f4", 1, at).item() for at in self._entries(field)]


@dataclass(frozen=True)
class Metadata:
    normalizations: dict[int, tuple[list[float], list[float]]]  # mean and std, by input
    labels: tuple[str, ...]


def _labels(content: bytes, named: list[str]) -> tuple[str, ...]:
    """Files are a zip archive at the model's end."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return ()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        texts = [name for name in archive.namelist() if "label" in name.lower()]
        name = next((name for name in [*named, *texts] if name in archive.namelist()), None)
        if name is None or archive.getinfo(name).file_size > _MOST_LABEL_BYTES:
            return ()
        text = archive.read(name).decode("utf-8-sig", errors="replace")
    return tuple(line.strip() for line in text.rstrip().splitlines())


def _read(content: bytes, file: File) -> Metadata:
    from flatbuffers.table import Table

    normalizations, named = {}, []
    if raw := file.metadata.get(b"TFLITE_METADATA"):
        root = _Table(Table(raw, int.from_bytes(raw[:4], "little")))
        for graph in root.children(_SUBGRAPHS)[:1]:
            for number, tensor in enumerate(graph.children(_INPUTS)):
                for unit in tensor.children(_PROCESS_UNITS):
                    if unit.byte(_UNIT_KIND) == _NORMALIZATION:
                        options = unit.child(_UNIT_OPTIONS)
                        normalizations[number] = options.floats(_MEAN), options.floats(_STD)
            files = [
                each for tensor in graph.children(_OUTPUTS) for each in tensor.children(_FILES)
            ]
            labels = [each for each in files if each.byte(_FILE_KIND) in _LABEL_KINDS]
            named = [each.text(_FILE_NAME).decode(errors="replace") for each in labels]
    for mean, std in normalizations.values():
        if not mean or not std or not np.isfinite([*mean, *std]).all() or min(std) <= 0:
            raise ValueError
    return Metadata(normalizations, _labels(content, named))


def read_metadata(content: bytes, file: File) -> Metadata:
    try:
        return _read(content, file)
    except (*FLATBUFFER_ERRORS, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise DamagedError("its embedded labels or normalisation cannot be read") from None
