"""What each kind of evaluation offers: classes, regression."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from dlq.core.fixed import Array
from dlq.core.table import TableInput
from dlq.data.results import Cell


@dataclass(frozen=True)
class Counts:
    """What every evaluation reports."""

    engine: str
    samples: int
    saturated: int  # samples that ended in DLQ_ERROR_SATURATED
    out_of_range: int  # and in DLQ_ERROR_INPUT_RANGE
    table: TableInput | None  # how the data was read, if it is a table


Result = TypeVar("Result", bound=Counts, covariant=True)


class Tally(Protocol[Result]):
    @property
    def headings(self) -> Sequence[str]:
        """Of the rows that `add` returns."""

    def add(
        self, at: Sequence[int], ours: list[Array], floats: list[Array], is_good: Array
    ) -> Iterable[Sequence[Cell]]:
        """Counts a batch. Its rows for a table of results are made only if they are read."""

    def result(self, counts: Counts) -> Result: ...
