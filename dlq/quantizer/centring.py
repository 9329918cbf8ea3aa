"""Gives each input feature and output column an offset and a scale, where one scale cannot serve.

A pressure of 101325 beside a humidity of 0.45 leaves the humidity no bits. The conversions at both
ends then map each column onto about -1..1, and the layers next to them make up for that.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dlq.core.fixed import NO_LIMITS, Array, is_scale_free
from dlq.core.graph import Graph, Node, Op, Tensor, unused_name
from dlq.ops.affine import Affine
from dlq.ops.boundary import Centring, Read, Write
from dlq.ops.conv import Conv
from dlq.quantizer.calibration import Seen, is_ordinary
from dlq.quantizer.readings import has_columns
from dlq.quantizer.sampling import Split

# How many times coarser than it need be a column may get, before it is worth the slower conversion.
_MOST_INPUT_WASTE, _MOST_OUTPUT_WASTE = 16.0, 12.0
_SMALLEST_WIDTH = 2.0**-60
_FEWEST_SAMPLES, _MOST_ELEMENTS = 6, 4_000_000


def _gains(widths: Array) -> Array:
    """Powers of two, whose products are exact on every engine."""
    return 2.0 ** -np.ceil(np.log2(np.clip(widths, _SMALLEST_WIDTH, 1 / _SMALLEST_WIDTH)))


class _Columns(NamedTuple):
    middle: Array
    width: Array  # from there to the farthest ordinary value
    magnitude: Array

    @staticmethod
    def of(lows: Array, highs: Array) -> "_Columns":
        """From each column's ends in each sample."""
        median = np.median((lows + highs) / 2, axis=0)
        kept = is_ordinary(np.maximum(median - lows, highs - median))
        low, high = np.where(kept, lows, median).min(0), np.where(kept, highs, median).max(0)
        middle = ((low + high) / 2).astype(np.float32).astype(np.float64)
        return _Columns(middle, (high - low) / 2.0, np.maximum(-low, high).astype(np.float64))


def _has_no_padding(conv: Conv) -> bool:
    return not any(axis.pad or axis.pad_after for axis in (conv.window.y, conv.window.x))


def _after_line(conv: Conv, scale: Array, bias: Array) -> Conv:
    """The convolution of `x * scale + bias`, whose lines repeat along its input channels."""
    scales, biases = (
        conv.spread_over_weights(np.resize(line, conv.window.channels)) for line in (scale, bias)
    )
    weights = conv.weights.astype(np.float64)
    return replace(
        conv,
        weights=(weights * scales).astype(conv.weights.dtype),
        bias=conv.bias + (weights * biases).sum((1, 2, 3)),
    )


def _channels_read(op: Op) -> int:
    """How many channels it tells apart, or 0 if it treats all values alike."""
    if isinstance(op, Conv):
        return op.window.channels
    return len(op.scale) if isinstance(op, Affine) and len(op.scale) > 1 else 0


def _influence(op: Op, period: int) -> Array:
    """How strongly its result depends on each feature."""
    if isinstance(op, Conv):
        by_group = np.abs(op.weights).reshape(op.groups, -1, op.weights.shape[3]).max(1)
        return by_group.reshape(-1, period).max(0)
    if isinstance(op, Affine):
        scale = np.abs(op.scale)
        return scale.reshape(-1, period).max(0) if len(scale) > 1 else np.full(period, scale[0])
    return np.zeros(period)


def _centre_input(graph: Graph, node: Node, read: Read, values: Array) -> Graph:
    readers, tensor = graph.readers[node.output], graph.tensors[node.output]
    if not all(type(r.op) is Conv or _is_line(r.op) for r in readers):
        return graph
    period = math.gcd(*(_channels_read(reader.op) for reader in readers)) or tensor.shape[2]
    held = np.nan_to_num(read.real(values), posinf=0, neginf=0).reshape(len(values), -1, period)
    column = _Columns.of(held.min(1), held.max(1))
    weight = np.max([_influence(_with_next(graph, reader), period) for reader in readers], axis=0)
    loudest = float((weight * column.width).max())
    if not loudest or column.magnitude.max() * weight.max() < _MOST_INPUT_WASTE * loudest:
        return graph

    # Each feature gets the range over which it would move the first layer as the loudest one does.
    widths = np.where(weight > 0, loudest / np.maximum(weight, 1e-30), 4 * column.magnitude + 1)
    offsets, gains = column.middle, _gains(widths)
    tensors, changed = dict(graph.tensors), dict[str, list[Node]]()
    changed[node.name] = [replace(node, op=replace(read, centring=Centring(offsets, gains)))]
    tensors[node.output] = replace(tensor, span=None)
    for reader in readers:
        op = reader.op
        if isinstance(op, Affine):
            count = max(len(op.scale), period)
            scale, bias = np.resize(1 / gains, count), np.resize(offsets, count)
            line = Affine.of(scale * op.scale, bias * op.scale + op.bias, limits=op.limits)
            changed |= _folded_forward(graph, replace(reader, op=line))
        elif isinstance(op, Conv) and _has_no_padding(op):
            changed[reader.name] = [replace(reader, op=_after_line(op, 1 / gains, offsets))]
        elif isinstance(op, Conv):
            changed[reader.name] = _padded_with_offsets(graph, reader, op, offsets, gains, tensors)
    nodes = [new for old in graph.nodes for new in changed.get(old.name, [old])]
    return replace(graph, tensors=tensors).with_nodes(nodes)


