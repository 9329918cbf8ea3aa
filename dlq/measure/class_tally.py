"""Classification accuracy beside the float model's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.data.labels import class_numbers, is_by_sorting
from dlq.data.results import Cell
from dlq.data.sources import Targets
from dlq.measure.classes import Classifier
from dlq.measure.tally import Counts

_FAR_BETTER, _LEAST_SAMPLES_PER_CLASS, _MOST_NAMES_SHOWN = 0.3, 2, 30


@dataclass(frozen=True)
class ClassEvaluation(Counts):
    """A sample with an error status counts as wrong, and is left out of the matrix."""

    top1: float
    top5: float
    error_rate: float
    float_top1: float
    float_top5: float
    float_error_rate: float
    agreement: float  # of the two models' best classes
    classes: list[str]  # those that occur, as truth or as prediction
    confusion: list[list[int]]  # [true class][predicted class]
    notes: list[str]


def holds_classes(targets: Targets, classifier: Classifier, names: Sequence[str]) -> bool:
    """Otherwise the targets are values, for a regression."""
    width = targets.width
    if targets.words:
        is_measured = classifier.threshold is not None and not names
        return not (is_measured and len(targets.words) > 2 and targets.has_numeric_words)
    if width > 1:  # one score for each class
        is_one_hot = all(
            np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all() for rows in targets.chunks()
        )
        return width == classifier.count and (is_one_hot or classifier.is_probability)
    if classifier.threshold is not None and not names:
        return all(np.isin(rows, (0, 1)).all() for rows in targets.chunks())
    return all((rows == np.rint(rows)).all() for rows in targets.chunks())


def _shown(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MOST_NAMES_SHOWN], *["..."] * (len(names) > _MOST_NAMES_SHOWN)])


class ClassTally:
    headings = ("label", "predicted", "float_predicted")

    def __init__(self, targets: Targets, classifier: Classifier, names: Sequence[str]) -> None:
        self._targets, self._classifier, self._notes = targets, classifier, []
        self._hits = np.zeros(5)
        self._pairs, self._float_pairs = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
        self._distinct: Array = np.zeros(0)
        for rows in targets.chunks():
            self._distinct = np.union1d(self._distinct, self._labels(rows))
            if len(self._distinct) > 100 * classifier.count:
                raise DlqError(f"the data has far more labels than the {classifier.count} classes")
        words = targets.words
        found = [words[int(v)] if words else str(int(v)) for v in self._distinct]
        # One score for each class is in the model's own order, whatever the classes' names.
        numbers = class_numbers(found, () if targets.width > 1 else names, classifier.count)
        self._classes = np.array([numbers[label] for label in found])
        shown = {number: label for label, number in numbers.items() if not label[:1].isdigit()}
        self._names = list(names or (shown.get(n, str(n)) for n in range(classifier.count)))
        if is_by_sorting(found, names):
            self._notes.append(
                "The model has no class names, so the labels were taken in sorted order: "
                f"{_shown(self._names)}. For another order, give --labels FILE."
            )

    @staticmethod
    def _labels(rows: Array) -> Array:
        return rows.argmax(1) if rows.shape[1] > 1 else rows[:, 0]

    def true_classes(self, at: Sequence[int]) -> Array:
        return self._classes[np.searchsorted(self._distinct, self._labels(self._targets.read(at)))]

    def add(
        self, at: Sequence[int], ours: list[Array], floats: list[Array], is_good: Array
    ) -> Iterable[Sequence[Cell]]:
        truth = self.true_classes(at)
        ranks = np.where(is_good[:, None], self._classifier.rank(ours), -1)
        float_ranks = self._classifier.rank(floats)
        best, float_best = ranks[:, 0], float_ranks[:, 0]
        tops = [(r[:, :n] == truth[:, None]).sum() for r in (ranks, float_ranks) for n in (1, 5)]
        self._hits += [*tops, (best == float_best).sum()]
        self._pairs.update(zip(truth[is_good].tolist(), best[is_good].tolist(), strict=True))
        self._float_pairs.update(zip(truth.tolist(), float_best.tolist(), strict=True))
        names = [*self._names, ""]
        return ([names[n] for n in row] for row in zip(truth, best, float_best, strict=True))

    def _better_order(self, samples: int, float_top1: float) -> list[str]:
        """A note, if the float model's answers fit another order of the labels far better."""
        label_of: dict[int, int] = {}
        taken, hits = set(), 0
        for (true, predicted), count in self._float_pairs.most_common():
            if true not in taken and predicted not in label_of:
                label_of[predicted], hits = true, hits + count
                taken.add(true)
        has_evidence = len(taken) > 1 and samples >= _LEAST_SAMPLES_PER_CLASS * len(self._distinct)
        if not has_evidence or hits / samples < float_top1 + _FAR_BETTER:
            return []
        order = [
            self._names[label_of[n]] if n in label_of else "?" for n in range(len(self._names))
        ]
        return [
            f"Another order of the classes fits far better, with {hits / samples:.0%} right: "
            f"{_shown(order)}. If the model was trained in that order, put those names in a "
            "file, one on each line, and give --labels FILE."
        ]

    def result(self, counts: Counts) -> ClassEvaluation:
        top1, top5, float_top1, float_top5, agreement = (self._hits / counts.samples).tolist()
        present = sorted({number for pair in self._pairs for number in pair})
        return ClassEvaluation(
            **vars(counts),
            top1=top1,
            top5=top5,
            error_rate=1 - top1,
            float_top1=float_top1,
            float_top5=float_top5,
            float_error_rate=1 - float_top1,
            agreement=agreement,
            classes=[self._names[number] for number in present],
            confusion=[[self._pairs[true, other] for other in present] for true in present],
            notes=self._notes + self._better_order(counts.samples, float_top1),
        )
