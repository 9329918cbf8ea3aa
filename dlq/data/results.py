"""Writes results as CSV."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dlq.core.files import replacing
from dlq.data.cells import as_text
from dlq.data.recordings import Recordings
from dlq.data.sources import Source
from dlq.data.tables import Table

Cell = str | int | float
WriteRows = Callable[[Iterable[Sequence[Cell]]], None]


@contextmanager
def results_table(path: Path, delimiter: str = ",", mark: str = ".") -> Iterator[WriteRows]:
    """Gives a function that writes rows. The file appears only if the block ends well."""

    def spelled(cell: Cell) -> str:
        return as_text(cell) if isinstance(cell, str) else f"{cell:.9g}".replace(".", mark)

    with (
        replacing(path) as staged,
        staged.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, delimiter=delimiter)
        yield lambda rows: writer.writerows(map(spelled, row) for row in rows)


def write_predictions(
    path: Path, source: Source, names: Sequence[str], predictions: Iterable[Sequence[Cell]]
) -> None:
    """A table's rows are written again, in its own style, each beside the prediction that it
    completes. Other data gets a row for each sample."""
    if not source.recordings:
        with results_table(path) as write:
            write([["sample", *names]])
            write([source.name_of(i), *row] for i, row in enumerate(predictions))
        return
    first = source.recordings.tables[0]
    delimiter = first.sheet.delimiter.replace(" ", ",")
    with results_table(path, delimiter, first.mark or ".") as write:
        write(_beside_rows(source.recordings, names, iter(predictions)))


def _headings(table: Table) -> list[str]:
    names = table.outline.names
    return [
        name if name and names.count(name) == 1 else f"{name or 'column'} {number}"
        for number, name in enumerate(names, 1)
    ]


def _beside_rows(
    recordings: Recordings, names: Sequence[str], predictions: Iterator[Sequence[Cell]]
) -> Iterator[Sequence[Cell]]:
    tables, last_rows = recordings.tables, iter(recordings.last_rows())
    headings = list(dict.fromkeys(name for table in tables for name in _headings(table)))
    has_files = len(tables) > 1
    yield ["file"] * has_files + headings + list(names)
    row_number, due = 0, next(last_rows)
    for table in tables:
        own = _headings(table)
        for _, row in table.rows():
            if own != headings:
                by_name = dict(zip(own, row, strict=True))
                row = [by_name.get(name, "") for name in headings]
            predicted: Sequence[Cell] = [""] * len(names)
            if row_number == due:
                predicted, due = next(predictions), next(last_rows, -1)
            yield [*[str(table.path)] * has_files, *row, *predicted]
            row_number += 1
