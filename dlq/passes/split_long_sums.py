"""Takes a convolution's input channels in parts, and adds the results, so that weights stay cached.

A vector unit reads the filters of all its lanes for each pixel. Where those outgrow the cache, each
pixel would fetch them again. It must not fire for one pixel, which reads them only once.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dlq.core.chip import Chip
from dlq.core.fixed import NO_LIMITS, ceil_div, round_up
from dlq.core.graph import Graph, Node, Tensor, helper_node
from dlq.core.index_map import IndexMap
from dlq.ops.binary import Binary
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather


def _channels_at_once(op: Conv, chip: Chip) -> int:
    height, width, _ = op.output_shape
    channels, lanes = op.window.channels, chip.lanes
    fitting = chip.cache.resident_bytes // (2 * lanes * op.window.taps) // lanes * lanes
    if not chip.has_vectors or op.groups > 1 or height * width == 1 or not fitting:
        return channels
    return round_up(ceil_div(channels, ceil_div(channels, fitting)), lanes)


def _in_parts(node: Node, op: Conv, step: int, tensors: dict[str, Tensor]) -> Iterator[Node]:
    whole, shape, total = IndexMap.identity(op.window.input_shape), op.output_shape, ""
    for number, first in enumerate(range(0, op.window.channels, step), 1):
        take, name = whole.channels[first : first + step], f"{node.name} part {number}"
        taken = replace(whole, channels=take)
        copy = helper_node(tensors, f"{name} copy", Gather(taken), node.inputs[0], taken.shape)
        own = op.with_inputs(take, np.zeros(op.window.channels))
        own = replace(own, bias=op.bias * (not first), limits=NO_LIMITS)
        part = helper_node(tensors, name, own, copy.output, shape)
        yield from (copy, part)
        addends = total, part.output
        if first + step >= op.window.channels:
            yield replace(node, op=Binary("add", (shape, shape), op.limits), inputs=addends)
        elif total:
            add = helper_node(tensors, f"{name} sum", Binary("add", (shape, shape)), total, shape)
            yield replace(add, inputs=addends)
            total = add.output
        else:
            total = part.output


def split_long_sums(graph: Graph, chip: Chip) -> Graph:
    tensors, nodes = dict(graph.tensors), list[Node]()
    for node in graph.nodes:
        op, site = node.op, graph.site(node)
        if (
            isinstance(op, Conv)
            and site.inputs[0].shape == op.window.input_shape
            and site.output.shape == op.output_shape
            and (step := _channels_at_once(op, chip)) < op.window.channels
        ):
            nodes += _in_parts(node, op, step, tensors)
        else:
            nodes.append(node)
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
