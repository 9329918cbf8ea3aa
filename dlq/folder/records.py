"""Dataclasses as JSON, with their arrays in a zip beside it. Loading runs no code."""

import dataclasses
import io
import json
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dlq import ops  # noqa: F401  (registers the operators' stored names)
from dlq.chips.family import CHIPS
from dlq.core.chip import Chip
from dlq.core.errors import DlqError
from dlq.core.stored import STORED
from dlq.folder.upgrades import FORMAT_VERSION, upgraded

Record = TypeVar("Record")
FILE = "model.dlq"
_RECORD = "record.json"
# zipfile takes a damaged header for a method or a password that it lacks.
_DAMAGE = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    ValueError,
    LookupError,
    TypeError,
)


def pack(value: Any) -> bytes:
    """The same bytes for the same value, on any machine and day."""
    members: dict[str, bytes] = {}
    names: dict[int, str] = {}  # the two graphs share their float weights
    stored_names = {record: name for name, record in STORED.items()}

    def store(item: Any, ending: str) -> str:
        if id(item) not in names:
            names[id(item)] = f"{len(names)}.{ending}"
            content = io.BytesIO()
            if isinstance(item, bytes):
                content.write(item)
            else:
                np.save(content, item, allow_pickle=False)
            members[names[id(item)]] = content.getvalue()
        return names[id(item)]

    def encode(item: Any) -> Any:
        if isinstance(item, Chip):
            return {"chip": item.name}
        if dataclasses.is_dataclass(item):
            fields = {f.name: encode(getattr(item, f.name)) for f in dataclasses.fields(item)}
            return {"class": stored_names[type(item)], "fields": fields}
        if isinstance(item, np.ndarray):
            return {"array": store(item, "npy")}
        if isinstance(item, bytes):
            return {"bytes": store(item, "bin")}
        if isinstance(item, dict):
            return {"items": {key: encode(entry) for key, entry in item.items()}}
        if isinstance(item, tuple | list):
            return [encode(entry) for entry in item]
        return item.item() if isinstance(item, np.generic) else item

    members[_RECORD] = json.dumps(
        {"format": FORMAT_VERSION} | encode(value), separators=(",", ":")
    ).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def unpack(packed: bytes) -> Any:
    archive = zipfile.ZipFile(io.BytesIO(packed))
    load_array = cache(lambda name: np.load(io.BytesIO(archive.read(name)), allow_pickle=False))

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(decode, item))
        if not isinstance(item, dict):
            return item
        if "array" in item:
            return load_array(item["array"])
        if "bytes" in item:
            return archive.read(item["bytes"])
        if "chip" in item:
            return CHIPS[item["chip"]]
        if "items" in item:
            return {key: decode(entry) for key, entry in item["items"].items()}
        return STORED[item["class"]](**{k: decode(entry) for k, entry in item["fields"].items()})

    return decode(upgraded(json.loads(archive.read(_RECORD))))


def read(folder: Path, expected: type[Record], command: str) -> Record:
    """The record of a folder that `command` wrote."""
    try:
        record = unpack((folder / FILE).read_bytes())
        if not isinstance(record, expected):
            raise TypeError("it holds another kind of model")
    except _DAMAGE as error:
        raise DlqError(
            f"{folder / FILE} is missing or damaged ({error}); {command} again"
        ) from None
    return record
