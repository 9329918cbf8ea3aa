"""Imports a Loop whose body is a recurrent cell as one recurrent layer.

Beside the cell, a body counts steps, picks each step's input and collects results. That part runs
here for every step, on positions in place of values, and so gives the layer's input and outputs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from dlq.core.fixed import Array
from dlq.core.index_map import PADDING
from dlq.core.sizes import MAX_ROWS
from dlq.frontend.onnx.cells import SIGMOID, TANH, Cell
from dlq.frontend.onnx.reading import to_array
from dlq.ops.builder import Builder, Value, View, positions
from dlq.ops.curve import Function

_ACTIVATIONS = {"Sigmoid": SIGMOID, "Tanh": TANH, "Relu": Function("leaky_relu")}
_MOVING = {"Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Gather", "Slice", "Concat"}
_LOST = -2  # the position of a value that the layer does not keep


class _NoCellError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _NoCellError


@dataclass(frozen=True)
class _Parts:
    """A body, sorted by what each node is for."""

    states: list[int]  # among the carried values
    results: list[str]  # each state's next value, as the cell computes it
    x: str
    cell: list[onnx.NodeProto]
    fixed: list[onnx.NodeProto]  # the same in every step
    keeping: list[onnx.NodeProto]  # the rest


def _origin(body: onnx.GraphProto, name: str) -> str:
    for node in reversed(body.node):
        if node.op_type == "Identity" and node.output[0] == name:
            name = node.input[0]
    return name


def _sort(body: onnx.GraphProto, values: Mapping[str, Value]) -> _Parts:
    carried = [value.name for value in body.input[2:]]
    results = [_origin(body, value.name) for value in body.output[1 : 1 + len(carried)]]
    changing = {name for name, result in zip(carried, results, strict=True) if name != result}
    reals = {n for n in changing if isinstance(v := values[n], View) or v.dtype.kind == "f"}
    computed = reals | {name for name, value in values.items() if isinstance(value, View)}
    changing |= {value.name for value in body.input[:2]}
    for node in body.node:
        for names in (changing, computed):
            names.update(() if names.isdisjoint(node.input) else node.output)
    producers = {name: node for node in body.node for name in node.output}
    states = [
        i
        for i, name in enumerate(carried)
        if name in reals
        and results[i] in producers
        and producers[results[i]].op_type not in _MOVING
    ]
    _require(1 <= len(states) <= 2)

    of_state = {carried[i] for i in states}
    for node in body.node:
        of_state.update(() if of_state.isdisjoint(node.input) else node.output)
    needed, cell, inputs = {results[i] for i in states}, list[onnx.NodeProto](), set()
    for node in reversed(body.node):
        if needed.isdisjoint(node.output) or changing.isdisjoint(node.output):
            continue
        is_picking = node.op_type in ("Gather", "Slice") and node.input[0] not in changing
        if is_picking and node.input[0] in computed and of_state.isdisjoint(node.input):
            inputs.add(node.output[0])
        else:
            cell.insert(0, node)
            needed.update(node.input)
    _require(len(inputs) == 1)
    fixed = [node for node in body.node if changing.isdisjoint(node.output)]
    ends = {results[i] for i in states}
    copies = [n for n in cell if n.op_type == "Identity" and _origin(body, n.output[0]) in ends]
    keeping = [node for node in body.node if node in copies or node not in (*cell, *fixed)]
    moved = [node for node in fixed + keeping if not computed.isdisjoint(node.input)]
    _require(all(node.op_type in _MOVING for node in moved))
    return _Parts(states, [results[i] for i in states], inputs.pop(), cell, fixed, keeping)


class _BodyCell(Cell):
    def __init__(
        self, parts: _Parts, opset: int, constants: Mapping[str, Array], states: Sequence[str]
    ) -> None:
        self.runners = [(node, ReferenceEvaluator(node, opsets={"": opset})) for node in parts.cell]
        self.constants = {
            name: value.astype(np.float64) if value.dtype.kind == "f" else value
            for name, value in constants.items()
        }
        self.x, self.states, self.results = parts.x, states, parts.results
        self.activations = [
            (node.input[0], _ACTIVATIONS[node.op_type])
            for node in parts.cell
            if node.op_type in _ACTIVATIONS
        ]

    @property
    def cell_limit(self) -> float:
        clips = [node.input[2:] for node, _ in self.runners if node.op_type == "Clip"]
        return float(self.constants[clips[0][0]].item()) if clips else math.inf

    def run(self, x: Array, states: Sequence[Array], gate: float | None = None) -> dict[str, Array]:
        values = self.constants | {self.x: x} | dict(zip(self.states, states, strict=True))
        for node, runner in self.runners:
            if gate is not None and node.op_type == "Sigmoid":
                values[node.output[0]] = np.full_like(values[node.input[0]], gate)
                continue
            with np.errstate(all="ignore"):
                outputs: Any = runner.run(None, {name: values[name] for name in node.input if name})
            values.update(zip(node.output, outputs, strict=False))
        return values


class _Bookkeeping:
    """Runs everything but the cell. An array of positions stands for each computed value."""

    def __init__(self, body: onnx.GraphProto, opset: int, values: Mapping[str, Value]) -> None:
        self.body, self.parts = body, _sort(body, values)
        self.runners = {
            node.output[0]: ReferenceEvaluator(node, opsets={"": opset})
            for node in self.parts.fixed + self.parts.keeping
        }
        self.arrays = {n: v.index if isinstance(v, View) else v for n, v in values.items()}
        # For positions: the view that they lie in, or None for the layer's own result.
        self.homes: dict[str, View | None] = {
            n: v for n, v in values.items() if isinstance(v, View)
        }
        self.run(self.parts.fixed)

    def run(self, nodes: Sequence[onnx.NodeProto]) -> None:
        for node in nodes:
            feeds = {name: self.arrays[name] for name in node.input if name}
            if homes := [self.homes[name] for name in feeds if name in self.homes]:
                data = node.input if node.op_type == "Concat" else node.input[:1]
                _require(len({home and home.tensor for home in homes}) == 1)
                _require(all(name in data for name in feeds if name in self.homes))
                for name in data:
                    _require(name in self.homes or not feeds[name].any())
                    places = feeds[name] if name in self.homes else feeds[name] + PADDING
                    feeds[name] = places.astype(np.int32)
                self.homes |= dict.fromkeys(node.output, homes[0])
            results = self.runners[node.output[0]].run(None, feeds)
            self.arrays.update(zip(node.output, map(np.asarray, results), strict=False))

    def steps(self, most: int, shape: tuple[int, ...]) -> tuple[list[Array], list[list[Array]]]:
        """Each step's input and scanned outputs. Result i of step t has the place 2 t + i."""
        body, parts, size = self.body, self.parts, int(np.prod(shape))
        names, carried = [value.name for value in body.output], len(body.input) - 2
        inputs, scanned = list[Array](), list[list[Array]]()
        self.homes |= dict.fromkeys(parts.results)
        goes_on = True
        while goes_on and len(inputs) < most:
            step = len(inputs)
            self.arrays |= {body.input[0].name: np.array(step), body.input[1].name: np.array(True)}
            for i, name in enumerate(parts.results):
                self.arrays[name] = positions(size).reshape(shape) + (2 * step + i) * size
            self.run(parts.keeping)
            inputs.append(self.arrays[parts.x])
            scanned.append([self.arrays[name] for name in names[1 + carried :]])
            goes_on = bool(self.arrays[names[0]].all())
            handed = list(zip((value.name for value in body.input[2:]), names[1:], strict=False))
            self.arrays |= {given: self.arrays[name] for given, name in handed}
            self.homes |= {given: self.homes[name] for given, name in handed if name in self.homes}
        _require(not goes_on or most < MAX_ROWS)
        return inputs, scanned


