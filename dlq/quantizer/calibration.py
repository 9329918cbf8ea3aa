"""Watches the float graph on samples, and decides what magnitude each tensor must hold."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dlq.core import interpreter
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.samples import Samples
from dlq.ops.boundary import Read

FEWEST_TO_HOLD_OUT = 8
_LEAST_HEADROOM, _INPUT_HEADROOM, _SYNTHETIC_HEADROOM = 1.5, 2.0, 8.0
_SAMPLES_AT_A_LIMIT = 3
_WIDEST_SPREAD = 2.2  # more than this shows two kinds of sample, not a longer tail


@dataclass(frozen=True, eq=False)
class Seen:
    """One tensor, over all samples."""

    peaks: Array  # the largest magnitude in each sample
    # For each channel. The reach is taken before a Relu: a silent channel may yet fire as far.
    mean: Array
    reach: Array

    def merged(self, other: "Seen") -> "Seen":
        counts = len(self.peaks), len(other.peaks)
        return Seen(
            np.concatenate([self.peaks, other.peaks]),
            np.average([self.mean, other.mean], axis=0, weights=counts),
            np.maximum(self.reach, other.reach),
        )


def _finite(values: Array) -> Array:
    return values if np.isfinite(values.sum()) else np.nan_to_num(values, posinf=0, neginf=0)


def _see(values: Array, unclamped: Array) -> Seen:
    pixels = values.reshape(len(values), -1, values.shape[-1])
    peaks = _finite(np.abs(pixels)).max((1, 2))
    reach = _finite(np.abs(unclamped)).reshape(-1, pixels.shape[2]).max(0)
    return Seen(peaks, _finite(pixels.mean((0, 1), dtype=np.float64)), reach)


def observe(graph: Graph, samples: Samples) -> dict[str, Seen]:
    seen: dict[str, Seen] = {}
    for batch in samples.batches(interpreter.batch_size(graph)):
        values = interpreter.given_values(graph, batch)
        for node in graph.nodes:
            if parts := node.op.unclamped():
                unclamped = interpreter.evaluate(graph, replace(node, op=parts[0]), values)
                values[node.output] = np.clip(unclamped, *parts[1])
            else:
                values[node.output] = unclamped = interpreter.evaluate(graph, node, values)
            new = _see(values[node.output], unclamped)
            seen[node.output] = seen[node.output].merged(new) if node.output in seen else new
            interpreter.release_inputs(graph, node, values)
    return seen


def _is_bounded(peaks: Array) -> bool:
    """Samples that reach the very same peak have met a limit of the sensor or its front end."""
    return bool(np.count_nonzero(peaks == peaks.max()) >= _SAMPLES_AT_A_LIMIT)


def headroom(peaks: Array) -> float:
    """How far above the largest peak unseen inputs may reach.

    One clipped value costs more than several bits of rounding. So headroom grows where samples
    are few, and where their peaks differ widely, which shows a long tail.
    """
    spread = float(np.clip(peaks.max() / max(float(np.median(peaks)), 1e-30), 1, _WIDEST_SPREAD))
    for_count = max(1.2 + 3 / math.sqrt(len(peaks)), _LEAST_HEADROOM)
    return for_count if _is_bounded(peaks) else for_count * spread**0.75


def choose_limits(graph: Graph, seen: Mapping[str, Seen], is_synthetic: bool) -> dict[str, float]:
    """Synthetic samples say little about real ones, so they get the most headroom throughout."""
    floors: dict[str, float] = defaultdict(float)  # padding must fit the exponent that it inherits
    limits = {}
    for node in reversed(graph.nodes):
        op, peaks = node.op, seen[node.output].peaks
        room = _SYNTHETIC_HEADROOM if is_synthetic else headroom(peaks)
        if isinstance(op, Read):
            floors[node.output] = max(floors[node.output], op.must_hold)
            # An input that does not fit is refused, not clipped, so it can do with less.
            if not is_synthetic and len(peaks) >= FEWEST_TO_HOLD_OUT:
                is_bounded = _is_bounded(peaks) or (op.image and peaks.max() <= op.must_hold)
                room = 1.0 if is_bounded else _INPUT_HEADROOM
        limit = float(peaks.max()) * room
        # A tensor that never moved may still do so: it keeps the scale of what feeds it.
        limit = limit or max(
            (float(seen[n].peaks.max()) for n in node.inputs if n in seen), default=1.0
        )
        limits[node.output] = max(min(limit, op.bound), floors[node.output])
        if op.keeps_exponent:
            floors[node.inputs[0]] = max(floors[node.inputs[0]], floors[node.output], op.must_hold)
    return limits
