"""How the rows of a table of readings become a model's input."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlq.core.errors import DlqError
from dlq.core.stored import stored

# Names, or numbers that count from 1. One string may list them with commas, and with ranges: 2-14.
ColumnChoice = str | int | Sequence[str | int]


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What the user says about a table. None leaves it to the model, or to the table itself."""

    columns: ColumnChoice | None = None
    target: ColumnChoice | None = None
    window: int | None = None
    hop: int | None = None

    def __post_init__(self) -> None:
        for name in ("window", "hop"):
            rows = getattr(self, name)
            if rows is not None and not (rows == int(rows) and 1 <= rows < 1 << 30):
                raise DlqError(f"--{name} must be a whole number of rows, 1 or more")

    @property
    def table(self) -> "TableOptions":
        """These options alone, from a class that adds others."""
        return TableOptions(
            columns=self.columns, target=self.target, window=self.window, hop=self.hop
        )


@stored("TableColumn")
@dataclass(frozen=True)
class TableColumn:
    name: str  # empty if its table had no header
    number: int  # from 1; 0 if no table was seen

    def __str__(self) -> str:
        return self.name or f"column {self.number}"


@stored("TableInput")
@dataclass(frozen=True)
class TableInput:
    """What a model remembers of the table that it was calibrated on."""

    features: tuple[TableColumn, ...]
    targets: tuple[TableColumn, ...]
    window: int  # rows in one sample
    hop: int  # rows from one sample's start to the next one's
    is_by_feature: bool  # the input holds all of one feature's values, then the next one's
    # To recognise the same table without its header:
    width: int = 0
    starts_with_clock: bool = False

    @property
    def feature_names(self) -> list[str]:
        return [
            str(column) if column.name or column.number else f"value {place}"
            for place, column in enumerate(self.features, 1)
        ]

    def __str__(self) -> str:
        names = self.feature_names
        shown = names if len(names) <= 16 else [*names[:8], "...", *names[-2:]]
        windows = f", in windows of {self.window} rows, {self.hop} apart" * (self.window > 1)
        return ", ".join(shown) + windows
