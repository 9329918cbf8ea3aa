"""Decides which columns of a table are features, and which the target. It never guesses.

The options come first, then what the model remembers, then the table itself, where only one
reading of it fits the model.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from dlq.core.errors import DlqError
from dlq.core.table import ColumnChoice, TableColumn, TableInput
from dlq.data import cells
from dlq.data.needs import Needs
from dlq.data.sheets import MOST_COLUMNS
from dlq.data.tables import Column, Table


@dataclass(frozen=True)
class Choice:
    features: Sequence[Column]
    targets: Sequence[Column]
    is_certain: bool = True


def listed(choice: ColumnChoice, names: Sequence[str] = ()) -> list[str | int]:
    """Each entry as a name or a number. Text that is one of `names` is never taken apart."""
    known = set(map(cells.plain, names))
    if isinstance(choice, str):
        choice = [choice] if cells.plain(choice) in known else choice.split(",")
    entries: list[str | int] = []
    for entry in choice if hasattr(choice, "__iter__") else [choice]:
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text := str(entry).strip())
        if not span or (isinstance(entry, str) and cells.plain(text) in known):
            entries.append(text)
        elif not 1 <= int(span[1]) <= int(span[2] or span[1]) <= MOST_COLUMNS:
            raise DlqError(f"{text!r} names no columns: their numbers count up from 1")
        else:
            entries += range(int(span[1]), int(span[2] or span[1]) + 1)
    if not entries or len(set(entries)) < len(entries):
        raise DlqError(f"{choice!r} must name at least one column, and none twice")
    return entries


def _names(columns: Sequence[Column]) -> str:
    names = [column.name or str(column.number) for column in columns]
    return ",".join(names if len(names) <= 20 else [*names[:10], "...", *names[-3:]])


def _named(table: Table, name: str) -> list[Column]:
    exact = [column for column in table.columns if name and column.name == name]
    return exact or [c for c in table.columns if name and cells.plain(c.name) == cells.plain(name)]


def _find(table: Table, entries: Sequence[str | int], advice: str) -> list[Column]:
    found = []
    for entry in entries:
        matches = (
            _named(table, entry) if isinstance(entry, str) else table.columns[entry - 1 : entry]
        )
        if len(matches) > 1:
            raise DlqError(f"{table.path} has several columns named {entry!r}; give their numbers")
        if not matches:
            has = f"{len(table.columns)} columns and no header"
            has = _names(table.columns) if table.outline.header else has
            raise DlqError(f"{table.path} has no column {entry!r}: it has {has}{advice}")
        found += matches
    return found


def _is_clock(column: Column) -> bool:
    """By its name. `t` may as well be a temperature, so a time must also rise."""
    name = cells.plain(column.name)
    is_time = cells.TIME_NAMES.fullmatch(name) and column.seldom_falls
    return bool(column.is_stamp or is_time or cells.INDEX_NAMES.fullmatch(name))


def _is_spare(table: Table, column: Column) -> bool:
    """A clock, an index, or nothing at all."""
    is_unnamed_index = column.number == 1 and table.outline.header and not column.name
    return _is_clock(column) or bool(is_unnamed_index) or not (column.filled or column.name)


def starts_with_clock(table: Table) -> bool:
    return table.columns[0].rises or _is_spare(table, table.columns[0])


def _recalled(table: Table, known: TableInput, wanted: Sequence[TableColumn]) -> list[Column]:
    """Remembered columns by their places, if this is the same table but for a leading clock."""
    shift = len(table.columns) - known.width
    is_short = table.row_count < 6 and not shift  # too few rows to show a clock
    if not is_short and shift != starts_with_clock(table) - known.starts_with_clock:
        return []
    places = [column.number + shift - 1 for column in wanted]
    is_inside = all(0 <= place < len(table.columns) for place in places)
    return [table.columns[place] for place in places] if known.width and is_inside else []


def _remembered_features(table: Table, needs: Needs, known: TableInput) -> list[Column]:
    names = [column.name for column in known.features]
    is_named = any(c.is_numeric and c.name and not c.name.isdecimal() for c in table.columns)
    is_named = is_named or all(_named(table, name) for name in names)
    if (
        is_named
        and all(names)
        and not all(map(str.isdecimal, names))
        and len(set(names)) == len(names)
    ):
        advice = f". The model takes {known}; if they have other names here, give --columns"
        return _find(table, names, advice)
    numbers = [column.number for column in known.features]
    if not known.width and all(numbers):  # given as numbers, with no table
        return _find(table, numbers, "")
    found = _recalled(table, known, known.features)
    labels = _recalled(table, known, known.targets) if len(known.targets) == 1 else []
    has_moved = needs.is_classifier and not all(map(needs.could_be_classes, labels))
    if found and not has_moved and all(column.is_numeric for column in found):
        return found
    if numbers != sorted(numbers):
        raise DlqError(f"{table.path} does not show where {known} are; give --columns")
    return []


def _named_targets(table: Table, known: TableInput | None) -> list[Column]:
    remembered = [_named(table, column.name) for column in known.targets] if known else []
    if remembered and all(len(found) == 1 for found in remembered):
        return [found[0] for found in remembered]
    return [column for column in table.columns if cells.plain(column.name) in cells.LABEL_NAMES]


def _text_labels(columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if not c.is_numeric and 2 * c.filled >= c.count]


def _readings(needs: Needs, free: list[Column], has_target: bool) -> Iterator[Choice]:
    """Each way to read the numeric columns, whether or not it fills the input."""
    output_names = {"y", *(cells.plain(port.name) for port in needs.outputs)}
    clocks = takewhile(lambda column: column.rises and cells.plain(column.name) != "x", free)
    for dropped in range(min(len(list(clocks)), 2) + 1):
        rest = free[dropped:]
        yield Choice(rest, [])
        if has_target or len(rest) < 2:
            continue
        for target, features in ((rest[-1], rest[:-1]), (rest[0], rest[1:])):
            if needs.could_be_classes(target) or cells.plain(target.name) in output_names:
                yield Choice(features, [target])
            elif target is rest[-1]:
                yield Choice(features, [target], is_certain=False)
        if 1 < (count := sum(port.size for port in needs.outputs)) < len(rest):
            yield Choice(rest[:-count], rest[-count:], is_certain=False)


def _only_reading(
    table: Table, needs: Needs, window: int | None, free: list[Column], has_target: bool
) -> Choice:
    fitting = [
        choice
        for choice in _readings(needs, free, has_target)
        if choice.features and needs.window_for(len(choice.features), window)
    ]
    certain = [choice for choice in fitting if choice.is_certain]
    rivals = certain if needs.is_classifier else fitting
    if certain and len({tuple(choice.features) for choice in rivals}) == 1:
        return certain[0]
    if fitting:
        ways = (
            f"--target {_names(c.targets)}" if c.targets else f"--columns {_names(c.features)}"
            for c in fitting
        )
        raise DlqError(
            f"{table.path} does not show which columns are the model's input. Say so with "
            f"--columns or --target, such as {' or '.join(dict.fromkeys(ways))}"
        )
    for column in free:
        if column.problem:
            raise column.problem
    is_series = window is None and 0 < len(free) < needs.size and needs.size % len(free) == 0
    raise DlqError(
        f"{table.path} has {len(free)} columns of readings ({_names(free)}), but the model takes "
        f"{needs.describe(window)}. "
        + (
            f"If a sample spans several rows, give --window {needs.size // len(free)}"
            if is_series
            else "Choose them with --columns, and give --window if a sample spans several rows"
        )
    )


def _left_over_targets(needs: Needs, numeric: list[Column]) -> list[Column]:
    """Of the numbers that are no features, those that the model could be predicting."""
    others = [c for c in numeric if not (c.number == 1 and c.rises)]
    has_single_value = any(port.size == 1 for port in needs.outputs)
    if len(others) == 1 and has_single_value:
        return others
    classes = list(filter(needs.could_be_classes, others))
    return classes if len(others) == 1 or needs.is_classifier else []


def choose_columns(
    table: Table,
    needs: Needs,
    columns: ColumnChoice | None,
    target: ColumnChoice | None,
    window: int | None,
    known: TableInput | None,
    has_file_label: bool,
) -> tuple[Choice, Sequence[Column]]:
    """Also returns every column that may be the label, where the target stays open."""
    names = table.outline.names
    targets = [] if target is None else _find(table, listed(target, names), "")
    ports = [port.name for port in needs.inputs]
    features: Sequence[Column] = []
    if columns is not None:
        features = _find(table, listed(columns, names), "")
    elif known:
        features = _remembered_features(table, needs, known)
    elif len(ports) == needs.size > 1 and all(_named(table, name) for name in ports):
        features = _find(table, ports, "")
    if both := [column for column in targets if column in features]:
        raise DlqError(f"{table.path}: {both[0]} is both a feature and the target")

    taken = set(features)
    labels = targets or [c for c in _named_targets(table, known) if c not in taken]
    if known and features and not labels and not table.outline.header:
        labels = [c for c in _recalled(table, known, known.targets) if c not in taken]
    is_settled = bool(targets) or (known is not None and len(labels) == len(known.targets))
    free = [c for c in table.columns if not (c in taken or c in labels or _is_spare(table, c))]
    labels = labels or _text_labels(free)
    numeric = [column for column in free if column.is_numeric]
    if not features:
        reading = _only_reading(table, needs, window, numeric, has_target=bool(labels))
        features, labels = reading.features, labels or list(reading.targets)
    elif not (labels or has_file_label):
        labels = _left_over_targets(needs, numeric)

    for column in features:
        if not column.is_numeric:
            raise DlqError(f"{table.path}: {column} holds text, and a feature must be a number")
        if column.problem:
            raise column.problem
    return Choice(features, labels if is_settled or len(labels) == 1 else []), labels
