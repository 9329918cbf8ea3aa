"""What all commands share: options, output, and how they fail."""

import dataclasses
import errno
import functools
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dlq.api.generated import GeneratedModel
from dlq.api.loading import load
from dlq.api.quantized import ENGINES, Model
from dlq.core.errors import DlqError
from dlq.pipeline.options import parse_shape

PATH = click.Path(path_type=Path)
_LONGEST_CELL = 36


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A command's result: `facts` for --json, or else `show` prints it."""

    facts: Any  # or a function that gives them, where that takes long
    show: Callable[[], None]
    passed: bool = True


def reporting(function: Callable[..., Outcome]) -> Callable[..., None]:
    """Adds --json, prints the outcome, and turns an error into one message and exit status 1."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    @functools.wraps(function)
    def command(as_json: bool, **arguments: Any) -> None:
        try:
            outcome = function(**arguments)
            if as_json:
                facts = outcome.facts() if callable(outcome.facts) else outcome.facts
                click.echo(json.dumps(_plain(facts)))
            else:
                outcome.show()
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (DlqError, OSError, MemoryError) as error:
            message = _message(error)
            say(f"error: {message}", is_progress=True)
            _end_output(json.dumps({"error": message}) + "\n" if as_json else "")
            raise SystemExit(1) from None
        if not outcome.passed:
            raise SystemExit(1)

    return command


def _end_output(text: str) -> None:
    try:
        click.echo(text, nl=False)
    except OSError:  # Python would try again as it exits, and report that too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return f"a disk is full: that of the output, or of {tempfile.gettempdir()}"
    return "this machine ran out of memory" if isinstance(error, MemoryError) else str(error)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def printable(text: str) -> str:
    """A name from a model must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str = "", is_progress: bool = False) -> None:
    click.echo(printable(text), err=is_progress)


def progress(text: str) -> None:
    say(text, is_progress=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 2) -> None:
    def cell(value: object) -> Text:
        text = printable(f"{value:,}" if isinstance(value, int) else str(value))
        # Exporters put what tells layers apart at the end of long names.
        return Text(text if len(text) <= _LONGEST_CELL else "..." + text[3 - _LONGEST_CELL :])

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for number, heading in enumerate(headings):
        grid.add_column(cell(heading), justify="left" if number < text_columns else "right")
    for row in rows:
        grid.add_row(*map(cell, row))
    Console(width=1000).print(grid)


def dimensions(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"


class Numbers(click.ParamType[tuple[float, ...]]):
    """Numbers with commas between them."""

    name = "numbers"

    def __init__(self, count: int | None = None) -> None:
        self.count = count

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        numbers = tuple(click.FLOAT.convert(part, param, ctx) for part in value.split(","))
        if self.count and len(numbers) != self.count:
            self.fail(
                f"{value!r} is not {self.count} numbers with a comma between them", param, ctx
            )
        return numbers


def _read_shapes(
    _: click.Context, __: click.Parameter, values: Sequence[str]
) -> dict[str, list[int]]:
    try:
        return dict(map(parse_shape, values))
    except DlqError as error:
        raise click.BadParameter(str(error)) from None


def _read_outputs(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str]:
    return [name for value in values for name in value.split(",")]


def model_options(function: Callable[..., None]) -> Callable[..., None]:
    """The options of ModelOptions."""
    for option in reversed(
        [
            click.option(
                "--name", help="Prefix of the C files and symbols. [default: the file's name]"
            ),
            click.option(
                "--shape",
                multiple=True,
                callback=_read_shapes,
                metavar="[NAME=]1,3,H,W",
                help="An input's shape.",
            ),
            click.option(
                "--outputs",
                multiple=True,
                callback=_read_outputs,
                metavar="A,B",
                help="End the model at these tensors.",
            ),
            click.option(
                "--no-fuse",
                "fuse",
                is_flag=True,
                flag_value=False,
                default=True,
                help="Keep BatchNorm, biases and activations as layers.",
            ),
        ]
    ):
        function = option(function)
    return function


def table_options(function: Callable[..., None]) -> Callable[..., None]:
    """The options of TableOptions."""
    rows = click.IntRange(1)
    for option in reversed(
        [
            click.option(
                "--columns",
                metavar="A,B,C",
                help="A table's features, by name or by number from 1, such as ax,ay,az or 2-4.",
            ),
            click.option(
                "--target", metavar="COLUMN", help="The column with the label or the true value."
            ),
            click.option("--window", type=rows, metavar="ROWS", help="The rows in one sample."),
            click.option(
                "--hop",
                type=rows,
                metavar="ROWS",
                help="The rows from one sample's start to the next. [default: the window]",
            ),
        ]
    ):
        function = option(function)
    return function


port_option = click.option(
    "--port", metavar="PORT", help="The board's serial port. [default: the only one on USB]"
)


def engine_option(
    default: str | None, text: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    on = click.option(
        "--on", type=click.Choice(ENGINES), default=default, show_default=True, help=text
    )
    return lambda function: on(port_option(function))


def load_model(folder: Path, lang: str | None, port: str | None) -> Model | GeneratedModel:
    """Refuses an option that is for the other kind of folder."""
    model = load(folder)
    if lang and isinstance(model, Model):
        raise DlqError(f"--lang is for float code, and {folder} holds a quantized model")
    if port and isinstance(model, GeneratedModel):
        raise DlqError(f"--port is for a quantized model, and {folder} holds float code")
    return model
