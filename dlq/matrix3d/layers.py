"""Describes an imported graph as layers of the matrix3d API."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dlq.core.errors import DlqError, UnsupportedError
from dlq.core.fixed import NO_LIMITS, Array, Interval, ceil_div, exponent_for
from dlq.core.graph import Graph, Node
from dlq.core.window import Axis, Window
from dlq.matrix3d.coefficients import Layer, per_channel
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.boundary import Read, Write
from dlq.ops.concat import Concat
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather
from dlq.ops.pool import Pool
from dlq.ops.recurrent import Recurrent
from dlq.ops.reduce import Reduce

# Whether an odd zero goes first.
_SAME_PADDINGS = {"PADDING_SAME": 0, "PADDING_SAME_MXNET": 1}


def _padding(window: Window) -> str:
    def is_same(axis: Axis, odd_first: int) -> bool:
        outputs = ceil_div(axis.size, axis.stride)
        zeros = max((outputs - 1) * axis.stride + axis.kernel - axis.size, 0)
        return (axis.outputs, axis.pad) == (outputs, (zeros + odd_first) // 2)

    y, x = window.y, window.x
    if all(not a.pad and a.outputs == (a.size - a.kernel) // a.stride + 1 for a in (y, x)):
        return "PADDING_VALID"
    for name, odd_first in _SAME_PADDINGS.items():
        if is_same(y, odd_first) and is_same(x, odd_first):
            return name
    return f"pad by hand (top {y.pad}, bottom {y.pad_after}, left {x.pad}, right {x.pad_after})"


def _sliding(window: Window) -> str:
    y, x = window.y, window.x
    if any(axis.dilation > 1 and axis.kernel > 1 for axis in (y, x)):
        raise UnsupportedError("it is dilated")
    return f" {y.kernel}x{x.kernel}, stride_x {x.stride}, stride_y {y.stride}, {_padding(window)}"


def _clamp(limits: Interval) -> str:
    if limits == NO_LIMITS:
        return ""
    return ", ReLU" if limits == (0, math.inf) else f", clamped to {limits[0]:g}..{limits[1]:g}"


def _conv(op: Conv) -> tuple[str, dict[str, Array]]:
    window, filters = "", op.weights.transpose(1, 0, 3, 2)
    if op.kind != "Dense":
        if op.groups > 1 and not op.groups == op.window.channels == len(op.weights):
            raise UnsupportedError(f"it has {op.groups} groups, and is not plain depthwise")
        window, filters = _sliding(op.window), op.weights.swapaxes(0, 3 * (op.groups > 1))
    return op.kind + window + _clamp(op.limits), {"filter": filters, "bias": per_channel(op.bias)}


def _affine(op: Affine, channels: int) -> tuple[str, dict[str, Array]]:
    if len(op.scale) not in (1, channels):
        raise UnsupportedError("its constants are not one for each channel")
    lines, parts = {}, []
    if not op.is_linear:
        lines["alpha"] = op.negative_scale / np.where(op.scale, op.scale, 1)
        parts.append("PReLU")
    if (op.scale != 1).any() or op.bias.any():
        lines |= {"scale": op.scale, "offset": op.bias}
        parts.append("batch_normalize")
    constants = {role: per_channel(np.broadcast_to(v, channels)) for role, v in lines.items()}
    return ", ".join(["In place", *parts]) + _clamp(op.limits), constants


def _describe(graph: Graph, node: Node) -> tuple[str, dict[str, Array]]:
    op = node.op
    if isinstance(op, Recurrent) or any(t.data is not None for t in graph.site(node).inputs):
        raise UnsupportedError(f"no function takes the constants of its {op.kind}")
    if isinstance(op, Conv):
        return _conv(op)
    if isinstance(op, Affine):
        return _affine(op, graph.tensors[node.output].shape[2])
    if isinstance(op, Pool):
        window = op.window
        real_taps = (axis.taps_within(0, axis.size) for axis in (window.y, window.x))
        counts_zeros = bool(op.counts) and not all(map(np.array_equal, op.counts or (), real_taps))
        return op.kind + _sliding(window) + ", counting zeros: pad it first" * counts_zeros, {}
    if isinstance(op, Gather):
        return "The model's own slice, shuffle, transpose or padding", {}
    if isinstance(op, Read) and op.image:
        mean, std = (",".join(f"{v:g}" for v in each) for each in (op.image.mean, op.image.std))
        return f"Input, (pixel - {mean}) / {std}, {op.image.color}", {}
    return op.kind + (_clamp(op.limits) if isinstance(op, Binary) else ""), {}


def describe_layers(graph: Graph) -> list[Layer]:
    layers, refusals = [], []
    for node in graph.nodes:
        if isinstance(node.op, Write):
            continue
        try:
            summary, constants = _describe(graph, node)
        except UnsupportedError as error:
            refusals.append(f"  {node.name!r}: {error}")
            continue
        shape = "x".join(map(str, graph.tensors[node.output].shape))
        reads = tuple(graph.producers[n].name for n in node.inputs if n in graph.producers)
        layers.append(Layer(node.name, f"{summary}; gives {shape}", constants, reads=reads))
    if refusals:
        heading = "the matrix3d API cannot hold these layers, which `dlq quantize` can:"
        raise DlqError("\n".join([heading, *refusals]))
    return layers


def choose_exponents(graph: Graph, limits: Mapping[str, float]) -> dict[str, int]:
    """By tensor. Those that the API joins, pools, moves or changes in place share an exponent."""
    groups = {name: {name} for name in limits}
    for node in graph.nodes:
        is_pooling = isinstance(node.op, Reduce) and node.op.operation in ("mean", "max")
        if is_pooling or isinstance(node.op, Affine | Concat | Gather | Pool):
            joined = set.union(*(groups[name] for name in (*node.inputs, node.output)))
            groups |= dict.fromkeys(joined, joined)
    return {name: exponent_for(max(limits[n] for n in group)) for name, group in groups.items()}


def with_exponents(graph: Graph, layers: list[Layer], exponents: Mapping[str, int]) -> list[Layer]:
    outputs = {node.name: node.output for node in graph.nodes}
    return [replace(layer, exponent=exponents[outputs[layer.name]]) for layer in layers]
