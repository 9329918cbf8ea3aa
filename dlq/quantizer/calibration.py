"""Watches the float graph on samples, and decides what magnitude each tensor must hold.

A value that does not fit only costs another pass. So a range need only make that rare.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dlq.core import interpreter
from dlq.core.fixed import NO_LIMITS, Array, Interval, is_scale_free, within
from dlq.core.graph import Graph, Node
from dlq.core.samples import Samples
from dlq.core.saturation import sensed_ranges
from dlq.ops.boundary import Read

_LEAST_HEADROOM, _SYNTHETIC_HEADROOM = 1.5, 4.0
_CHANNEL_HEADROOM = 1.5  # beyond the tensor's own: one channel's peak is less certain
_WIDEST_SPREAD = 2.5  # more than this shows two kinds of sample, not a longer tail
_WILD = 8.0  # times what nine samples in ten stay within
_SILENT = 0.04  # of how far below 0 it went: a channel that a Relu kept silent may yet fire
_SIDE_BY_SIDE = 64


def is_ordinary(sizes: Array) -> Array:
    """Along the first axis: which are no glitch, nor too rare to deserve room."""
    usual = np.quantile(sizes, 0.9, axis=0, method="lower")
    return (sizes <= _WILD * usual) | (usual == 0)


@dataclass(frozen=True, eq=False)
class Seen:
    """One tensor, as [sample][channel]. Its ends are taken before its clamp."""

    lows: Array
    highs: Array
    means: Array
    limits: Interval  # its clamp, within what later layers can tell apart
    keeps_all: bool = False  # else rare samples are left to a second pass

    @cached_property
    def _peaks(self) -> Array:
        return np.abs(np.clip([self.lows.min(1), self.highs.max(1)], *self.limits)).max(0)

    @cached_property
    def _kept(self) -> Array:
        return is_ordinary(self._peaks) | self.keeps_all

    @property
    def peaks(self) -> Array:
        """The largest magnitude in each ordinary sample."""
        return self._peaks[self._kept]

    @property
    def mean(self) -> Array:
        return self.means[self._kept].mean(0, dtype=np.float64)

    @property
    def reach(self) -> Array:
        """Of each channel, before the clamp."""
        return np.maximum(-self.lows, self.highs)[self._kept].max(0).astype(np.float64)

    def likely_reach(self, room: float) -> Array:
        """Of each channel, in unseen samples: its ends may move as they did between these."""
        lows, highs = self.lows[self._kept], self.highs[self._kept]
        low, high = lows.min(0) - room * np.ptp(lows, 0), highs.max(0) + room * np.ptp(highs, 0)
        likely = np.abs(np.clip([low, high], *self.limits)).max(0) * 1.2
        return np.maximum(likely, _SILENT * self.reach)


def _finite(values: Array) -> Array:
    return values if np.isfinite(values.sum()) else np.nan_to_num(values, posinf=0, neginf=0)


def _by_channel(values: Array, unclamped: Array) -> Array:
    # numpy is slow along a short last axis, so many pixels go side by side first.
    count, channels = len(values), values.shape[-1]
    wide = (count, -1, math.gcd(values[0].size // channels, _SIDE_BY_SIDE), channels)
    pixels, means = _finite(unclamped).reshape(wide), values.reshape(wide).mean(1).mean(1)
    return np.stack([pixels.min(1).min(1), pixels.max(1).max(1), _finite(means)])


def _sensed(graph: Graph) -> dict[str, Interval]:
    """An input is never cut off, so all of its range matters."""
    reads = [node.output for port in graph.inputs for node in graph.readers[port.tensor]]
    return sensed_ranges(graph) | dict.fromkeys(reads, NO_LIMITS)


def observe(graph: Graph, samples: Samples) -> dict[str, Seen]:
    """Each layer's tensor, but for the outputs."""
    rows, sensed, clamps = defaultdict[str, list[Array]](list), _sensed(graph), {}

    def step(node: Node, values: dict[str, Array]) -> Array:
        op, limits = node.op.unclamped() or (node.op, NO_LIMITS)
        unclamped = interpreter.evaluate(graph, replace(node, op=op), values)
        result = unclamped if limits == NO_LIMITS else np.clip(unclamped, *limits)
        if node.output not in graph.port_tensors:
            rows[node.output].append(_by_channel(result, unclamped))
            clamps[node.output] = within(limits, sensed[node.output])
        return result

    with np.errstate(all="ignore"):
        for batch in samples.batches(interpreter.batch_size(graph)):
            for _ in interpreter.trace(graph, batch, step):
                pass
    seen = {name: np.concatenate(own, axis=1) for name, own in rows.items()}
    return {name: Seen(own[0], own[1], own[2], clamps[name]) for name, own in seen.items()}


