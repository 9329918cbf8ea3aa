"""The CSV that labels pictures."""

from collections import Counter
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.core.table import ColumnChoice
from dlq.data import cells
from dlq.data.columns import listed
from dlq.data.headers import cell_at
from dlq.data.pictures import is_picture_name
from dlq.data.sheets import Row, Sheet, column_title

_FILE_NAMES = ("file", "filename", "file_name", "file name", "path", "image", "picture", "name")


def names_pictures(sheet: Sheet) -> bool:
    return any(is_picture_name(cell) for _, row in sheet.head[-20:] for cell in row)


def _find_header(sheet: Sheet, file_column: int) -> tuple[list[str], int]:
    """The header, if any, and the line at which the pictures begin.

    A row above the first picture that reads like the rows below is no title, and is not dropped.
    """
    first = next(
        i for i, (_, row) in enumerate(sheet.head) if is_picture_name(cell_at(row, file_column))
    )
    known = {cell for _, row in sheet.head[first:] for cell in row if cell}

    def is_header(row: list[str]) -> bool:
        is_entry = any(cell in known or cells.is_number(cell) for cell in row)
        return not is_entry and not Path(cell_at(row, file_column)).suffix

    def is_certain(row: list[str]) -> bool:
        return any(cells.is_heading(cell) or cells.plain(cell) in _FILE_NAMES for cell in row)

    above: list[Row] = [
        (line, row)
        for line, row in sheet.head[:first]
        if cell_at(row, file_column) and sum(map(bool, row)) > 1
    ]
    headers = [
        (is_certain(row), line, row) for line, row in above if is_header(row) or is_certain(row)
    ]
    _, header_line, header = max(headers, default=(False, 0, []))
    return header, next((line for line, _ in above if line > header_line), sheet.head[first][0])


def _label_column(
    sheet: Sheet, header: list[str], rows: list[Row], file_column: int, target: ColumnChoice | None
) -> int:
    names = list(map(cells.plain, header))
    if target is not None:
        entry, *more = listed(target, header)
        if more or (isinstance(entry, str) and names.count(cells.plain(entry)) != 1):
            raise DlqError(f"--target must name one column of {sheet.path}, which has {header}")
        return entry - 1 if isinstance(entry, int) else names.index(cells.plain(entry))
    # Beside an x, a y is a position.
    for name in (*cells.LABEL_NAMES, *["y"] * ("x" not in names)):
        if names.count(name) == 1:
            return names.index(name)

    def is_index(column: int) -> bool:
        name, found = cell_at(names, column), [cell_at(row, column) for _, row in rows]
        if header:
            return not name or bool(cells.INDEX_NAMES.fullmatch(name))
        counts = (list(map(str, range(start, start + len(found)))) for start in (0, 1))
        return column == 0 and len(rows[0][1]) > 2 and found in counts

    filled = {i for _, row in rows for i, cell in enumerate(row) if cell.strip()} - {file_column}
    others = [column for column in sorted(filled) if len(filled) == 1 or not is_index(column)]
    if len(others) != 1:
        choices = " or ".join(cell_at(header, column) or str(column + 1) for column in others)
        raise DlqError(
            f"{sheet.path}: cannot tell which column holds the labels. Name it 'label', or say "
            f"which with --target {choices}".strip()
        )
    return others[0]


def read_label_table(sheet: Sheet, target: ColumnChoice | None) -> tuple[list[Path], list[str]]:
    """Each row's picture and label."""
    places = (i for _, row in sheet.head for i, cell in enumerate(row) if is_picture_name(cell))
    file_column = Counter(places).most_common(1)[0][0]
    header, first_line = _find_header(sheet, file_column)
    rows = [
        (line, row)
        for line, row in sheet.rows(first_line)
        if [cell.strip() for cell in row] != header and not row[0].startswith("# ")
    ]
    strangers = [
        f"{name!r} in row {line}"
        for line, row in rows
        if (name := cell_at(row, file_column)) and not is_picture_name(name)
    ]
    if strangers:
        raise DlqError(
            f"{sheet.path} names {', '.join(strangers[:5])}{', and more' * (len(strangers) > 5)}. "
            "dlq reads pictures that end in .jpg, .png and the like; convert or rename the others"
        )
    label_column = _label_column(sheet, header, rows, file_column, target)

    files, labels = [], []
    for line, row in rows:
        for column in (file_column, label_column):
            if not cell_at(row, column):
                title = column_title(column + 1, cell_at(header, column))
                raise sheet.error(line, "the cell is empty", title)
        files.append(sheet.path.parent / cell_at(row, file_column).replace("\\", "/"))
        labels.append(cell_at(row, label_column))
        if not files[-1].is_file():
            raise sheet.error(line, f"{files[-1]} does not exist")
    return files, labels
