"""Opens what the user calls data, before any model gives it a meaning."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.data.labels import read_label_table
from dlq.data.pictures import SUFFIXES, list_pictures
from dlq.frontend.onnx.reading import read_tensor

Data = str | os.PathLike[str] | Sequence[Path] | Array | Mapping[str, Array]

# Maps the file anew for each batch, so that what has been read does not stay in memory.
OpenArray = Callable[[], Array]
LABEL_KEYS = ("y", "labels", "label")


@dataclass
class Source:
    name: str
    pictures: Sequence[Path] = ()
    arrays: dict[str, OpenArray] = field(default_factory=dict)
    is_positional: bool = False  # the arrays are in the order of the model's inputs
    labels: Array | None = None
    expected: Sequence[Array] = ()  # outputs, from test_data_set folders
    holder: Any = None  # keeps unpacked files alive

    @property
    def has_pixels(self) -> bool:
        return bool(self.pictures) or any(a().dtype == np.uint8 for a in self.arrays.values())


def _constant(array: Any) -> OpenArray:
    values = np.asarray(array)
    return lambda: values


def _mapped(path: Path, shown: str) -> OpenArray:
    def open_array() -> Array:
        try:
            return np.lib.format.open_memmap(path, "r")
        except (ValueError, EOFError) as error:
            raise DlqError(
                f"{shown} is not an array of numbers, or is truncated: {error}"
            ) from None

    return open_array


def _with_labels(source: Source) -> Source:
    key = next((key for key in LABEL_KEYS if key in source.arrays), None)
    if key and len(source.arrays) > 1:
        source.labels = source.arrays[key]()
    return source


def _open_npz(path: Path) -> Source:
    holder = tempfile.TemporaryDirectory(prefix="dlq-")
    source = Source(str(path), holder=holder)
    try:
        with zipfile.ZipFile(path) as archive:
            if (
                sum(member.file_size for member in archive.filelist)
                > shutil.disk_usage(holder.name).free
            ):
                raise DlqError(f"{path} unpacks to more than the free space for temporary files")
            for number, member in enumerate(archive.namelist()):
                unpacked = Path(holder.name, str(number))
                with archive.open(member) as packed, unpacked.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                key = member.removesuffix(".npy")
                source.arrays[key] = _mapped(unpacked, f"{key!r} in {path}")
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise DlqError(f"{path} is not an .npz file, or is truncated") from None
    return _with_labels(source)


def _numbered(folder: Path, pattern: str) -> list[Path]:
    return sorted(
        folder.glob(pattern), key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)]
    )


def _open_test_sets(path: Path, folders: Sequence[Path]) -> Source:
    def stacked(kind: str) -> list[Array]:
        sets = [list(map(read_tensor, _numbered(folder, f"{kind}_*.pb"))) for folder in folders]
        if len({tuple(array.shape for array in arrays) for arrays in sets}) > 1:
            raise DlqError(f"the test sets in {path} differ in their shapes")
        return [
            np.stack(parts) if len(parts) > 1 else parts[0] for parts in zip(*sets, strict=True)
        ]

    arrays = {f"input_{i}": _constant(array) for i, array in enumerate(stacked("input"))}
    return Source(str(path), arrays=arrays, is_positional=True, expected=stacked("output"))


def _open_folder(path: Path) -> Source:
    if sets := [path] if any(path.glob("input_*.pb")) else _numbered(path, "test_data_set_*"):
        return _open_test_sets(path, sets)
    pictures = list_pictures(path)
    if not pictures:
        raise DlqError(f"{path} holds no pictures and no input_0.pb")
    parts = [picture.relative_to(path).parts for picture in pictures]
    is_by_class = all(len(part) > 1 for part in parts)
    return Source(
        str(path), pictures, labels=np.array([part[0] for part in parts]) if is_by_class else None
    )


def open_source(data: Data) -> Source:
    if isinstance(data, Mapping):
        return _with_labels(Source("the data", arrays={k: _constant(v) for k, v in data.items()}))
    if isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike):
        return Source("the list", list(map(Path, data)))
    if not isinstance(data, str | os.PathLike):
        return Source("the array", arrays={"x": _constant(data)})
    path = Path(data)
    suffix = path.suffix.lower()
    if not path.exists():
        raise DlqError(f"{path}: no such file or folder")
    if path.is_dir():
        return _open_folder(path)
    if suffix == ".npz":
        return _open_npz(path)
    if suffix == ".npy":
        return Source(str(path), arrays={"x": _mapped(path, str(path))})
    if suffix == ".pb":
        return Source(str(path), arrays={"x": _constant(read_tensor(path))})
    if suffix in (".csv", ".tsv"):
        pictures, labels = read_label_table(path)
        return Source(str(path), pictures, labels=np.array(labels))
    if suffix in SUFFIXES:
        return Source(str(path), [path])
    raise DlqError(f"{path} is not a picture, a folder, or an .npy, .npz, .pb or .csv file")
