"""Watches the float graph on samples, and decides what magnitude each tensor must hold."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dlq.core import interpreter
from dlq.core.fixed import NO_LIMITS, Array, Interval, is_scale_free, within
from dlq.core.graph import Graph, Node
from dlq.core.moments import Moments
from dlq.core.samples import Samples
from dlq.core.saturation import sensed_ranges
from dlq.ops.boundary import Read, Write

FEWEST_TO_HOLD_OUT = 8
_LEAST_HEADROOM, _INPUT_HEADROOM, _SYNTHETIC_HEADROOM = 1.5, 2.0, 8.0
_STRESS_HEADROOM = 1.1  # those samples are extremes already
_CHANNEL_HEADROOM = 1.5  # beyond the tensor's own: one channel's peak is less certain
CENTRED_HEADROOM = 32.0  # a centred output has bits to spare, and its offset is only as measured
_SPAN_HEADROOM = 2.0  # over a range from the file that is not also a clamp
_SAMPLES_AT_A_LIMIT, _SIDE_BY_SIDE = 3, 64
_WIDEST_SPREAD = 2.2  # more than this shows two kinds of sample, not a longer tail


@dataclass(frozen=True, eq=False)
class Seen:
    """One tensor, over all samples. Values count only as far as later layers can tell."""

    peaks: Array  # the largest magnitude in each sample
    # For each channel. The reach is taken before a Relu: a silent channel may yet fire as far.
    mean: Array
    reach: Array
    channel_peaks: Array
    moments: Moments | None = None  # of each element of an input or a judged output

    def merged(self, other: "Seen") -> "Seen":
        counts = len(self.peaks), len(other.peaks)
        return Seen(
            np.concatenate([self.peaks, other.peaks]),
            np.average([self.mean, other.mean], axis=0, weights=counts),
            np.maximum(self.reach, other.reach),
            np.maximum(self.channel_peaks, other.channel_peaks),
            self.moments and other.moments and self.moments.merged(other.moments),
        )


def _finite(values: Array) -> Array:
    return values if np.isfinite(values.sum()) else np.nan_to_num(values, posinf=0, neginf=0)


def _see(values: Array, unclamped: Array, limits: Interval, is_port: bool) -> Seen:
    """`limits` has the clamp that made `values`, within the range that later layers sense."""
    # numpy is slow along a short last axis, so many pixels go side by side first.
    count, channels = len(values), values.shape[-1]
    wide = (count, -1, math.gcd(values[0].size // channels, _SIDE_BY_SIDE), channels)
    pixels = _finite(unclamped).reshape(wide)
    ends = np.stack([pixels.min(1).min(1), pixels.max(1).max(1)])
    clamped = np.abs(np.clip(ends, *limits)).max(0)
    mean = _finite(values.reshape(wide).mean(1, dtype=np.float64).mean((0, 1)))
    moments = Moments.of(values) if is_port else None
    return Seen(clamped.max(1), mean, np.abs(ends).max((0, 1)), clamped.max(0), moments)


def _sensed(graph: Graph) -> dict[str, Interval]:
    """An input is refused, and not cut off, so all of its range matters."""
    reads = [node.output for port in graph.inputs for node in graph.readers[port.tensor]]
    return sensed_ranges(graph) | dict.fromkeys(reads, NO_LIMITS)


def observe(graph: Graph, samples: Samples) -> dict[str, Seen]:
    seen: dict[str, Seen] = {}
    sensed = _sensed(graph)
    ports = graph.port_tensors | {node.inputs[0] for node in graph.nodes if node.op.is_index}

    def add(name: str, values: Array, unclamped: Array, limits: Interval) -> None:
        new = _see(values, unclamped, within(limits, sensed[name]), name in ports)
        seen[name] = seen[name].merged(new) if name in seen else new

    for batch in samples.batches(interpreter.batch_size(graph)):
        values = interpreter.given_values(graph, batch)
        for name, given in values.items():
            add(name, given, given, NO_LIMITS)
        for node in graph.nodes:
            op, limits = node.op.unclamped() or (node.op, NO_LIMITS)
            unclamped = interpreter.evaluate(graph, replace(node, op=op), values)
            values[node.output] = unclamped if limits == NO_LIMITS else np.clip(unclamped, *limits)
            if node is graph.producers[node.output]:  # else an output that is not yet whole
                add(node.output, values[node.output], unclamped, limits)
            interpreter.release_inputs(graph, node, values)
    return seen


def takes_frames(graph: Graph) -> bool:
    return any(isinstance(node.op, Read) and node.op.image for node in graph.nodes)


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


@dataclass(frozen=True, eq=False)
class Ranges:
    """What each tensor must hold, and what each of its channels must."""

    limits: dict[str, float]
    channel_limits: dict[str, Array]


def _room(node: Node, peaks: Array, is_synthetic: bool, spare: float) -> float:
    """Synthetic samples say little about real ones, so they get the most headroom throughout."""
    if is_synthetic:
        return _SYNTHETIC_HEADROOM * spare
    op = node.op
    if not isinstance(op, Read) or op.is_fed_back or len(peaks) < FEWEST_TO_HOLD_OUT:
        return headroom(peaks) * spare
    # An input that does not fit is refused, not clipped, so it can do with less.
    is_bounded = _is_bounded(peaks) and not op.centring
    return 1.0 if is_bounded else _INPUT_HEADROOM * spare


def _limit(graph: Graph, node: Node, seen: Mapping[str, Seen], usual: float, stated: bool) -> float:
    """With `stated`, the file's range counts for more than the samples, which are synthetic."""
    op, peak = node.op, float(seen[node.output].peaks.max())
    if isinstance(op, Read) and op.image and peak <= op.must_hold:
        return op.must_hold
    if span := graph.tensors[node.output].span:
        room = 1.0 if isinstance(op, Read) else _SPAN_HEADROOM
        return max(max(map(abs, span)) * room, peak * _LEAST_HEADROOM if stated else usual)
    # A tensor that never moved may still do so: it keeps the scale of what feeds it.
    return usual or max((float(seen[n].peaks.max()) for n in node.inputs if n in seen), default=1.0)


