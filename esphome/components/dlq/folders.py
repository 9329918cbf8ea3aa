"""Finds the folder that `model:` means, and reads its description."""

import hashlib
import json
import logging
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import esphome.config_validation as cv
from esphome.components import esp32
from esphome.core import CORE
from esphome.types import ConfigType

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    folder: Path
    name: str
    facts: dict[str, Any]  # dlq/emit/description.py writes them


def chip() -> str | None:
    """None on a computer, which runs the model of any chip."""
    return esp32.get_esp32_variant().lower() if CORE.is_esp32 else None


def board_options() -> list[str]:
    if chip() == "esp32":
        return ["--board", "esp32cam" if "esp32_camera" in CORE.loaded_integrations else "esp32dev"]
    return ["--board", name] if (name := chip()) else []


def _fingerprint(words: list[str]) -> str:
    """Changes with the command, and with any file that it may read."""
    paths = [CORE.relative_config_path(word.rpartition("=")[2] or word) for word in words]
    paths += paths[2].parent.glob("*.json")  # a wake word's manifest
    files = sorted(file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr((words, stamps)).encode()).hexdigest()[:16]


def _quantized(file: str, options: str) -> Path:
    try:
        words = ["quantize", file, *board_options(), *shlex.split(options)]
    except ValueError as error:
        raise cv.Invalid(f"`quantize:` cannot be read: {error}") from None
    if not (program := shutil.which("dlq")):
        raise cv.Invalid(
            f"{file} must be quantized, and dlq is not installed here. On a computer that has it, "
            f"run `dlq {shlex.join(words)} --out FOLDER`. Then copy that folder here, and name it "
            "as `model:`"
        )
    words.insert(0, program)
    folder = CORE.data_dir.resolve() / "dlq" / _fingerprint(words)
    if not (folder / "dlq.json").is_file():
        _LOGGER.info("Quantizing %s", file)
        command = [*words, "--out", str(folder)]
        done = subprocess.run(command, cwd=CORE.config_dir, capture_output=True, text=True)
        if done.returncode:
            raise cv.Invalid(f"dlq could not quantize {file}:\n{done.stderr}")
        _LOGGER.info("%s", done.stderr + done.stdout)
    return folder


def _read(folder: Path) -> Model:
    try:
        manifest = json.loads((folder / "dlq.json").read_bytes())
        kind, name, files = (manifest[key] for key in ("kind", "name", "files"))
    except (OSError, ValueError, KeyError, TypeError):
        raise cv.Invalid(f"{folder} is not a folder that `dlq quantize` wrote") from None
    if kind != "int16":
        raise cv.Invalid(f"{folder} holds float code; ESPHome needs one from `dlq quantize`")
    if "model" not in manifest:
        raise cv.Invalid(f"{folder} is from an older dlq; quantize the model again")
    needed = {"CMakeLists.txt", "src/dlq.h", *(file for file in files if file.startswith("src/"))}
    if missing := sorted(file for file in needed if not (folder / file).is_file()):
        raise cv.Invalid(f"{folder} lacks {missing[0]}; copy the whole folder")
    return Model(folder.resolve(), name, manifest["model"])


def model_of(config: ConfigType) -> Model:
    path = CORE.relative_config_path(config["model"])
    if not path.exists():
        raise cv.Invalid(f"{path} does not exist")
    if path.suffix == ".bin" and path.is_file():
        raise cv.Invalid(f"ESPHome compiles the model in: name the folder that {path.name} is from")
    if path.is_file():
        return _read(_quantized(config["model"], config.get("quantize", "")))
    if "quantize" in config:
        raise cv.Invalid(f"{path} is quantized already, so `quantize:` would have no effect")
    return _read(path)
