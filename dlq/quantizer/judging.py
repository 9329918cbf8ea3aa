"""Judges an output as its user reads it.

One SNR over a whole output counts an offset as signal, and lets a large column hide a small one.
So each column or channel is measured against its own spread, and a score by its largest error.
"""

import math
from dataclasses import dataclass

import numpy as np

from dlq.core.accuracy import Figures
from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node
from dlq.core.moments import Moments
from dlq.core.snr import EXACT_DB, Snr
from dlq.ops.boundary import Write

_LONGEST_ROW = 64  # in a vector up to this long, each value may have its own unit
_FEWEST_FOR_SPREAD = 4
_FLOAT_NOISE = 2.0**-19  # a column that moves less than this is constant but for rounding
_FINEST_SPREAD = 2.0**-16  # of a column's values: below this, float32 itself rounds too coarsely
# What an error in a score is compared with. 40 dB then allows 0.02, or less if all are small.
_SCORE_SCALES = (0.25, 2.0)
# A detector's logits: many, and mostly far below the few near 0 that decide.
_FEWEST_LOGITS, _HIGHEST_LOGIT = 16, 50.0
_DECIDING_LOGIT = 1.0  # within this of 0, an error counts with the Sigmoid's steepest slope


def judged_tensors(graph: Graph) -> dict[str, str]:
    """For each output, the tensor that measures it. An index is judged by the scores behind it."""
    judged = {}
    for port in graph.outputs:
        node = graph.producers[port.tensor]
        while port.is_integer and not node.op.is_index and node.inputs[0] in graph.producers:
            node = graph.producers[node.inputs[0]]
        judged[port.name] = node.inputs[0] if node.op.is_index else port.tensor
    return judged


def scoring_node(graph: Graph, tensor: str) -> Node | None:
    """The Softmax or Sigmoid whose values the tensor holds."""
    node = graph.producers.get(tensor)
    while node and node.op.only_copies:
        node = graph.producers.get(node.inputs[0])
    return node if node and node.op.is_score else None


@dataclass(frozen=True, eq=False)
class Columns:
    """The sets of a tensor's elements that share a unit."""

    of_element: Array
    is_score: Array
    is_vector: bool
    is_state: bool = False  # only the model reads it, so it is judged as a whole

    @staticmethod
    def of(graph: Graph, tensor: str) -> "Columns":
        size = graph.tensors[tensor].size
        port = next((port for port in graph.outputs if port.tensor == tensor), None)
        parts = [
            (node.inputs[0], node.op.map.flat())
            for node in graph.nodes
            if node.output == tensor and isinstance(node.op, Write)
        ] or [(tensor, np.arange(size))]
        is_vector = port is not None and size == max(port.shape, default=1)
        of_element, is_score = np.zeros(size, int), list[bool]()
        for source, places in parts:
            is_row = is_vector and size <= _LONGEST_ROW
            count = len(places) if is_row else graph.tensors[source].shape[2]
            own = np.arange(len(places)) % count
            if port and not is_vector and len(parts) == 1 and count not in port.shape:
                # The layer's channels are no axis of the output, so its shortest axis serves.
                count, axis = min((n, i) for i, n in enumerate(port.shape) if n > 1)
                own = np.unravel_index(places, port.shape)[axis]
            of_element[places] = len(is_score) + own
            is_score += [scoring_node(graph, source) is not None] * count
        states = {each.fed_by for each in graph.inputs if each.is_state}
        is_state = port is not None and port.name in states and len(graph.outputs) > len(states)
        return Columns(of_element, np.array(is_score), is_vector, is_state)


def _decibels(share: float) -> float:
    if not math.isfinite(share):
        return -EXACT_DB
    return min(-20 * math.log10(share), EXACT_DB) if share else EXACT_DB


