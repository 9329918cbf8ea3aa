"""Precision, recall and mean average precision at IoU 0.5, beside the float model's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Array
from dlq.core.head import Box, Head
from dlq.core.image import Placement
from dlq.data.annotations import Truth
from dlq.data.results import Cell
from dlq.engines.decoding import Decoder
from dlq.measure.tally import Counts

_LEAST_IOU, _LEAST_SCORE = 0.5, 0.001
_RECALLS = np.linspace(0, 1, 101)  # as in COCO's own evaluation


@dataclass(frozen=True)
class ClassBoxes:
    name: str
    objects: int
    ap50: float
    float_ap50: float


@dataclass(frozen=True)
class DetectionEvaluation(Counts):
    """A picture with an error status has no boxes. Precision is NaN if there are none at all."""

    objects: int
    min_score: float  # for precision and recall
    matched_by: str
    precision: float
    recall: float
    map50: float
    float_precision: float
    float_recall: float
    float_map50: float
    classes: list[ClassBoxes]  # those that the annotations hold
    notes: list[str]


def _fits(box: Array, truth: Truth, by_centre: bool) -> Array:
    """How well the box suits each true one. A crowd is measured by the share of the box within."""
    starts, sizes = truth.boxes[:, :2], truth.boxes[:, 2:]
    if by_centre:
        offsets = np.abs(box[:2] + box[2:] / 2 - starts - sizes / 2) / np.maximum(sizes, 1e-9)
        return 1 - offsets.max(1, initial=0)
    both = (np.minimum(starts + sizes, box[:2] + box[2:]) - np.maximum(starts, box[:2])).clip(0)
    either = box[2:].prod() + np.where(truth.is_crowd, 0, sizes.prod(1) - both.prod(1))
    return both.prod(1) / np.maximum(either, 1e-9)


class Matches:
    """One model's boxes, each with whether it found an object that no better one had."""

    def __init__(self, head: Head) -> None:
        self._head = head
        self._by_class: dict[int, list[tuple[float, bool]]] = defaultdict(list)

    def add(self, boxes: Sequence[Box], truth: Truth) -> list[int]:
        """Returns the right and the wrong boxes among those that pass the model's threshold."""
        is_free, counts = ~truth.is_crowd, [0, 0]
        for found in boxes:
            fits = _fits(found.box, truth, by_centre=self._head.form == "heat_map")
            is_near = (fits >= _LEAST_IOU) & (truth.classes == found.number)
            if is_right := bool((is_near & is_free).any()):
                is_free[np.argmax(fits * (is_near & is_free))] = False
            elif (is_near & truth.is_crowd).any():
                continue
            self._by_class[found.number].append((found.score, is_right))
            counts[not is_right] += found.score >= self._head.min_score
        return counts

    def average_precision(self, number: int, objects: int) -> float:
        ranked = sorted(self._by_class[number], key=lambda match: -match[0])
        right = np.cumsum([is_right for _, is_right in ranked])
        precisions = np.append(right / np.arange(1, len(right) + 1), 0)
        from_here_on = np.maximum.accumulate(precisions[::-1])[::-1]
        return float(from_here_on[np.searchsorted(right / objects, _RECALLS)].mean())


class BoxTally:
    headings = ("objects", "right", "wrong", "float_right", "float_wrong")

    def __init__(
        self,
        head: Head,
        decoder: Decoder,
        truths: Sequence[Truth],
        placements: Sequence[Placement],
        notes: list[str],
    ) -> None:
        self._head, self._decoder, self._notes = head, decoder, notes
        self._truths, self._placements = truths, placements
        self._ours, self._floats, self._totals = Matches(head), Matches(head), np.zeros(4)
        # A lower threshold would join a heat map's objects.
        self._least = (
            head.min_score if head.form == "heat_map" else min(_LEAST_SCORE, head.min_score)
        )

    def add(
        self, at: Sequence[int], ours: list[Array], floats: list[Array], is_good: Array
    ) -> Iterable[Sequence[Cell]]:
        rows = []
        for i, index in enumerate(at):
            truth, placed = self._truths[index], self._placements[index]
            found, expected = (
                self._decoder.boxes([y[i] for y in outputs], placed, self._least)
                for outputs in (ours, floats)
            )
            counts = self._ours.add(found if is_good[i] else [], truth)
            counts += self._floats.add(expected, truth)
            self._totals += counts
            rows.append([int((~truth.is_crowd).sum()), *counts])
        return rows

    def result(self, counts: Counts) -> DetectionEvaluation:
        objects = Counter(n for t in self._truths for n in t.classes[~t.is_crowd].tolist())
        classes = [
            ClassBoxes(
                self._decoder.names[number],
                count,
                self._ours.average_precision(number, count),
                self._floats.average_precision(number, count),
            )
            for number, count in sorted(objects.items())
        ]
        right, wrong = self._totals.reshape(2, 2).T
        with np.errstate(invalid="ignore"):
            precisions, recalls = right / (right + wrong), right / objects.total()
            means = sum((np.array([c.ap50, c.float_ap50]) for c in classes), np.zeros(2)) / len(
                classes
            )
        return DetectionEvaluation(
            **vars(counts),
            objects=objects.total(),
            min_score=self._head.min_score,
            matched_by="centre" if self._head.form == "heat_map" else f"IoU {_LEAST_IOU}",
            precision=float(precisions[0]),
            recall=float(recalls[0]),
            map50=float(means[0]),
            float_precision=float(precisions[1]),
            float_recall=float(recalls[1]),
            float_map50=float(means[1]),
            classes=classes,
            notes=self._notes,
        )