def choose_ranges(
    graph: Graph,
    seen: Mapping[str, Seen],
    is_synthetic: bool,
    stress: Mapping[str, Seen] | None = None,
    spare: float = 1.0,
    centred_room: float = CENTRED_HEADROOM,
) -> Ranges:
    """`stress` has rare but legal inputs. `spare` is headroom beyond the least that is sensible."""
    floors: dict[str, float] = defaultdict(float)  # padding must fit the exponent that it inherits
    sensed, limits, channel_limits = _sensed(graph), dict[str, float](), {}
    outputs = {port.name: port.tensor for port in graph.outputs}
    fed_by = {port.tensor: outputs[port.fed_by] for port in graph.inputs if port.fed_by}
    for node in reversed(graph.nodes):
        name, op, own = node.output, node.op, seen[node.output]
        room = _room(node, own.peaks, is_synthetic, spare)
        if any(isinstance(r.op, Write) and r.op.centring for r in graph.readers[name]):
            room = max(room, centred_room)
        limit = _limit(graph, node, seen, float(own.peaks.max()) * room, is_synthetic)
        channels = own.reach * room * _CHANNEL_HEADROOM
        if stress and not (isinstance(op, Read) and op.image):
            limit = max(limit, float(stress[name].peaks.max()) * _STRESS_HEADROOM)
            rare = stress[name].channel_peaks * _STRESS_HEADROOM * _CHANNEL_HEADROOM
            channels = np.maximum(channels, rare)
        if not (isinstance(op, Read) and op.centring):
            floors[name] = max(floors[name], op.must_hold)
        if node.inputs[0] in fed_by:  # a state takes whatever its output can give
            given = [n.inputs[0] for n in graph.nodes if n.output == fed_by[node.inputs[0]]]
            floors[name] = max(floors[name], *(limits.get(source, 0.0) for source in given))
        limit = min(limit, op.bound, max(map(abs, sensed[name])) or math.inf)
        limits[name] = max(limit, floors[name])
        # A lifted channel would move the point from which on a cut changes nothing.
        is_free = is_scale_free(sensed[name]) and not graph.tensors[name].span
        channel_limits[name] = channels if is_free else np.full_like(channels, limits[name])
        if op.keeps_exponent:
            floors[node.inputs[0]] = max(floors[node.inputs[0]], floors[name], op.must_hold)
    return Ranges(limits, channel_limits)


def choose_limits(graph: Graph, seen: Mapping[str, Seen], is_synthetic: bool) -> dict[str, float]:
    """For code that has one exponent for each tensor."""
    return choose_ranges(graph, seen, is_synthetic).limits
