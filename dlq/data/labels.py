"""Class names, and the CSV that labels pictures."""

import csv
from collections.abc import Sequence
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.data.pictures import SUFFIXES

_LABEL_COLUMNS = ("label", "class", "y", "target", "category")


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise DlqError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_class_names(path: Path) -> tuple[str, ...]:
    """One name on each line."""
    return tuple(line.strip() for line in _read_text(path).split("\n") if line.strip())


def read_label_table(path: Path) -> tuple[list[Path], list[str]]:
    """Each row's picture and label. Rows above the first picture are titles and the header."""
    lines = [line for line in _read_text(path).split("\n") if line.strip(" \t,;")]
    delimiter = max(",;\t|", key=lambda mark: sum(mark in line for line in lines))
    try:
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        ]
    except csv.Error as error:
        raise DlqError(f"{path} is not a CSV file: {error}") from None

    def is_picture(cell: str) -> bool:
        return Path(cell).suffix.lower() in SUFFIXES

    first = next((i for i, row in enumerate(rows) if any(map(is_picture, row))), None)
    if first is None:
        raise DlqError(f"{path} names no picture; each row needs a file name and a label")
    file_column = next(i for i, cell in enumerate(rows[first]) if is_picture(cell))
    header = [cell.lower() for cell in rows[first - 1]] if first else []
    others = [i for i, cell in enumerate(rows[first]) if cell and i != file_column]
    columns = [header.index(name) for name in _LABEL_COLUMNS if name in header][:1] or others
    if len(columns) != 1:
        raise DlqError(f"{path}: cannot tell which column holds the labels; name it 'label'")

    files, labels = [], []
    for row in rows[first:]:
        if len(row) <= max(file_column, columns[0]) or not (row[file_column] and row[columns[0]]):
            raise DlqError(f"{path}: the row {delimiter.join(row)!r} lacks a file name or a label")
        files.append(path.parent / row[file_column].replace("\\", "/"))
        labels.append(row[columns[0]])
        if not files[-1].is_file():
            raise DlqError(f"{path} names {files[-1]}, which does not exist")
    return files, labels


def _whole_number(label: str) -> int | None:
    try:
        number = float(label.replace(",", "."))
    except ValueError:
        return None
    return int(number) if number.is_integer() else None


def class_numbers(found: Sequence[str], names: Sequence[str], count: int) -> dict[str, int]:
    """The class of each label: by the model's names, by number, or else in sorted order."""
    known = {name.casefold(): i for i, name in enumerate(names)} | {
        n: i for i, n in enumerate(names)
    }
    if all(label in known or label.casefold() in known for label in found):
        return {label: known.get(label, known.get(label.casefold(), 0)) for label in found}
    numbers = {label: n for label in found if (n := _whole_number(label)) is not None}
    if len(numbers) == len(found):
        if outside := [label for label, number in numbers.items() if not 0 <= number < count]:
            raise DlqError(f"the data has label {outside[0]}, but the classes are 0 to {count - 1}")
        return numbers
    if numbers and not names:
        other = next(label for label in found if label not in numbers)
        raise DlqError(
            f"the labels mix numbers with {other!r}; mend it, or name all classes with --labels"
        )
    if names:
        unknown = [label for label in found if label.casefold() not in known]
        raise DlqError(f"the label {unknown[0]!r} is not among the model's class names")
    if len(found) != count:
        raise DlqError(
            f"the data has {len(found)} labels such as {found[0]!r}, "
            f"and the model {count} classes; "
            "say which is which with --labels FILE, one name on each line"
        )
    return {label: number for number, label in enumerate(sorted(found))}
