"""Reads a table of readings once, into a temporary file of numbers, in constant memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.data import cells
from dlq.data.headers import find_outline
from dlq.data.sheets import Row, Sheet, body_of, column_title

_CHUNK_CELLS, _LEAST_CHUNK_ROWS = 1 << 17, 64
_MOST_WORDS = 10_000  # a column with more holds no classes
_LEAST_CLOCK_ROWS, _CLOCK_SHARE = 6, 0.9  # a clock may start again with each recording
_LARGEST = float(np.finfo(np.float32).max)
_TOTALS = ("total", "totals", "sum", "average", "mean")


@dataclass(eq=False)
class Column:
    """What a column holds. A text column is stored as the number of each cell's word."""

    number: int  # from 1
    name: str
    is_numeric: bool
    is_stamp: bool  # dates or times of day
    problem: DlqError | None = None  # its first bad cell, which matters only if it is used
    words: dict[str, int] = field(default_factory=dict)
    low: float = math.inf
    high: float = -math.inf
    is_whole: bool = True
    count: int = 0
    filled: int = 0
    _rises: int = 0
    _falls: int = 0
    _last: float = math.nan

    def __str__(self) -> str:
        return column_title(self.number, self.name)

    @property
    def rises(self) -> bool:
        """As a clock or an index does."""
        return self.count >= _LEAST_CLOCK_ROWS and self._rises >= _CLOCK_SHARE * (self.count - 1)

    @property
    def seldom_falls(self) -> bool:
        return self._falls <= (1 - _CLOCK_SHARE) * self.count

    def note(self, values: Array) -> None:
        good = values[np.isfinite(values)]
        steps = np.diff(good, prepend=self._last)
        self.count, self.filled = self.count + len(values), self.filled + len(good)
        self._rises += int((steps > 0).sum())
        self._falls += int((steps < 0).sum())
        if len(good):
            self.low, self.high = min(self.low, good.min()), max(self.high, good.max())
            self.is_whole &= bool((good == np.rint(good)).all())
            self._last = good[-1]


class Table:
    def __init__(self, sheet: Sheet, store: Path) -> None:
        self.sheet, self.path, self._store = sheet, sheet.path, store
        self.outline = outline = find_outline(sheet)
        first_rows = [row for line, row in sheet.head if line >= outline.first_line]
        self.mark = cells.decimal_mark((c for row in first_rows for c in row), sheet.delimiter)
        typical = body_of(sheet.head)[-1] + [""] * len(outline.names)
        self.columns = [
            Column(i + 1, name, outline.is_numeric[i], cells.is_stamp(typical[i]))
            for i, name in enumerate(outline.names)
        ]
        self.restarts: list[int] = []  # rows before which the header came again
        self.gaps: list[int] = []  # rows after a blank line
        self.row_count = 0
        self.chunk_rows = max(_CHUNK_CELLS // len(self.columns), _LEAST_CHUNK_ROWS)
        self._read()

    def rows(self) -> Iterator[Row]:
        """The readings as text, each with one cell for each column."""
        outline, width, count = self.outline, len(self.columns), 0
        first_name, restarts, gaps, before = "".join(outline.header[:1]), [], [], 0
        for line, row in self.sheet.rows(outline.first_line):
            if count and line > before + 1 + "".join(row).count("\n"):
                gaps.append(count)
            before = line
            if row[0].strip() == first_name and [c.strip() for c in row] == outline.header:
                restarts.append(count)
            elif not row[0].startswith("# "):
                count += 1
                yield line, row if len(row) == width else self._fitted(line, row)
        self.restarts, self.gaps = restarts, gaps

    def capture_starts(self, window: int) -> list[int]:
        """Blank lines end captures of about one window each, or of any one length.

        Others are stray, or follow every row.
        """
        lengths = np.diff(np.unique([0, *self.gaps, self.row_count]))
        usual = np.median(lengths)
        are_alike = len(lengths) > 3 and np.mean(np.abs(lengths - usual) <= usual / 4) > 0.5
        are_captures = usual > 1 and (are_alike or window / 2 < usual < 2 * window)
        return [*self.restarts, *(self.gaps if are_captures else ())]

    def _fitted(self, line: int, row: list[str]) -> list[str]:
        width = len(self.columns)
        if len(row) < self.outline.least_cells:
            problem = f"the row ends after {len(row)} of {width} cells"
            raise self.sheet.error(line, problem, str(self.columns[len(row)]))
        if any(map(str.strip, row[width:])):
            problem = f"the row has {len(row)} cells, where the table has {width}"
            raise self.sheet.error(line, problem, f"column {len(row)}")
        return (row + [""] * width)[:width]

    def _read(self) -> None:
        rows = self.rows()
        with self._store.open("wb") as store:
            while chunk := list(islice(rows, self.chunk_rows)):
                lines, texts = zip(*chunk, strict=True)
                by_column = zip(self.columns, zip(*texts, strict=True), strict=True)
                store.write(
                    np.stack([self._values(*each, lines) for each in by_column], 1).tobytes()
                )
                self.row_count += len(chunk)
                last_line, last = chunk[-1]
        if not self.row_count:
            raise DlqError(f"{self.path} has no readings")
        is_label = any(row[0] == last[0] for line, row in self.sheet.head if line != last_line)
        if cells.plain(last[0]).rstrip(":") in _TOTALS and not is_label:
            raise self.sheet.error(last_line, f"{last[0]!r} is no reading; delete that row")

    def _values(self, column: Column, texts: Sequence[str], lines: Sequence[int]) -> Array:
        if column.is_numeric:
            values = cells.read_numbers(texts, self.mark)
        elif column.is_stamp or len(column.words) > _MOST_WORDS:
            values = np.full(len(texts), np.nan)
        else:
            words, stripped = column.words, map(str.strip, texts)
            values = np.array([words.setdefault(w, len(words)) if w else np.nan for w in stripped])
        values = np.where(np.abs(values) <= _LARGEST, values, np.nan)
        if not column.problem and len(bad := np.flatnonzero(~np.isfinite(values))):
            problem = self._explain(column, texts[bad[0]].strip())
            column.problem = self.sheet.error(lines[bad[0]], problem, str(column))
        column.note(values)
        return values

    def _explain(self, column: Column, cell: str) -> str:
        if not cell:
            return "the cell is empty"
        if not column.is_numeric:
            return f"{cell[:40]!r} is neither a number nor one of a few labels"
        if cells.is_number(cell) and ("," in cell or self.mark == ","):
            return (
                f"{cell[:40]!r} may have a decimal mark or a separator of thousands. "
                "Write all numbers with a decimal point, and without separators"
            )
        return f"{cell[:40]!r} is not a finite number"

    def chunks(self) -> Iterator[Array]:
        """All values, as [row][column], some rows at a time."""
        width = len(self.columns)
        with self._store.open("rb") as store:
            while len(values := np.fromfile(store, float, self.chunk_rows * width)):
                yield values.reshape(-1, width)

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(), row, None))[0]
