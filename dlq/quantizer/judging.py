"""Measures each output's error in the unit in which its user reads it.

An error becomes a share of something, and 40 dB is a share of a hundredth. That is 0.02 of a score,
two pixels of a box, or a hundredth of a value's spread.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dlq.core.accuracy import Figures
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.head import Head
from dlq.core.snr import EXACT_DB, Snr
from dlq.quantizer.calibration import is_ordinary
from dlq.quantizer.readings import Part, Unit, cells_that_count, in_pixels, parts_of, sigmoid

_WHOLE = {Unit.SCORE: 2.0, Unit.LOGIT: 2.0, Unit.PIXEL: 200.0}
_MANY_SAMPLES = 400
_DECIDING = 4.0  # a logit this far below the best, or below 0, decides nothing
_FEWEST_LOGITS, _HIGHEST_LOGIT = 16, 50.0
_FINEST_SPREAD = 2.0**-16  # of a column's values: below this, float32 itself rounds too coarsely
_SYNTHETIC_SPREAD = 0.25  # of their magnitude: real inputs may move what these hardly move
Values = Mapping[str, Array]


class _Verdict(NamedTuple):
    share: float
    noise: float  # as the share's square, but smooth enough to steer by
    column: int = 0
    largest: float = 0.0
    spread: float = 0.0
    unit: Unit = Unit.SCORE


def _decibels(share: float) -> float:
    if not math.isfinite(share):
        return -EXACT_DB
    return min(-20 * math.log10(share), EXACT_DB) if share else EXACT_DB


def _as_logits(exact: Array, actual: Array, is_softmax: bool = False) -> list[Array]:
    """The largest error in a score. Then the squared errors of the logits that could decide, their
    count, and how many are close calls."""
    best = exact.max(-1, keepdims=True)
    away = np.abs(exact - best * is_softmax)
    decides = (exact >= (best if is_softmax else np.minimum(best, 0)) - _DECIDING) & (away < 8)
    squares = np.square(np.where(decides, actual - exact, 0)).sum(-1)
    largest = np.abs(sigmoid(actual) - sigmoid(exact)).max(-1)
    return [largest, squares, decides.sum(-1), (away < 1.5).sum(-1) - is_softmax]


def _likely_worst(squares: Array, counts: Array, chances: Array) -> float:
    """In some hundred samples. Real errors have a longer tail than the normal distribution."""
    deviations = 1.2 * math.sqrt(2 * math.log(max(_MANY_SAMPLES * chances.mean(), 20)))
    return deviations * math.sqrt(squares.sum() / max(counts.sum(), 1))


class Judge:
    """Gathers the errors of all outputs.

    With `foresees`, a few samples stand for many: the worst error is also estimated from the usual
    one, and from logits, whose noise a confident score hides. `like` lends its spreads.
    """

    def __init__(
        self,
        graph: Graph,
        head: Head | None = None,
        foresees: bool = False,
        is_synthetic: bool = False,
        like: "Judge | None" = None,
        of_indices: bool = False,
    ) -> None:
        self.graph, self.head, self.parts = graph, head, parts_of(graph, head, of_indices)
        self.foresees, self.is_synthetic, self.like = foresees, is_synthetic, like
        self.outputs = {part.output: part.tensor for part in self.parts}
        scorers = (part.scorer for part in self.parts if foresees)
        self._scorers = {node for node in scorers if node and not node.op.parts_in_float}
        self.tensors = {*self.outputs.values(), *(node.inputs[0] for node in self._scorers)}
        self.pooled, self.samples = defaultdict[str, Snr](Snr), 0
        self._rows = defaultdict[object, list[Array]](list)  # each is [figure][sample][column]
        self._first, self._moved, self._other_top = dict[str, Array](), set[str](), Counter[str]()

    def anew(self) -> "Judge":
        return Judge(self.graph, self.head, self.foresees, self.is_synthetic, self.like or self)

    @np.errstate(all="ignore")
    def add(self, exact: Values, actual: Values) -> None:
        if not (count := len(next(iter(exact.values())))):
            return
        self.samples += count
        exact, actual = (
            {n: v[n].reshape(count, -1) for n in self.tensors} for v in (exact, actual)
        )
        for name, tensor in self.outputs.items():
            own = exact[tensor]
            self.pooled[name].add(own, actual[tensor])
            self._other_top[name] += int((own.argmax(1) != actual[tensor].argmax(1)).sum())
            self._moved |= {name} if (own != self._first.setdefault(name, own[0])).any() else set()
        for node in self._scorers:
            row = getattr(node.op, "channels", 0)
            pair = (v[node.inputs[0]] for v in (exact, actual))
            x, y = (v.reshape(count, -1, row or v.shape[1]) for v in pair)
            self._rows[node].append(np.sum(_as_logits(x, y, row > 0), 2, keepdims=True))
        head = self.head
        counts = cells_that_count(self.graph, head, exact) if head else []
        for number, part in enumerate(self.parts):
            x, y = (v[part.tensor][:, part.places].astype(np.float64) for v in (exact, actual))
            counted = np.ones((count, 1, 1), bool)
            if head and part.field:
                grid, name = head.grids[part.field[0]], part.field[1]
                cells = (
                    in_pixels(head, grid, name, v.reshape(count, grid.cells, -1)) for v in (x, y)
                )
                x, y = (v.reshape(count, 1, -1) for v in cells)
                counted = counts[part.field[0]].repeat(x.shape[2] // grid.cells, 1)[:, None]
            elif head and part.unit is Unit.SCORE:
                x, y = x / head.full_score, y / head.full_score
            errors = np.where(counted, np.abs(y - x), 0)
            rows = [
                errors.max(2),
                np.square(errors).sum(2),
                np.broadcast_to(counted, x.shape).sum(2),
            ]
            if part.unit in (Unit.VALUE, Unit.LOGIT):
                rows += [*_as_logits(x, y), x.mean(2), x.var(2), x.min(2), x.max(2)]
            self._rows[number].append(np.array(rows))

    def _table(self, key: object) -> Array:
        self._rows[key] = [np.concatenate(self._rows[key], axis=1)]
        return self._rows[key][0]

    def _spreads(self, number: int) -> tuple[Array, Array, bool]:
        """Each column's centre and spread, which one outlier cannot inflate. Are they logits?"""
        if self.like:
            return self.like._spreads(number)
        means, variances, lows, highs = self._table(number)[7:]
        centre, size = np.median(means, axis=0), self.parts[number].places.shape[1]
        distances = np.sqrt(variances + np.square(means - centre))
        kept = is_ordinary(distances)
        spread = np.sqrt(np.square(distances * kept).sum(0) / kept.sum(0))
        magnitude = (np.maximum(-lows, highs) * kept).max(0)
        # A column that never moved has no spread, so the others and its own value must serve.
        has_moved = (spread > _FINEST_SPREAD / 8 * magnitude) & (len(means) * size >= 4)
        others = spread[has_moved].max(initial=0) or magnitude.max() or np.inf
        spread = np.where(has_moved, spread, np.maximum(magnitude, others))
        least = (_SYNTHETIC_SPREAD if self.is_synthetic else _FINEST_SPREAD) * magnitude
        # A detector's logits are many, and mostly far below the few near 0 that decide.
        are_logits = (centre < -2) & (highs.max(0) < np.minimum(_HIGHEST_LOGIT, -lows.min(0) / 2))
        return centre, np.maximum(spread, least), size >= _FEWEST_LOGITS and are_logits.all()

    def _verdicts(self, number: int, part: Part) -> list[_Verdict]:
        largest, squares, counts, *more = self._table(number)
        found, are_logits = [], part.unit is Unit.LOGIT

        def in_units(unit: Unit, worst: float, likely: float) -> _Verdict:
            share, likely = worst / _WHOLE[unit], likely / _WHOLE[unit]
            return _Verdict(max(share, likely * self.foresees), likely**2, 0, worst, 0, unit)

        if part.unit is Unit.VALUE:
            centre, spread, are_logits = self._spreads(number)
            # A sample far from the others is measured against its own distance.
            scales = np.maximum(spread**2, (more[5] + np.square(more[4] - centre)) / 9)
            noise = (squares / counts / scales).mean(0)
            at = int(noise.argmax())  # a NaN counts as the largest
            own = at, float(largest[:, at].max()), float(np.nan_to_num(spread[at], posinf=0))
            found.append(_Verdict(math.sqrt(noise[at]), noise[at], *own, Unit.VALUE))
        elif part.unit is not Unit.LOGIT:
            likely = _likely_worst(squares, counts, counts)
            if part.scorer in self._scorers:
                likely = _likely_worst(*self._table(part.scorer)[1:]) / 4  # the steepest slope
            found.append(in_units(part.unit, float(largest.max()), likely))
        if are_logits:
            found.append(in_units(Unit.LOGIT, float(more[0].max()), _likely_worst(*more[1:4]) / 4))
        return found

    @np.errstate(all="ignore")
    def _by_output(self) -> dict[str, list[_Verdict]]:
        verdicts, columns = defaultdict[str, list[_Verdict]](list), Counter[str]()
        for number, part in enumerate(self.parts if self.samples else ()):
            first = columns[part.output]
            own = self._verdicts(number, part)
            verdicts[part.output] += [v._replace(column=first + v.column) for v in own]
            columns[part.output] += len(part.places)
        return verdicts

    @property
    def noise(self) -> float:
        total = sum(each.noise for own in self._by_output().values() for each in own)
        return total if total < 1e6 else 1e6

    def figures(self) -> dict[str, Figures]:
        """By output. It is empty if no sample was added."""
        found = {}
        for name, verdicts in self._by_output().items():
            worst = min(verdicts, key=lambda each: _decibels(each.share))
            parts = [part for part in self.parts if part.output == name]
            port = next(port for port in self.graph.outputs if port.name == name)
            is_constant = self.samples > 1 and name not in self._moved
            is_constant &= math.isfinite(self.pooled[name].signal)
            scorer = parts[0].scorer if len(parts) == 1 else None
            is_ranked = scorer and getattr(scorer.op, "channels", 0) == parts[0].places.size > 1
            found[name] = Figures(
                judged_db=round(_decibels(worst.share), 1),
                pooled_db=round(self.pooled[name].db, 1),
                columns=sum(len(part.places) for part in parts) if worst.unit is Unit.VALUE else 1,
                worst_column=worst.column * (worst.unit is Unit.VALUE),
                largest_error=worst.largest if math.isfinite(worst.largest) else None,
                spread=worst.spread,
                is_score=worst.unit in (Unit.SCORE, Unit.LOGIT),
                is_state=any(
                    each.is_state and each.fed_by == port.name for each in self.graph.inputs
                ),
                is_constant=is_constant,
                is_zero=is_constant and not self._first[name].any(),
                samples=self.samples,
                other_top_class=self._other_top[name] if is_ranked else None,
                is_in_pixels=worst.unit is Unit.PIXEL,
            )
        return found
