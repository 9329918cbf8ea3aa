"""What Ultralytics' exporters write beside a model: its task and its class names."""

import ast
import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import onnx

_MOST_BYTES = 1 << 18
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, LookupError)


@dataclass(frozen=True)
class Export:
    task: str = ""  # YOLOv5 names none
    names: tuple[str, ...] = ()
    points: tuple[int, int] = (0, 0)  # a pose model's keypoints, and the numbers in each
    is_end_to_end: bool = False  # its boxes are corners, and none repeats another
    masks: int = 32  # the numbers that end each cell of a segmenter


def _export(facts: Mapping[str, Any]) -> Export:
    def value(key: str, default: Any) -> Any:
        found = facts.get(key, default)
        return ast.literal_eval(found[:_MOST_BYTES]) if isinstance(found, str) else found

    with contextlib.suppress(*_UNREADABLE):
        names, (count, width) = value("names", ()), value("kpt_shape", (0, 0))
        if isinstance(names, dict):
            by_number = {int(number): name for number, name in names.items()}
            names = [by_number[number] for number in range(len(names))]
        texts = tuple(str(name).encode(errors="replace").decode() for name in names)
        task, points = str(facts.get("task", "")), (int(count), int(width))
        return Export(task, texts, points, str(facts.get("end2end")) == "True")
    return Export()


def of_onnx(model: onnx.ModelProto) -> Export:
    return _export({entry.key: entry.value for entry in model.metadata_props})


def of_tflite(content: bytes) -> Export:
    """The first file of the zip archive at its end holds JSON, or a Python dictionary."""
    with (
        contextlib.suppress(
            *_UNREADABLE, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError
        ),
        zipfile.ZipFile(io.BytesIO(content)) as archive,
        archive.open(archive.namelist()[0]) as file,
    ):
        text = file.read(_MOST_BYTES).decode()
        facts = json.loads(text) if file.name.endswith(".json") else ast.literal_eval(text)
        return _export(dict(facts))
    return Export()
