"""`dlq` alone, in a terminal: pick a model, pick data, run."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click

from dlq.cli import demo, quantize, run
from dlq.cli.common import say
from dlq.core.errors import DlqError
from dlq.data.pictures import SUFFIXES, is_hidden
from dlq.data.sources import open_source

_MOST_CHOICES, _MOST_FILES = 9, 500


def _nearby() -> list[Path]:
    """This folder's entries and those of its folders, without a long search."""
    entries = sorted(path for path in Path().iterdir() if not is_hidden(path.name))
    folders = [path for path in entries if path.is_dir() and os.access(path, os.R_OK)]
    return entries + [
        path for folder in folders for path in sorted(islice(folder.iterdir(), _MOST_FILES))
    ]


def _choose(question: str, found: Sequence[Path], otherwise: str) -> Path | None:
    found = list(dict.fromkeys(found))[:_MOST_CHOICES]
    say(f"\n{question}\n  0  {otherwise}")
    for number, path in enumerate(found, 1):
        say(f"  {number}  {path}")
    while True:
        answer = (
            click.prompt("A number or a path", default="1" if found else "0").strip().strip("'\"")
        )
        if answer.isdecimal() and int(answer) <= len(found):
            return found[int(answer) - 1] if int(answer) else None
        if Path(answer).expanduser().exists():
            return Path(answer).expanduser()
        say(f"{answer} does not exist.")


def _invoke(command: click.Command, *arguments: object) -> None:
    """Shows the command line, so that the user can type it next time."""
    words = [
        f"./{a}" if isinstance(a, Path) and str(a).startswith("-") else str(a) for a in arguments
    ]
    say(f"\n$ dlq {command.name} {shlex.join(words)}")
    command.main(words, f"dlq {command.name}", standalone_mode=False)


def _ask_scaling(model: Path, data: Path) -> list[str]:
    """A .tflite file may settle it, and data that cannot be read is left for quantize to refuse."""
    with contextlib.suppress(DlqError, OSError):
        if model.suffix.lower() == ".tflite" or not open_source(data).has_pixels:
            return []
        say("\nHow did training scale pixels of 0 to 255? The input is (pixel - mean) / std.")
        return [f"--mean={click.prompt('Mean', '0')}", f"--std={click.prompt('Std', '255')}"]
    return []


@click.command()
def command() -> None:
    say("dlq turns an ONNX model into C for the ESP32. `dlq --help` lists its commands.")
    files = _nearby()
    models = [path for path in files if path.suffix.lower() in (".onnx", ".tflite")]
    if not (model := _choose("Which model?", models, "the bundled digit model")):
        _invoke(demo.command)
        return
    arrays = [path for path in files if path.suffix.lower() in (".npy", ".npz", ".csv")]
    albums = [path.parent for path in files if path.suffix.lower() in SUFFIXES]
    data = _choose(
        "Which real samples should calibrate it?", arrays + albums, "none; use synthetic ones"
    )
    out = Path(click.prompt("\nWhere should the C go?", default="coeffs")).expanduser()
    calibration = ["--calibrate", data, *_ask_scaling(model, data)] if data else []
    _invoke(quantize.command, model, "--out", out, *calibration)
    if data and click.confirm("\nRun it on those samples?", default=True):
        _invoke(run.command, out, data)