class Judge:
    """Gathers one output's errors. `known` describes its values on more samples than are added."""

    def __init__(self, columns: Columns, known: Moments | None = None) -> None:
        self.columns, self.known, self.own = columns, known, known
        self.pooled, self.samples, self.other_top = Snr(), 0, 0
        self.squares, self.largest, self.deciding = np.zeros((3, len(columns.of_element)))

    def add(self, reference: Array, actual: Array) -> None:
        if not len(reference):
            return
        reference = reference.reshape(len(reference), -1).astype(np.float64)
        actual = actual.reshape(reference.shape)
        self.samples += len(reference)
        with np.errstate(all="ignore"):
            self.pooled.add(reference, actual)
            errors = np.abs(actual - reference)
            self.squares += np.square(errors).sum(0)
        self.largest = np.maximum(self.largest, errors.max(0))
        away = np.clip(np.abs(reference) - _DECIDING_LOGIT, 0, 80)
        deciding = errors / (2 + 2 * np.cosh(away))
        self.deciding = np.maximum(self.deciding, deciding.max(0))
        self.other_top += int(np.count_nonzero(reference.argmax(1) != actual.argmax(1)))
        if self.known is None:
            new = Moments.of(reference)
            self.own = self.own.merged(new) if self.own else new

    def _worst_in_column(self, errors: Array) -> Array:
        worst = np.zeros(len(self.columns.is_score))
        with np.errstate(invalid="ignore"):
            np.maximum.at(worst, self.columns.of_element, errors)
        return worst

    def _shares(self, moments: Moments) -> Array:
        """Each column's error, as a share of what it is compared with."""
        groups, is_score = self.columns.of_element, self.columns.is_score
        column, sizes = moments.pooled(groups), np.bincount(groups)
        spread = np.maximum(column.spread, _FINEST_SPREAD * column.magnitude)
        # A column that never moved has no spread, so the others and its own value must serve.
        is_known = (column.count >= _FEWEST_FOR_SPREAD) & (
            column.high - column.low > _FLOAT_NOISE * column.magnitude
        )
        others = spread[is_known].max() if is_known.any() else column.magnitude.max()
        spread = np.where(is_known, spread, np.maximum(column.magnitude, others or np.inf))
        shares = np.sqrt(np.bincount(groups, self.squares) / (sizes * self.samples)) / spread

        is_logit = (sizes >= _FEWEST_LOGITS) & (column.mean < -2)
        is_logit &= column.high < np.minimum(_HIGHEST_LOGIT, -column.low / 2)
        is_logit &= is_logit.mean() >= 0.5  # a few such columns are only negative offsets
        as_scores = self._worst_in_column(self.deciding) / _SCORE_SCALES[1]
        shares = np.maximum(shares, np.where(is_logit, as_scores, 0))
        scale = np.clip(4 * column.high[is_score].max(initial=0), *_SCORE_SCALES)
        return np.where(is_score, self._worst_in_column(self.largest) / scale, shares)

    def figures(self) -> Figures:
        moments, columns = self.own, self.columns
        assert moments and self.samples
        shares = self._shares(moments)
        worst = int(shares.argmax())  # a NaN counts as the largest
        is_constant = bool(moments.count[0] > 1 and (moments.low == moments.high).all())
        is_constant &= math.isfinite(self.pooled.signal)
        db = self.pooled.db if columns.is_state and not is_constant else _decibels(shares[worst])
        is_ranked = columns.is_vector and len(shares) > 1 and bool(columns.is_score.all())
        largest = float(self._worst_in_column(self.largest)[worst])
        return Figures(
            judged_db=round(db, 1),
            pooled_db=round(self.pooled.db, 1),
            columns=len(shares),
            worst_column=worst,
            largest_error=largest if math.isfinite(largest) else None,
            spread=float(moments.pooled(columns.of_element).spread[worst]),
            is_score=bool(columns.is_score[worst]),
            is_state=columns.is_state,
            is_constant=is_constant,
            is_zero=is_constant and not moments.magnitude.any(),
            samples=self.samples,
            other_top_class=self.other_top if is_ranked else None,
        )