def takes_frames(graph: Graph) -> bool:
    return any(isinstance(node.op, Read) and node.op.image for node in graph.nodes)


def _is_bounded(peaks: Array) -> bool:
    """Samples that reach the very same peak have met a limit of the sensor or its front end."""
    return bool(np.count_nonzero(peaks == peaks.max()) >= 3)


def headroom(peaks: Array, tail: float = 0.75) -> float:
    """How far above the largest peak unseen inputs may reach.

    It grows where samples are few, and where their peaks differ widely, which shows a long tail.
    """
    spread = float(np.clip(peaks.max() / max(float(np.median(peaks)), 1e-30), 1, _WIDEST_SPREAD))
    for_count = max(1.2 + 3 / math.sqrt(len(peaks)), _LEAST_HEADROOM)
    return for_count if _is_bounded(peaks) else for_count * spread**tail


@dataclass(frozen=True, eq=False)
class Ranges:
    """What each tensor must hold, and what each of its channels must."""

    limits: dict[str, float]
    channel_limits: dict[str, Array]


def _limit(graph: Graph, node: Node, seen: Mapping[str, Seen], room: float, is_real: bool) -> float:
    op, peaks = node.op, seen[node.output].peaks
    peak, span = float(peaks.max()), graph.tensors[node.output].span
    if isinstance(op, Read) and op.image and peak <= op.must_hold:
        return op.must_hold
    if span:  # it counts for more than synthetic samples do
        stated = max(map(abs, span))
        return stated if peak <= stated and not is_real else max(stated, peak * room)
    # A tensor that never moved may still do so: it keeps the scale of what feeds it.
    fed = (float(seen[name].peaks.max()) for name in node.inputs if name in seen)
    return peak * room or max(fed, default=1.0)


def choose_ranges(
    graph: Graph,
    seen: Mapping[str, Seen],
    is_synthetic: bool,
    tight: Set[str] = frozenset(),
    spare: float = 1.0,
) -> Ranges:
    """The tensors in `tight` give up most of their spare bits for accuracy."""
    floors: dict[str, float] = defaultdict(float)  # padding must fit the exponent that it inherits
    sensed, limits, channel_limits = _sensed(graph), dict.fromkeys(graph.port_tensors, 1.0), {}
    is_known = not is_synthetic or takes_frames(graph)
    outputs = {port.name: port.tensor for port in graph.outputs}
    fed_by = {port.tensor: outputs[port.fed_by] for port in graph.inputs if port.fed_by}
    for node in reversed([node for node in graph.nodes if node.output in seen]):
        name, op, own = node.output, node.op, seen[node.output]
        room = headroom(own.peaks) if own.keeps_all else headroom(own.peaks, tail=1.0)
        room = spare * _SYNTHETIC_HEADROOM if is_synthetic else room
        room = room**0.4 if name in tight and not is_synthetic else room
        if not (isinstance(op, Read) and op.centring):
            floors[name] = max(floors[name], op.must_hold)
        if node.inputs[0] in fed_by:  # a state takes whatever its output can give
            given = [n.inputs[0] for n in graph.nodes if n.output == fed_by[node.inputs[0]]]
            floors[name] = max(floors[name], *(limits.get(source, 0.0) for source in given))
        limit = _limit(graph, node, seen, room, not is_synthetic)
        limit = min(limit, op.bound, max(map(abs, sensed[name])) or math.inf)
        limits[name] = max(limit, floors[name])
        channels = own.likely_reach(room) if is_known else own.reach * room * _CHANNEL_HEADROOM
        # A lifted channel would move the point from which on a cut changes nothing.
        is_free = is_scale_free(sensed[name]) and not graph.tensors[name].span
        channel_limits[name] = channels if is_free else np.full_like(channels, limits[name])
        if op.keeps_exponent:
            floors[node.inputs[0]] = max(floors[node.inputs[0]], floors[name], op.must_hold)
    return Ranges(limits, channel_limits)
