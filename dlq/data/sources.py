"""Opens what the user calls data, before any model gives it a meaning."""

import contextlib
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.table import TableOptions
from dlq.data import cells, sheets, sounds
from dlq.data.clips import Clips
from dlq.data.label_tables import names_pictures, read_label_table
from dlq.data.pictures import SUFFIXES, list_files, pictures_among
from dlq.data.recordings import Recordings
from dlq.frontend.onnx.reading import read_tensor

# Maps the file anew for each batch, so that what has been read does not stay in memory.
OpenArray = Callable[[], Array]
LABEL_KEYS = ("y", "labels", "label")
_LOG_SUFFIXES = (".txt", ".log")  # tables too, where the user names the file itself
_CHUNK_VALUES = 1 << 16


@dataclass(frozen=True)
class Feed:
    """One input's samples."""

    count: int
    read: Callable[[Sequence[int]], Array]


@dataclass(frozen=True)
class Targets:
    """The right answers. They are opened only by `eval`, so nothing else minds bad ones."""

    open: OpenArray
    words: tuple[str, ...] = ()  # if any, each value is the number of one of these
    names: tuple[str, ...] = ()  # of the columns that they come from

    def for_samples(self, count: int) -> "Targets":
        """As numbers in [sample][value]."""
        found = self.open()
        if found.dtype.kind in "US" or (found.dtype.kind == "O" and found.size == count):
            words, codes = np.unique(found.astype(str), return_inverse=True)
            return replace(self, open=_constant(codes.reshape(count, -1)), words=(*words.tolist(),))
        if found.dtype.kind not in "fiub":
            raise DlqError(f"the labels are {found.dtype} values, not numbers or text")
        return replace(self, open=lambda: self.open().reshape(count, -1))

    @property
    def width(self) -> int:
        return self.open().shape[1]

    @property
    def has_numeric_words(self) -> bool:
        return all(map(cells.is_number, self.words))

    def read(self, at: Sequence[int]) -> Array:
        values = np.array(self.open()[np.asarray(at)], float)
        if not np.isfinite(values).all():
            bad = at[int(np.argwhere(~np.isfinite(values))[0][0])]
            raise DlqError(f"the label of sample {bad} is NaN or infinity")
        return values

    def chunks(self) -> Iterator[Array]:
        count, step = len(self.open()), max(_CHUNK_VALUES // self.width, 1)
        return (self.read(range(i, min(i + step, count))) for i in range(0, count, step))


@dataclass
class Source:
    """Pictures and arrays go to `bind` as they are. Tables and sounds first need `feeds`."""

    name: str
    pictures: Sequence[Path] = ()
    arrays: dict[str, OpenArray] = field(default_factory=dict)
    is_positional: bool = False  # the arrays are in the order of the model's inputs
    labels: Targets | None = None
    expected: Sequence[Array] = ()  # outputs, from test_data_set folders
    holder: Any = None  # keeps unpacked files alive
    tables: Sequence[Path] = ()
    file_labels: Sequence[str] = ()  # what each table's name or folder calls it; may be empty
    options: TableOptions = field(default_factory=TableOptions)
    feeds: dict[str, Feed] = field(default_factory=dict)  # by the name of the input
    recordings: Recordings | None = None
    sounds: Sequence[Path | Array] = ()  # an array is int16 PCM at the model's rate
    clips: Clips | None = None

    @property
    def has_pixels(self) -> bool:
        def is_pixels(key: str) -> bool:
            with contextlib.suppress(DlqError):  # an array that no input takes may hold anything
                return self.arrays[key]().dtype == np.uint8
            return False

        return bool(self.pictures) or any(map(is_pixels, self.arrays.keys() - set(LABEL_KEYS)))

    @property
    def files(self) -> Sequence[Path]:
        return self.tables or self.pictures or [s for s in self.sounds if isinstance(s, Path)]

    @property
    def starts(self) -> Sequence[int]:
        """The samples at which a model's state starts afresh."""
        if self.recordings:
            return self.recordings.starts
        return self.clips.starts[:-1] if self.clips else range(max(len(self.pictures), 1))

    def name_of(self, sample: int) -> str | int:
        """For a table of results."""
        if self.clips:
            return self.clips.place_of(sample)
        return str(self.pictures[sample]) if self.pictures else sample

    def place_of(self, sample: int) -> str:
        """For a message."""
        if placed := self.recordings or self.clips:
            return placed.place_of(sample)
        return str(self.pictures[sample]) if self.pictures else f"sample {sample} of {self.name}"


Data = str | os.PathLike[str] | Sequence[Path] | Array | Mapping[str, Array] | Source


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
        source.labels = Targets(source.arrays[key])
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
    files = list_files(path)
    pictures = pictures_among(files)
    tables = [] if pictures else [file for file in files if file.suffix.lower() in sheets.SUFFIXES]
    clips = [file for file in files if file.suffix.lower() in sounds.SUFFIXES]
    chosen = max(clips, pictures or tables, key=len)
    if not chosen:
        raise DlqError(f"{path} holds no pictures, no sounds, no tables and no input_0.pb")
    parts = [file.relative_to(path).parts for file in chosen]
    folders = [part[0] for part in parts] if all(len(part) > 1 for part in parts) else []
    labels = Targets(_constant(folders)) if folders else None
    if chosen is clips:
        return Source(str(path), sounds=clips, labels=labels)
    if pictures:
        return Source(str(path), pictures, labels=labels)
    return Source(str(path), tables=tables, file_labels=folders or _labels_in_names(tables))


def _labels_in_names(tables: Sequence[Path]) -> list[str]:
    """wave.csv and wave.2.csv both record `wave`."""
    return [table.name.partition(".")[0] for table in tables]


def _open_sheet(path: Path, options: TableOptions) -> Source:
    try:
        sheet = sheets.Sheet(path)
    except DlqError as error:
        if path.suffix.lower() in sheets.SUFFIXES:
            raise
        raise DlqError(f"{path} is not a picture, an array or a table: {error}") from None
    if not names_pictures(sheet):
        return Source(str(path), tables=[path], file_labels=[""])
    pictures, labels = read_label_table(sheet, options.target)
    return Source(str(path), pictures, labels=Targets(_constant(labels)))


def open_source(data: Data, options: TableOptions | None = None, insists: bool = True) -> Source:
    """With `insists`, options that cannot apply to this data are refused."""
    if isinstance(data, Source):
        return data
    options = options or TableOptions()
    source = replace(_open(data, options), options=options)
    unused = replace(options, target=None) if source.pictures else options
    if insists and not source.tables and unused != TableOptions():
        raise DlqError(f"--columns, --target, --window and --hop are for tables, not {source.name}")
    return source


def _open(data: Any, options: TableOptions) -> Source:
    if isinstance(data, Mapping):
        return _with_labels(Source("the data", arrays={k: _constant(v) for k, v in data.items()}))
    if isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike):
        files = list(map(Path, data))
        if all(file.suffix.lower() in (*sheets.SUFFIXES, *_LOG_SUFFIXES) for file in files):
            return Source("the list", tables=files, file_labels=_labels_in_names(files))
        if all(file.suffix.lower() in sounds.SUFFIXES for file in files):
            return Source("the list", sounds=files)
        return Source("the list", files)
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
    if suffix in (*sheets.SUFFIXES, *_LOG_SUFFIXES):
        return _open_sheet(path, options)
    if suffix in SUFFIXES:
        return Source(str(path), [path])
    if suffix in sounds.SUFFIXES:
        return Source(str(path), sounds=[path])
    raise DlqError(
        f"{path} is not a picture, a sound, a folder, or an .npy, .npz, .pb or .csv file"
    )
