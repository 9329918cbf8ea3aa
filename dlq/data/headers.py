"""Finds where a table's readings begin, below any title and header."""

import re
from collections import Counter
from dataclasses import dataclass

from dlq.core.errors import DlqError
from dlq.data import cells
from dlq.data.sheets import Row, Sheet, body_of

_UNIT = re.compile(r"[(\[].*[)\]]")


@dataclass(frozen=True)
class Outline:
    header: list[str]  # as the file spells it; empty if there is none
    names: list[str]  # one for each column, which may be empty
    is_numeric: list[bool]
    least_cells: int  # a shorter row has lost some
    first_line: int  # of the readings


def _filled_length(row: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def cell_at(row: list[str], column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def _is_counting(sheet: Sheet, first: Row, body: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row is 0, 1, 2 and so on, which pandas writes for columns that have no names."""
    line, row = first
    names = [cell for cell in row if cells.is_number(cell)]
    if len(names) < 2 or names != list(map(str, range(len(names)))):
        return False
    has_fractions = any(not each[i].lstrip("-").isdecimal() for each in body for i in numeric)
    if len(names) < len(numeric) or not row[0] or (has_fractions and len(names) > 2):
        return True
    raise sheet.error(
        line, "this may be a header or the first readings. Give the table a header of names"
    )


def find_outline(sheet: Sheet) -> Outline:
    body = body_of(sheet.head)
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    is_numeric = [2 * sum(map(cells.stands_for_number, found)) >= len(found) for found in columns]
    usual = [i for i, found in enumerate(columns) if 2 * len(found) >= len(body)]
    numeric = [i for i in usual if is_numeric[i]]
    if not numeric:
        raise DlqError(f"{sheet.path} has no rows of numbers, and names no picture")
    words = {i: set(columns[i]) for i in usual if not is_numeric[i]}

    def count_numbers(row: list[str]) -> int:
        return sum(cells.stands_for_number(cell_at(row, i)) for i in numeric)

    distinct_rows = {tuple(row) for _, row in sheet.head}
    uses = Counter(place for row in distinct_rows for place in enumerate(row))

    def has_heading(row: list[str]) -> bool:
        """Beside numbers, a word such as `no` or `step` is more likely a label."""
        has_numbers = count_numbers(row) > 0
        return any(
            cells.plain(cell) in cells.LABEL_NAMES
            if i in words and has_numbers
            else cells.is_heading(cell)
            for i, cell in enumerate(row)
            if uses[i, cell] == 1
        )

    def may_be_header(row: list[str]) -> bool:
        is_complete = all(cell_at(row, i) for i in numeric if i or len(usual) == 1)
        if not is_complete or all(_UNIT.fullmatch(cell) for cell in row if cell):
            return False
        is_worded = not any(cells.is_number(cell_at(row, i)) for i in numeric)
        is_labelled = any(cell_at(row, i) in found for i, found in words.items())
        return has_heading(row) or (
            is_worded and not is_labelled and count_numbers(row) < len(numeric)
        )

    rows = [row for _, row in sheet.head]
    full = (i for i, row in enumerate(rows) if count_numbers(row) == len(numeric))
    start = next((i for i in full if not has_heading(rows[i])), len(rows) - 1)
    candidates = [i for i in range(start) if may_be_header(rows[i])]
    at = max(
        candidates,
        key=lambda i: (has_heading(rows[i]), len(set(rows[i])) >= _filled_length(rows[i]), i),
        default=None,
    )
    if at is None:
        # A row with a few numbers is a damaged reading, and no title.
        start = next(i for i, row in enumerate(rows) if count_numbers(row) or i == start)
        at = start if _is_counting(sheet, sheet.head[start], body, numeric) else None
    if at is not None:
        start = at + 1
        start += start < len(rows) and all(_UNIT.fullmatch(c) for c in rows[start] if c)
    if start == len(rows):
        raise DlqError(f"{sheet.path} has a header, but no readings")
    if at is None and start and sheet.delimiter == ",":
        _refuse_split_decimals(sheet, sheet.head[start - 1], body)

    header = [] if at is None else rows[at]
    width = max(map(_filled_length, [header, *body]))
    names = [cell_at(header, i) for i in range(width)]
    names[0] = names[0].removeprefix("# ")  # as numpy writes it
    is_numeric = (is_numeric + [False] * width)[:width]
    return Outline(header, names, is_numeric, usual[-1] + 1, sheet.head[start][0])


def _refuse_split_decimals(sheet: Sheet, title: Row, body: list[list[str]]) -> None:
    line, names = title
    are_whole = all(cell.lstrip("-").isdecimal() for row in body for cell in row)
    if are_whole and len(body[0]) == 2 * len(names):
        raise sheet.error(
            line,
            f"it has {len(names)} cell(s) and the rows below have {len(body[0])}, so their commas "
            "may be decimal marks. Write numbers with a point, and name every column",
        )
