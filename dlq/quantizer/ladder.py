"""Builds the int16 graph in which each layer stands on a given step of the precision ladder."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from dlq.core.chip import Chip
from dlq.core.graph import Graph, Node, Op, Tensor, helper_node
from dlq.core.precision import Precision
from dlq.core.samples import Samples
from dlq.core.shifts import LEAST_OFFSET
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.boundary import Read
from dlq.ops.curve import Curve
from dlq.ops.gating import split_gate
from dlq.quantizer.calibration import Seen, choose_ranges, observe, takes_frames
from dlq.quantizer.formats import apply_formats
from dlq.quantizer.rescaling import rescale
from dlq.quantizer.sampling import Split

Steps = Mapping[str, Precision]  # by layer; the others stand on their lowest
# A quiet channel is lifted by this share of its unused bits, and from OWN_SCALES on by the second.
# More is more exact, and needs another pass if the channel wakes up.
_TRUST, _TRUST_WITHOUT_DATA, _FEWEST_FOR_CHANNELS = (0.5, 1.0), (0.0, 1.0), 12
_QUIET = 1 / 64  # of its range: such an input gets a finer exponent


def steps_of(op: Op) -> list[Precision]:
    return sorted({*op.precisions, Precision.OWN_SCALES, Precision.FLOAT})


def _has_one_factor(graph: Graph, name: str) -> bool:
    op = graph.producers[name].op
    return not op.takes_factors and not op.writes_channels(graph.tensors[name].shape[2])


def _with_own_scales(graph: Graph, node: Node, tensors: dict[str, Tensor]) -> Iterator[Node]:
    """Splits a gated curve into a gate and a product, which passes each channel's factor on.

    So does a line between a copy and a sum, which frees the sums from the copy's one factor.
    """
    op = node.op
    if isinstance(op, Curve) and "swish" in op.function.name:
        *gate, node = split_gate(node, op.function, tensors)
        yield from gate
    elif isinstance(op, Binary) and op.operation in ("add", "sub"):
        inputs = list(node.inputs)
        for at, name in enumerate(node.inputs):
            if name in graph.producers and _has_one_factor(graph, name):
                shape = tensors[name].shape
                line = helper_node(tensors, f"{node.name} line {at}", Affine.of(), name, shape)
                inputs[at] = line.output
                yield line
        node = replace(node, inputs=tuple(inputs))
    yield node


def climbed(graph: Graph, steps: Steps, chip: Chip) -> tuple[Graph, dict[str, str]]:
    """The float graph with each layer in the form of its step, and whose part each node is."""
    tensors, nodes, owners = dict(graph.tensors), list[Node](), dict[str, str]()
    for node in graph.nodes:
        step = steps.get(node.name, Precision.BYTES)
        own = [replace(node, op=node.op.at_precision(step))]
        if Precision.OWN_SCALES <= step < Precision.TWO_WORDS:
            *helpers, last = _with_own_scales(graph, own[0], tensors)
            own = [*(replace(each, op=each.op.for_chip(chip)) for each in helpers), last]
        nodes += own
        owners |= {each.name: node.name for each in own}
    return replace(graph, nodes=tuple(nodes), tensors=tensors), owners


class Ladder:
    def __init__(self, source: Graph, seen: Mapping[str, Seen], split: Split, chip: Chip) -> None:
        """`seen` is what `source` gave on the samples that steer."""
        self.source, self.seen, self._chip = source, seen, chip
        self._samples, self._is_synthetic = split.steering, split.is_synthetic
        self.is_lifelike = not split.is_synthetic or takes_frames(source)

    @cached_property
    def _seen_when_split(self) -> dict[str, Seen]:
        steps = {node.name: Precision.OWN_SCALES for node in self.source.nodes}
        return observe(climbed(self.source, steps, self._chip)[0], self._samples)

    def build(self, steps: Steps) -> tuple[Graph, Graph, dict[str, str]]:
        """The float graph as it was rescaled, the int16 graph, and the owners of their nodes."""
        source, owners = climbed(self.source, steps, self._chip)
        seen = self.seen if len(source.nodes) == len(self.source.nodes) else self._seen_when_split
        knows_channels = self.is_lifelike and len(self._samples) >= _FEWEST_FOR_CHANNELS
        usual, full = _TRUST if knows_channels else _TRUST_WITHOUT_DATA
        own = {name: steps.get(owner, Precision.BYTES) for name, owner in owners.items()}
        raised = [node for node in source.nodes if own[node.name] >= Precision.OWN_SCALES]
        near = {name for node in raised for name in (*node.inputs, node.output)}
        trust = {name: full if name in near else usual for name in source.tensors}
        ranges, tight = (choose_ranges(source, seen, self._is_synthetic, n) for n in (set(), near))
        # A bias that suits the mean of a made-up signal would spoil a quieter real one.
        is_guess = not self.is_lifelike and not any(each.span for each in source.tensors.values())
        means = {} if is_guess else {name: each.mean for name, each in seen.items()}
        reference, limits = rescale(source, means, ranges, tight, trust)
        floats = {name for name, step in own.items() if step >= Precision.TWO_WORDS}
        in_words = {name for name in floats if own[name] == Precision.TWO_WORDS}
        graph = apply_formats(reference, limits, floats, in_words)
        return reference, self._with_quiet_inputs(reference, graph), owners

    def _quiet_level(self, graph: Graph, node: Node) -> float:
        """0 for an input whose scale is fixed, or which is not alone in having one."""
        read, tensor = node.op, graph.tensors[node.output]
        port = next((port for port in graph.inputs if port.tensor == node.inputs[0]), None)
        if not isinstance(read, Read) or read.image or read.centring or tensor.span:
            return 0.0
        if not port or port.is_integer or port.is_state or port.fed_by or tensor.exponent is None:
            return 0.0
        level = 2.0 ** (15 + tensor.exponent) * _QUIET
        if not self._is_synthetic:  # ordinary samples stay on the fast kernels
            level = min(level, float(np.quantile(self.seen[node.output].peaks, 0.05)) / 2)
        is_alone = len(graph.readers[port.tensor]) == 1
        return 2.0 ** math.floor(math.log2(level)) if level > 0 and is_alone else 0.0

    def _with_quiet_inputs(self, reference: Graph, graph: Graph) -> Graph:
        """A tensor follows a quiet input down, until what its biases give would no longer fit."""
        levels = {node.name: self._quiet_level(graph, node) for node in graph.nodes}
        if not any(levels.values()):
            return graph
        zeros = [np.zeros((1, *port.sample_shape), np.float32) for port in reference.inputs]
        tensors, rests = dict(graph.tensors), observe(reference, Samples.of(zeros))
        for node in graph.nodes:
            tensor = tensors[node.output]
            rest = rests.get(node.output) or rests.get(node.inputs[0])  # of what it converts
            if rest and tensor.exponent is not None:
                needed = math.ceil(math.log2(max(float(rest.peaks[0]), 1e-300))) - 13
                least = min(max(needed - tensor.exponent, LEAST_OFFSET), 0)
                tensors[node.output] = replace(tensor, least_offset=least)
        nodes = [
            replace(node, op=replace(node.op, quiet_below=levels[node.name]))
            if isinstance(node.op, Read) and levels[node.name]
            else node
            for node in graph.nodes
        ]
        return replace(graph, nodes=tuple(nodes), tensors=tensors)
