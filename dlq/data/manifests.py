"""The JSON file that ESPHome keeps beside a wake word model."""

import contextlib
import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from dlq.core.errors import DlqError

_MOST_BYTES, _MOST_NEIGHBOURS = 1 << 20, 500
_FIRST_VERSION_STEP = 20


@dataclass(frozen=True)
class Manifest:
    path: Path
    word: str
    settings: dict[str, str]  # as --audio takes them


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    for key, value in pairs:
        if repr(found[key]) != repr(value):
            raise ValueError(f"{key!r} has two values")
    return found


def _read(path: Path) -> dict[str, Any] | None:
    """None for a file that is something else."""
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES)
    letters = content.replace(b"\0", b"").lower()  # also of UTF-16
    is_lost = not letters.strip() and path.with_suffix(".tflite").exists()
    if not (is_lost or b"probability_cutoff" in letters or b'"wake_word"' in letters):
        return None
    try:
        found = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise DlqError(f"cannot read the ESPHome manifest {path}: {error}") from None
    if not isinstance(found, dict) or not isinstance(found.get("micro"), dict):
        raise DlqError(f'{path} is not an ESPHome manifest: it has no object "micro"')
    return found


def _manifest(path: Path, found: dict[str, Any]) -> Manifest:
    micro, is_first_version = found["micro"], str(found.get("version")) == "1"
    keys = {"threshold": "probability_cutoff", "smooth": "sliding_window_size"}
    keys |= {"smooth": "sliding_window_average_size"} if is_first_version else {}
    keys |= {} if is_first_version else {"step": "feature_step_size"}
    settings = {"step": str(_FIRST_VERSION_STEP)}
    for setting, key in keys.items():
        try:
            settings[setting] = str(float(str(micro[key])))
        except (KeyError, ValueError):
            raise DlqError(f'{path} needs a number for "{key}", within "micro"') from None
    if 0 <= (cutoff := float(settings["threshold"])) <= 1:
        settings["threshold"] = str(int(cutoff * 255) / 256)  # ESPHome compares 8-bit scores
    if not isinstance(word := found.get("wake_word"), str):
        raise DlqError(f'{path} needs a text for "wake_word"')
    return Manifest(path, word.strip().encode(errors="replace").decode(), settings)


def find_manifest(model: Path) -> Manifest | None:
    """The one with the model's name, or else one in its folder that names the model's file."""
    own = model.with_suffix(".json")
    if own.is_file() and (found := _read(own)):
        return _manifest(own, found)
    for path in sorted(islice(model.parent.glob("*.json"), _MOST_NEIGHBOURS)):
        found = None
        with contextlib.suppress(DlqError, OSError):  # it may belong to anything
            found = _read(path) if path.is_file() else None
        if found and PurePosixPath(str(found.get("model"))).name == model.name:
            return _manifest(path, found)
    return None
