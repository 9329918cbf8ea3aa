"""Cuts tables of readings into a model's samples."""

import bisect
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.table import TableColumn, TableInput, TableOptions
from dlq.data.cells import plain
from dlq.data.columns import Choice, choose_columns, listed, starts_with_clock
from dlq.data.needs import Needs
from dlq.data.sheets import Sheet
from dlq.data.tables import Column, Table


def _layout(
    needs: Needs,
    features: Sequence[TableColumn],
    targets: Sequence[TableColumn],
    options: TableOptions,
) -> TableInput:
    window = needs.window_for(len(features), options.window)
    if window is None:
        is_series = options.window is None and needs.size % len(features) == 0
        hint = f". If a sample spans several rows, give --window {needs.size // len(features)}"
        raise DlqError(
            f"{len(features)} column(s) are chosen, but the model takes "
            f"{needs.describe(options.window)}{hint * is_series}"
        )
    is_by_feature = needs.is_by_feature(len(features), window)
    return TableInput(tuple(features), tuple(targets), window, options.hop or window, is_by_feature)


def stated_layout(needs: Needs, options: TableOptions) -> TableInput | None:
    """What the options say where there is no table to look at."""
    if options == TableOptions():
        return None
    features, targets = (
        [TableColumn(e, 0) if isinstance(e, str) else TableColumn("", e) for e in listed(choice)]
        if choice is not None
        else []
        for choice in (options.columns, options.target)
    )
    if options.hop and not (features or options.window):
        raise DlqError("--hop needs --window, or a table to calibrate on")
    features = features or [TableColumn("", 0)] * max(needs.size // (options.window or 1), 1)
    return _layout(needs, features, targets, options)


def _first_spellings(column: Column) -> Array:
    """For each of its words, the number of the first that differs only in case or spaces."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(plain(word), at) for word, at in column.words.items()])


@dataclass(frozen=True)
class _Part:
    """One file."""

    table: Table
    choice: Choice
    labels: Sequence[Column]  # the columns that may hold its labels
    file_label: str


class Recordings:
    """Keeps the features, and each sample's last row and target, in temporary files."""

    def __init__(
        self,
        paths: Sequence[Path],
        file_labels: Sequence[str],
        needs: Needs,
        options: TableOptions,
        known: TableInput | None,
    ) -> None:
        self._holder, self._needs = tempfile.TemporaryDirectory(prefix="dlq-"), needs
        self._parts: list[_Part] = []
        if known and options.window in (None, known.window):
            is_same = options.columns is None or options.window is not None
            is_same = is_same or len(listed(options.columns or ())) == len(known.features)
            if is_same:
                options = replace(options, window=known.window, hop=options.hop or known.hop)
        elif known and options.columns is None:
            known = None  # another window takes other columns
        for number, (path, label) in enumerate(zip(paths, file_labels, strict=True)):
            table = Table(Sheet(path), self._file(str(number)))
            chosen = choose_columns(
                table, needs, options.columns, options.target, options.window, known, bool(label)
            )
            self._parts.append(_Part(table, *chosen, label))
            if number == 0:
                self.layout = known = self._layout_of(self._parts[0], options, known)
                options = replace(options, window=known.window)
            elif len(chosen[0].features) != len(self.layout.features):
                raise DlqError(f"{path} has other columns than {paths[0]}")
        self._first_rows = list(accumulate((t.row_count for t in self.tables), initial=0))
        self.words: dict[str, int] = {}  # of the labels, where they are text
        self._settle_targets()
        self.count = self._cut()

    def _layout_of(
        self, part: _Part, options: TableOptions, known: TableInput | None
    ) -> TableInput:
        features, targets = (
            [TableColumn(column.name, column.number) for column in columns]
            for columns in (part.choice.features, part.choice.targets)
        )
        return replace(
            _layout(self._needs, features, targets, options),
            width=len(part.table.columns),
            starts_with_clock=starts_with_clock(part.table),
        )

    @property
    def tables(self) -> list[Table]:
        return [part.table for part in self._parts]

    def _file(self, name: str) -> Path:
        return Path(self._holder.name, name)

    def _settle_targets(self) -> None:
        """Missing or bad targets matter only to `eval`, so their error waits until then."""
        self._no_targets: DlqError | None = None
        kinds = set()
        for part in self._parts:
            targets = part.choice.targets
            if not targets and not part.file_label:
                others = " or ".join(c.name or str(c.number) for c in part.labels[:6])
                self._no_targets = DlqError(
                    f"{part.table.path} does not show which column holds the label or the true "
                    f"value. Name it with --target{f', such as {others}' * bool(others)}"
                )
            self._no_targets = self._no_targets or next(
                (c.problem for c in targets if c.problem), None
            )
            kinds.add(tuple(column.is_numeric for column in targets) or (False,))
        self._are_words = any(False in kind for kind in kinds)
        self._target_count = max(map(len, kinds))
        if self._target_count > 1 and (len(kinds) > 1 or self._are_words):
            self._no_targets = DlqError("several targets must be numbers, in every file")

    def _targets(self, part: _Part, values: Array) -> Array:
        if self._no_targets:
            return np.zeros((len(values), 0))
        targets = part.choice.targets
        found = values[:, [column.number - 1 for column in targets]]
        if not self._are_words:
            return found
        if not targets:
            return np.full(
                (len(values), 1), self.words.setdefault(part.file_label, len(self.words))
            )
        distinct, inverse = np.unique(found, return_inverse=True)
        own = list(targets[0].words)
        spelled = (own[int(value)] if own else f"{value:.15g}" for value in distinct)
        codes = np.array([self.words.setdefault(word, len(self.words)) for word in spelled], int)
        return codes[inverse].reshape(-1, 1)

    def _dividers(self, part: _Part) -> list[int]:
        """The columns at whose changes a recording ends."""
        if self.layout.window == 1:
            return []
        needs = self._needs
        has_classes = needs.class_count > 2 or any(port.size > 1 for port in needs.outputs)
        is_label = len(part.choice.targets) <= 1
        labels = [
            column
            for column in part.labels
            if is_label and (needs.could_be_classes(column) or (has_classes and column.is_whole))
        ]
        for column in labels:
            if column.problem:
                raise column.problem
        return [column.number - 1 for column in labels]

    def _window_ends(self, part: _Part) -> Iterator[tuple[Array, Array]]:
        """Each chunk of a table, with the rows in it at which a window ends."""
        dividers, first, start = self._dividers(part), 0, 0
        before = np.full((1, len(dividers)), np.nan)
        captures = part.table.capture_starts(self.layout.window)
        spellings = [_first_spellings(part.table.columns[number]) for number in dividers]
        for values in part.table.chunks():
            rows, labels = first + np.arange(len(values)), values[:, dividers]
            for column, same in zip(labels.T, spellings, strict=True):
                column[:] = same[column.astype(int)] if len(same) else column
            begins = (np.diff(labels, axis=0, prepend=before) != 0).any(1)
            begins |= np.isin(rows, captures)
            starts = np.maximum.accumulate(np.where(begins, rows, start))
            beyond = rows - starts - (self.layout.window - 1)
            yield values, np.flatnonzero((beyond >= 0) & (beyond % self.layout.hop == 0))
            first, start, before = first + len(values), starts[-1], labels[-1:]

    def _cut(self) -> int:
        count, first = 0, 0
        with ExitStack() as files:
            features, ends, targets = (
                files.enter_context(self._file(name).open("wb"))
                for name in ("features", "ends", "targets")
            )
            for part in self._parts:
                chosen = [column.number - 1 for column in part.choice.features]
                for values, last_rows in self._window_ends(part):
                    features.write(values[:, chosen].tobytes())
                    ends.write((first + last_rows).astype(np.int64).tobytes())
                    targets.write(self._targets(part, values[last_rows]).astype(float).tobytes())
                    count, first = count + len(last_rows), first + len(values)
        if not count:
            raise DlqError(
                f"{self.tables[0].path} gives no sample: the model takes {self.layout.window} "
                "rows at a time, and no recording has that many with one label"
            )
        return count

    def last_rows(self) -> Array:
        """Of each sample, counted through all files."""
        return np.memmap(self._file("ends"), np.int64, "r")

    @property
    def starts(self) -> list[int]:
        """The first sample of each file."""
        return np.searchsorted(self.last_rows(), self._first_rows[:-1]).tolist()

    def targets(self) -> Array:
        """[sample][target]. Where there are `words`, each is the number of one."""
        if self._no_targets:
            raise self._no_targets
        return np.memmap(self._file("targets"), float, "r").reshape(self.count, -1)

    def read(self, at: Sequence[int]) -> Array:
        """Samples as [sample][value]. Each call maps the files anew, so none stays in memory."""
        layout = self.layout
        rows = np.asarray(self.last_rows()[np.asarray(at)])[:, None] + np.arange(
            1 - layout.window, 1
        )
        features = np.memmap(self._file("features"), float, "r").reshape(-1, len(layout.features))
        windows = np.asarray(features[rows])
        return (windows.swapaxes(1, 2) if layout.is_by_feature else windows).reshape(len(at), -1)

    def place_of(self, sample: int) -> str:
        row = int(self.last_rows()[sample])
        number = bisect.bisect_right(self._first_rows, row) - 1
        table = self.tables[number]
        where = f"row {table.line_of(row - self._first_rows[number])} of {table.path}"
        return where if self.layout.window == 1 else f"the window that ends at {where}"