def _as_layer(
    builder: Builder, body: onnx.GraphProto, opset: int, values: Mapping[str, Value], most: int
) -> list[Value | None]:
    books = _Bookkeeping(body, opset, values)
    parts, first = books.parts, [values[body.input[2 + i].name] for i in books.parts.states]
    shape = first[0].shape
    _require(len(shape) == 2 and first[-1].shape == shape)
    constants = {n: a for n, a in books.arrays.items() if n not in books.homes}
    states = [body.input[2 + i].name for i in parts.states]
    inputs, scanned = books.steps(most, shape)
    sequence, steps = books.homes[parts.x], len(inputs)
    assert sequence
    _require(steps and inputs[0].ndim == 2 and len(inputs[0]) == shape[0])
    counters = [value.name for value in body.input[:2]]
    counters += [
        v.name
        for v, out in zip(body.input[2:], body.output[1:], strict=False)
        if _origin(body, out.name) != v.name
    ]
    constants = {name: array for name, array in constants.items() if name not in counters}
    cell = _BodyCell(parts, opset, constants, states)
    found = cell.recognise(shape[0], inputs[0].shape[1], shape[1])
    if found is None:
        raise _NoCellError
    op, hidden = found

    operands = [sequence.moved(np.stack(inputs)), *(first[::-1] if hidden else first)]
    rows = (steps + op.is_lstm, shape[0], shape[1])
    tensor = builder.add(replace(op, steps=steps), list(map(builder.packed, operands)), rows)

    def result(name: str, places: Array) -> Value | None:
        if name not in books.homes:
            return places
        if home := books.homes[name]:
            return home.moved(places)
        place, within = np.divmod(places, rows[1] * rows[2])
        step, is_hidden = place // 2, place % 2 == hidden
        row = np.where(is_hidden, step, np.where(step == steps - 1, steps, _LOST))
        if ((row == _LOST) & (places >= 0)).any():
            return None
        return View(tensor, np.where(places < 0, PADDING, row * rows[1] * rows[2] + within))

    names = [value.name for value in body.output[1:]]
    finals = [books.arrays[name] for name in names[: len(body.input) - 2]]
    return list(map(result, names, [*finals, *map(np.stack, zip(*scanned, strict=True))]))


def as_recurrent_layer(
    builder: Builder,
    body: onnx.GraphProto,
    opset: int,
    outer: Mapping[str, Value],
    carried: Sequence[Value],
    most: int | None,
) -> list[Value | None] | None:
    """The Loop's outputs, of which those that the layer does not keep are None."""
    values = {**outer, **{tensor.name: to_array(tensor) for tensor in body.initializer}}
    values |= zip((value.name for value in body.input[2:]), carried, strict=True)
    try:
        return _as_layer(
            builder, body, opset, values, min(MAX_ROWS, MAX_ROWS if most is None else most)
        )
    except Exception:  # any other body, on which the reference may raise anything, is unrolled
        return None
