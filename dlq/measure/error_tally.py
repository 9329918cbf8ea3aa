"""A regression's errors, in the outputs' own units, beside the float model's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Port
from dlq.data.cells import read_numbers
from dlq.data.results import Cell
from dlq.data.sources import Targets
from dlq.measure.tally import Counts


@dataclass(frozen=True)
class OutputErrors:
    name: str
    mae: float
    rmse: float
    max_error: float
    float_mae: float
    float_rmse: float
    float_max_error: float
    max_difference: float  # between the two models


@dataclass(frozen=True)
class RegressionEvaluation(Counts):
    """A sample with an error status is left out of both models' figures."""

    outputs: list[OutputErrors]


def value_names(ports: Sequence[Port]) -> list[str]:
    return [
        port.name if port.size == 1 else f"{port.name}[{i}]"
        for port in ports
        for i in range(port.size)
    ]


def _judged_outputs(ports: Sequence[Port], width: int, data: str) -> list[int]:
    if sum(port.size for port in ports) == width:
        return list(range(len(ports)))
    if len(alike := [i for i, port in enumerate(ports) if port.size == width]) == 1:
        return alike
    sizes = ", ".join(f"{port.name!r} has {port.size}" for port in ports)
    raise DlqError(
        f"{data} has {width} true value(s) for each sample, which are no classes of this model "
        f"and match none of its outputs: {sizes}. In a table, choose them with --target"
    )


class ErrorTally:
    def __init__(self, targets: Targets, ports: Sequence[Port], data: str) -> None:
        if targets.words and not targets.has_numeric_words:
            raise DlqError(
                f"{data} has labels such as {targets.words[0]!r}, but no output of this model is "
                "one vector of scores"
            )
        self._targets, self._judged = targets, _judged_outputs(ports, targets.width, data)
        self._values = read_numbers([word.replace(",", ".") for word in targets.words], ".")
        self._names = list(targets.names) or value_names([ports[i] for i in self._judged])
        self.headings = [
            f"{k}{name}" for name in self._names for k in ("", "predicted ", "float_predicted ")
        ]
        # For our model, the float one, and the difference between them.
        self._sums, self._squares, self._largest = np.zeros((3, 3, targets.width))
        self._count = 0

    def add(
        self, at: Sequence[int], ours: list[Array], floats: list[Array], is_good: Array
    ) -> Iterable[Sequence[Cell]]:
        truth = self._targets.read(at)
        truth = self._values[truth.astype(int)] if self._targets.words else truth
        own, exact = (
            np.hstack([outputs[i].reshape(len(at), -1) for i in self._judged]).astype(float)
            for outputs in (ours, floats)
        )
        errors = np.abs([own - truth, exact - truth, own - exact])[:, is_good]
        self._sums += errors.sum(1)
        self._squares += np.square(errors).sum(1)
        self._largest = np.maximum(self._largest, errors.max(1, initial=0))
        self._count += errors.shape[1]
        cells = np.stack([truth, np.where(is_good[:, None], own, np.nan), exact], 2)
        return (row.ravel().tolist() for row in cells)

    def result(self, counts: Counts) -> RegressionEvaluation:
        count = self._count or np.nan
        largest = self._largest if self._count else self._largest * np.nan
        figures = np.stack([self._sums / count, np.sqrt(self._squares / count), largest], 1)
        columns = np.vstack([figures[0], figures[1], largest[2:]]).T.tolist()
        outputs = [OutputErrors(name, *row) for name, row in zip(self._names, columns, strict=True)]
        return RegressionEvaluation(**vars(counts), outputs=outputs)
