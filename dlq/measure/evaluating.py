"""Classification accuracy beside the float model's."""

import csv
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.files import replacing
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.image import ImageInput
from dlq.data.datasets import bind
from dlq.data.labels import class_numbers
from dlq.data.sources import Source
from dlq.engines.engine import Runner
from dlq.measure.classes import Classifier, find_classifier
from dlq.measure.oracle import Oracle

Item = TypeVar("Item")
Result = TypeVar("Result")
_LARGEST_BATCH = 64


class Evaluated(Protocol):
    """What evaluation needs of a model, int16 or float."""

    @property
    def graph(self) -> Graph: ...
    @property
    def onnx(self) -> bytes: ...
    @property
    def image(self) -> ImageInput | None: ...


@dataclass(frozen=True)
class Evaluation:
    engine: str
    samples: int
    top1: float
    top5: float
    error_rate: float
    float_top1: float
    float_top5: float
    float_error_rate: float
    agreement: float  # of the two models' best classes
    classes: list[str]  # those that occur, as truth or as prediction
    confusion: list[list[int]]  # [true class][predicted class]


def _in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Few are in flight, so memory stays flat."""
    cores = os.cpu_count() or 1
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _truth(
    source: Source, samples: int, classifier: Classifier, names: Sequence[str]
) -> tuple[Array, list[str]]:
    """Each sample's class, and each class's name."""
    if source.labels is None:
        raise DlqError(
            f"{source.name} has no labels. Give a folder for each class with no pictures beside "
            "them, a CSV of files and labels, or an .npz with x and y"
        )
    labels = source.labels
    is_one_hot = labels.shape == (samples, classifier.count) and classifier.count > 1
    labels = labels.argmax(1) if is_one_hot else labels.ravel()
    if len(labels) != samples:
        raise DlqError(f"{source.name} has {samples} samples but {len(labels)} labels")
    distinct, inverse = np.unique(
        labels.astype(int) if labels.dtype == bool else labels, return_inverse=True
    )
    found = distinct.astype(str).tolist()
    numbers = class_numbers(found, names, classifier.count)
    shown = {number: label for label, number in numbers.items() if not label[:1].isdigit()}
    names = names or [shown.get(number, str(number)) for number in range(classifier.count)]
    return np.array([numbers[label] for label in found])[inverse], list(names)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


@contextmanager
def _results_table(path: Path | None) -> Iterator[Callable[[Iterable[str]], Any]]:
    if path is None:
        yield lambda row: None
        return
    with (
        replacing(path) as staged,
        staged.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(["sample", "label", "predicted", "float_predicted"])
        yield lambda row: table.writerow(map(_as_text, row))


def evaluate(
    bundle: Evaluated,
    runner: Runner,
    source: Source,
    names: Sequence[str],
    results_path: Path | None,
    advance: Callable[[int, int], None],
) -> Evaluation:
    graph = bundle.graph
    if (classifier := find_classifier(graph)) is None:
        raise DlqError(
            "eval needs a classifier, and no output of this model is one vector of scores"
        )
    samples, oracle = bind(source, graph.inputs, bundle.image), Oracle(bundle.onnx, graph)
    truth, names = _truth(source, len(samples), classifier, names)

    def rank(at: Sequence[int]) -> tuple[Sequence[int], Array, Array]:
        batch = samples.read(at)
        return at, classifier.rank(runner.run(batch)), classifier.rank(oracle.run(batch))

    hits, pairs = np.zeros(5), Counter[tuple[int, int]]()
    size = min(interpreter.batch_size(graph), _LARGEST_BATCH)
    with _results_table(results_path) as write_row:
        for at, ours, floats in _in_parallel(rank, samples.chunks(size)):
            right = truth[list(at), None]
            tops = [(ranks[:, :n] == right).sum() for ranks in (ours, floats) for n in (1, 5)]
            hits += [*tops, (ours[:, 0] == floats[:, 0]).sum()]
            for index, *classes in zip(at, right[:, 0], ours[:, 0], floats[:, 0], strict=True):
                pairs[classes[0], classes[1]] += 1
                sample = source.pictures[index] if source.pictures else index
                write_row([str(sample), *(names[number] for number in classes)])
            advance(at[-1] + 1, len(samples))

    top1, top5, float_top1, float_top5, agreement = (hits / len(samples)).tolist()
    present = sorted({number for pair in pairs for number in pair})
    return Evaluation(
        *(runner.name, len(samples), top1, top5, 1 - top1, float_top1, float_top5, 1 - float_top1),
        agreement,
        [names[number] for number in present],
        [[pairs[true, predicted] for predicted in present] for true in present],
    )
