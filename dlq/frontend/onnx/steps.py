"""Cuts one step of an unrolled recurrent layer out of the imported graph.

A step's layers treat each sequence alone and alike, so it runs here on one pixel. That also takes
apart an input product which the exporter made for all steps at once.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

import numpy as np

from dlq.core.fixed import NO_LIMITS, Array
from dlq.core.graph import Graph, Node
from dlq.frontend.onnx.cells import SIGMOID, TANH, Cell
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.builder import View
from dlq.ops.conv import Conv
from dlq.ops.curve import Curve, Function
from dlq.ops.gather import Gather
from dlq.ops.recurrent import Recurrent

_MOST_TENSORS = 96
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
_X = ""  # stands for the step's input, since no tensor has this name
_INPUT_SCALES = np.array([[0.1], [1.0], [30.0], [1000.0]])
_TOLERANCE = 1e-5  # exporters fold constants in float32; the int16 state has steps of 6e-5


class NoStepError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise NoStepError


class _Wave(Function):
    """Stands in for a Tanh or a Sigmoid. It has their symmetry, but no flat end to hide a fault."""

    def __call__(self, x: Array) -> Array:
        wave = (np.sin(x) + np.sin(2**0.5 * x)) / 2
        return wave if self.name == TANH.name else (1 + wave) / 2


def is_dense(node: Node) -> bool:
    return isinstance(op := node.op, Conv) and op.window.is_pointwise and op.groups == 1


def _before_copies(graph: Graph, tensor: str, index: Array) -> View:
    for _ in range(_MOST_TENSORS):
        node = graph.producers[tensor]
        if not isinstance(node.op, Gather) or (earlier := node.op.map.flat()[index]).min() < 0:
            break
        tensor, index = node.inputs[0], earlier
    return View(tensor, index)


class Step(Cell):
    """The layers that lead to `result` from the state `hidden`, and from one step's input.

    `later` holds the tensors that depend on `hidden`. A first step whose zeros the exporter has
    folded away has neither. Only smooth layers qualify, since no trial shows that a clamp is idle.
    """

    def __init__(
        self, graph: Graph, result: str, hidden: str = "", later: Container[str] = ()
    ) -> None:
        self._graph, self._later, self._shape = graph, later, graph.tensors[result].shape
        self.sequences, self.units = self._shape[0] * self._shape[1], self._shape[2]
        self.states: list[str] = [hidden] if hidden else []
        self.nodes: list[Node] = []
        self._channels: dict[str, Array] = {}  # that each copy takes
        self._pixels: dict[str, Array] = {}  # of each tensor: the one for each sequence
        self._inputs: list[View] = []
        self._visit(result, np.arange(self.sequences))

        _require(self._inputs)
        self.x = self._inputs[0]
        for other in self._inputs:
            _require(other.tensor == self.x.tensor and np.array_equal(other.index, self.x.index))
        curves = [(n.inputs[0], n.op.function) for n in self.nodes if isinstance(n.op, Curve)]
        _require(all(graph.tensors[name].shape[2] % self.units == 0 for name, _ in curves))
        squashed = [name for name, function in curves if function == TANH]
        self.activations = curves
        self.results = [result, *squashed[1:][-1:]]  # an LSTM's second Tanh reads its cell
        _require(len(self.states) == (len(self.results) if hidden else 0))
        _require(all(map(self._is_whole, (*self.states, *self.results))))

    def _is_whole(self, name: str) -> bool:
        tensor = self._graph.tensors[name]
        in_order = np.array_equal(self._pixels.get(name, []), np.arange(self.sequences))
        return in_order and (tensor.size, tensor.shape[2]) == (
            self.sequences * self.units,
            self.units,
        )

    def _visit(self, name: str, pixels: Array) -> None:
        if name in self._pixels:
            _require(np.array_equal(self._pixels[name], pixels))
            return
        self._pixels[name] = pixels
        _require(len(self._pixels) <= _MOST_TENSORS and name in self._graph.producers)
        if name not in self.states:
            node = self._graph.producers[name]
            if isinstance(node.op, Conv) and name not in self._later:
                node = self._read_input(node, node.op, pixels)
            else:
                pixels = self._pixels_read(node, pixels)
                for source in node.inputs:
                    if self._is_cell(node, source):
                        self.states.append(source)
                    self._visit(source, pixels)
            self.nodes.append(node)

    def _is_cell(self, node: Node, source: str) -> bool:
        """What the input gives is only ever added. So any other old value under a gate is one."""
        is_gated = node.op.kind == "Mul" and node.output in self._later
        return is_gated and source not in self._later and source not in self.states

    def _read_input(self, node: Node, op: Conv, pixels: Array) -> Node:
        _require(is_dense(node) and op.limits == NO_LIMITS)
        _require(node.inputs[0] in self._graph.producers)
        index = pixels[:, None] * op.window.channels + np.arange(op.window.channels)
        self._inputs.append(_before_copies(self._graph, node.inputs[0], index))
        return replace(node, inputs=(_X,))

    def _pixels_read(self, node: Node, pixels: Array) -> Array:
        op, site = node.op, self._graph.site(node)
        shape, widths = site.output.shape, {tensor.shape[2] for tensor in site.inputs}
        if isinstance(op, Gather):
            index = op.map.flat().reshape(-1, shape[2])[pixels]
            sources, channels = np.divmod(index, widths.pop())
            _require(index.min() >= 0)
            _require((sources == sources[:, :1]).all() and (channels == channels[0]).all())
            self._channels[node.output] = channels[0]
            return sources[:, 0]
        if isinstance(op, Conv):
            _require(is_dense(node) and widths == {op.window.channels})
        elif isinstance(op, Affine):
            _require(op.is_linear and op.reads_channels(shape[2]))
        elif isinstance(op, Binary):
            _require(op.operation in _ARITHMETIC and op.shapes == (shape, shape))
        else:
            _require(isinstance(op, Curve) and op.function in (SIGMOID, TANH))
        _require(isinstance(op, Conv) or widths == {shape[2]})
        _require(isinstance(op, Curve) or op.reach == NO_LIMITS)
        return pixels

    def _values(
        self, x: Array, states: Sequence[Array], activate: Callable[[Function, Array], Array]
    ) -> dict[str, Array]:
        values = {_X: x} | dict(zip(self.states, states, strict=False))
        for node in self.nodes:
            op, given = node.op, [values[name] for name in node.inputs]
            if isinstance(op, Gather):
                value = given[0][:, self._channels[node.output]]
            elif isinstance(op, Conv):
                value = given[0] @ op.weights[:, 0, 0].T + op.bias
            elif isinstance(op, Binary):
                value = _ARITHMETIC[op.operation](*given)
            elif isinstance(op, Curve):
                value = activate(op.function, given[0])
            else:
                value = op.real(*given).reshape(given[0].shape)
            values[node.output] = value
        return values

    def run(self, x: Array, states: Sequence[Array], gate: float | None = None) -> dict[str, Array]:
        def activate(function: Function, sums: Array) -> Array:
            is_held = gate is not None and function == SIGMOID
            return np.full_like(sums, gate) if is_held else function(sums)

        with np.errstate(all="ignore"):
            return self._values(x, states, activate)

    def computes(self, layer: Recurrent) -> bool:
        """Whether this is a step of that layer: from any states, or from zeros if it reads none."""
        sizes = self.x.shape[1], self.units, len(self.results)
        if sizes != (layer.input_weights.shape[1], layer.state_weights.shape[1], 1 + layer.is_lstm):
            return False
        random, rows = np.random.default_rng(0), len(_INPUT_SCALES)
        x = _INPUT_SCALES * random.normal(size=(rows, self.x.shape[1]))
        states = [random.normal(size=(rows, self.units)) * bool(self.states) for _ in self.results]
        waves = tuple(_Wave(function.name) for function in layer.functions)
        with np.errstate(all="ignore"):
            values = self._values(x, states, lambda function, sums: _Wave(function.name)(sums))
            expected = replace(layer, steps=1, sequences=1, functions=waves).real(x, *states)
        actual = np.stack([values[name] for name in self.results], axis=1)
        return np.allclose(actual, expected[:, :, 0], 0, _TOLERANCE)