def _is_line(op: Op) -> bool:
    return isinstance(op, Affine) and op.is_linear


def _with_next(graph: Graph, node: Node) -> Op:
    """A model's own normalisation as a part of the layer after it, or else the node's operator."""
    readers, line = graph.readers[node.output], node.op
    if isinstance(line, Affine) and line.limits == NO_LIMITS and len(readers) == 1:
        conv = readers[0].op
        if type(conv) is Conv and _has_no_padding(conv):
            repeats = conv.window.channels % len(line.scale) == 0
            return _after_line(conv, line.scale, line.bias) if repeats else line
    return line


def _folded_forward(graph: Graph, node: Node) -> dict[str, list[Node]]:
    if (op := _with_next(graph, node)) is node.op:
        return {node.name: [node]}
    after = graph.readers[node.output][0]
    return {after.name: [replace(after, op=op, inputs=node.inputs)]}


def _padded_with_offsets(
    graph: Graph, node: Node, conv: Conv, offsets: Array, gains: Array, tensors: dict[str, Tensor]
) -> list[Node]:
    """Padding stands for a raw 0, so the offsets go back in first. Each feature keeps a scale."""
    own = _gains(np.abs(offsets) + 1 / gains)
    name = unused_name(f"{node.name} offsets", tensors)
    tensors[name] = Tensor(graph.tensors[node.inputs[0]].shape)
    op = _after_line(conv, 1 / own, np.zeros(1))
    return [
        Node(name, Affine.of(own / gains, own * offsets), node.inputs, name),
        replace(node, op=op, inputs=(name,)),
    ]


def _centre_output(graph: Graph, node: Node, write: Write, seen: Mapping[str, Seen]) -> Graph:
    source = node.inputs[0]
    producer, channels = graph.producers[source], graph.tensors[source].shape[2]
    op = producer.op
    if len(graph.readers[source]) > 1 or not op.takes_factors:
        return graph
    if not op.writes_channels(channels) or not is_scale_free(op.reach):
        return graph
    ends = (np.clip(each, *op.reach) for each in (seen[source].lows, seen[source].highs))
    column = _Columns.of(*ends)
    moves = column.width > 0
    if not moves.any() or column.magnitude.max() < _MOST_OUTPUT_WASTE * column.width[moves].min():
        return graph

    if op.reach == NO_LIMITS:
        offsets, gains = column.middle, _gains(np.where(moves, column.width, column.width.max()))
        centred = op.then(gains, -offsets * gains, NO_LIMITS)
    else:  # a Relu must stay at 0
        offsets, reach = np.zeros(channels), seen[source].reach
        gains = _gains(np.where(reach > 0, reach, reach.max()))
        centred = op.scaled(np.ones(1), gains, np.zeros(0))
    if centred is None:
        return graph
    changed = {
        producer.name: replace(producer, op=centred),
        node.name: replace(node, op=replace(write, centring=Centring(offsets, gains))),
    }
    tensors = graph.tensors | {source: replace(graph.tensors[source], span=None)}
    return replace(graph, nodes=tuple(changed.get(n.name, n) for n in graph.nodes), tensors=tensors)


def centre_inputs(graph: Graph, split: Split) -> Graph:
    """Synthetic samples say nothing about an input, unless a model's own normalisation set them."""
    if len(split.steering) < _FEWEST_SAMPLES:
        return graph
    for number, port in enumerate(graph.inputs):
        for node in graph.readers[port.tensor]:
            is_plain = not (port.is_integer or port.is_state or port.fed_by)
            is_known = not split.is_synthetic or all(
                _is_line(r.op) for r in graph.readers[node.output]
            )
            if is_plain and is_known and isinstance(node.op, Read) and not node.op.image:
                some = split.steering.spread(max(_MOST_ELEMENTS // port.size, _FEWEST_SAMPLES))
                graph = _centre_input(graph, node, node.op, some.read(some.indices)[number])
    return graph


def centre_outputs(graph: Graph, seen: Mapping[str, Seen]) -> Graph:
    """The graph itself if no output needs it."""
    states = {port.fed_by for port in graph.inputs}
    for port in [port for port in graph.outputs if port.name not in states]:
        for node in [node for node in graph.nodes if node.output == port.tensor]:
            is_known = len(seen[node.inputs[0]].lows) >= _FEWEST_SAMPLES
            if isinstance(node.op, Write) and is_known and has_columns(graph, port, node.inputs[0]):
                graph = _centre_output(graph, node, node.op, seen)
    return graph
