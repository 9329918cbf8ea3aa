"""A CSV or TSV file as rows of cells. Tables of readings and of labels both begin here."""

import contextlib
import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.data import cells
from dlq.data.log_lines import SKIPPED, Log, without_time
from dlq.data.pictures import is_picture_name

SUFFIXES = (".csv", ".tsv")
MOST_COLUMNS = 65_536
Row = tuple[int, list[str]]  # its line in the file, from 1, and its cells

_DELIMITERS = "\t;|, "  # of two that fit equally, the first: a comma may be a decimal mark
_HEAD_ROWS, _HEAD_CELLS, _SCORED_ROWS, _SCORED_CELLS = 200, 100_000, 20, 50
_LOG_LINES, _LONGEST_LOG_LINE = 400, 4096


def read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise DlqError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _rows(path: Path, delimiter: str, log: Log | None) -> Iterator[Row]:
    lines = log.rows(read_lines(path)) if log else map(without_time, read_lines(path))
    if log and log.header:
        yield 0, log.header
    if delimiter == " ":
        lines = (line if line == SKIPPED else line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield reader.line_num, row
    except csv.Error as error:
        raise DlqError(f"{path}, row {reader.line_num}: {error}; check its quotes") from None


class _TooWideError(DlqError):
    pass


def _head(path: Path, delimiter: str, log: Log | None) -> list[Row]:
    head, count = [], 0
    rows = (row for row in _rows(path, delimiter, log) if row[1][0].strip() != "#" or not log)
    for line, row in islice(rows, _HEAD_ROWS):
        if len(row) > MOST_COLUMNS:
            raise _TooWideError(f"{path} has {len(row):,} columns; the limit is {MOST_COLUMNS:,}")
        head.append((line, [cell.strip() for cell in row]))
        if (count := count + len(row)) > _HEAD_CELLS and len(head) > _SCORED_ROWS:
            break
    return head


def body_of(head: list[Row]) -> list[list[str]]:
    """Rows that surely lie below any title and header, and have the usual length."""
    later = [row for _, row in head[len(head) // 2 :]]
    usual = Counter(map(len, reversed(later))).most_common(1)[0][0]
    return [row for row in later if len(row) == usual]


def _fit(head: list[Row], delimiter: str) -> float:
    """The share of cells that come out as values, if the rows split at all."""
    body = body_of(head)[-_SCORED_ROWS:]
    found = [cell for row in body for cell in row[:_SCORED_CELLS] if cell]
    if len(body[0]) == 1 or not found:
        return 0
    share = sum(cells.is_number(cell) or is_picture_name(cell) for cell in found) / len(found)
    if delimiter == " ":  # spaces also lie inside dates and names, and after commas
        return 0 if any(c[-1] in ",;" for c in found) else share / 1000
    return share + 0.01


class Sheet:
    def __init__(self, path: Path) -> None:
        self.path, heads, errors = path, {}, []
        first = [line[:_LONGEST_LOG_LINE] for line in islice(read_lines(path), _LOG_LINES)]
        self._log = Log.of(path, first)
        for delimiter in "," if self._log and self._log.has_cells else _DELIMITERS:
            try:
                heads[delimiter] = _head(path, delimiter, self._log)
            except DlqError as error:
                errors.append(error)
        fits = {mark: _fit(head, mark) for mark, head in heads.items() if head}
        if not any(fits.values()) and errors:
            raise next((e for e in errors if isinstance(e, _TooWideError)), errors[0])
        if not all(heads.values()):
            raise DlqError(f"{path} is empty")
        self.delimiter = max(fits, key=lambda mark: fits[mark])
        self.head = heads[self.delimiter]  # the first rows that are not empty, with cells stripped

    def rows(self, from_line: int = 1) -> Iterator[Row]:
        """Every row that is not empty."""
        with contextlib.closing(_rows(self.path, self.delimiter, self._log)) as rows:  # type: ignore[type-var]
            yield from (row for row in rows if row[0] >= from_line)

    def error(self, line: int, problem: str, column: str = "") -> DlqError:
        return DlqError(f"{self.path}, row {line}{f', {column}' * bool(column)}: {problem}")


def column_title(number: int, name: str) -> str:
    return f"column {number}" + f" ({name!r})" * bool(name)
