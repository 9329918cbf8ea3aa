"""Rules for recurrent layers, variables and loops.

What the file keeps between calls becomes an input, and an output that holds its next value. A
sequence becomes a Loop, which the ONNX importer turns into one recurrent layer where it can.
"""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from dlq.core.errors import UnsupportedError
from dlq.frontend.onnx.editing import Operand, Writer
from dlq.frontend.tflite.operation import Operation, activated, integers, translates
from dlq.frontend.tflite.scope import onnx_type

# Takes a loop's writer, one step's input and the states, and gives the next states.
Cell = Callable[[Writer, str, Sequence[str]], Sequence[Operand]]
# Takes a loop's writer, the step's number and the carried values. Gives the body's outputs.
Body = Callable[[Writer, str, list[str]], Sequence[Operand]]


def _loop_body(op: Operation, types: Sequence[int], scanned: int, body: Body) -> onnx.GraphProto:
    inner = op.writer.inner()
    kinds = [TensorProto.INT64, TensorProto.BOOL, *types]
    names = [inner.fresh(f"{inner.layer_name} (carried)") for _ in kinds]
    results = [inner.add("Identity", value) for value in body(inner, names[0], names[2:])]
    shapes: list[list[int] | None] = [[], [], *[None] * len(types)]
    inputs = list(map(helper.make_tensor_value_info, names, kinds, shapes))
    output_kinds = [*kinds[1:], *[TensorProto.FLOAT] * scanned]
    outputs = [
        helper.make_tensor_value_info(*pair, None)
        for pair in zip(results, output_kinds, strict=True)
    ]
    return helper.make_graph(inner.nodes, inner.fresh("body"), inputs, outputs, inner.constants)


@translates("WHILE")
def _while(op: Operation) -> list[str]:
    scope, condition = op.scope, op.option("CondSubgraphIndex")

    def goes_on(writer: Writer, values: Sequence[Operand]) -> str:
        return writer.add("Reshape", scope.call(condition, values, writer)[0], integers())

    def body(writer: Writer, _: str, carried: list[str]) -> list[Operand]:
        results = scope.call(op.option("BodySubgraphIndex"), carried, writer)
        return [goes_on(writer, results), *results]

    types = [onnx_type(op.tensor(position)) for position in range(len(op.values))]
    first, graph = goes_on(op.writer, op.values), _loop_body(op, types, 0, body)
    return op.several("Loop", "", first, *op.values, count=len(types), body=graph)


def _state_key(op: Operation, position: int) -> Hashable:
    return op.tensor(position)


def _recur(op: Operation, positions: Sequence[int], cell: Cell) -> Operand:
    """Runs `cell` along the first input. The inputs at `positions` hold its states."""
    is_sequence, is_time_major = op.rank() == 3, op.option("TimeMajor", True)
    x, is_kept = op.real(0), op.tensor(positions[0]).is_variable
    if not is_sequence or not is_time_major:
        x = op.transposed(x, 1, 0, 2) if is_sequence else op.add("Unsqueeze", x, integers(0))
    steps = op.tensor().shape[0 if is_time_major else 1] if is_sequence else 1
    x = op.writer.operand(x)

    def body(writer: Writer, step: str, states: list[str]) -> list[Operand]:
        new = cell(writer, writer.add("Gather", x, step), states)
        return [np.array(True), *new, new[0]]

    first = [
        op.scope.read(_state_key(op, at), op.tensor(at)) if is_kept else op.real(at)
        for at in positions
    ]
    graph = _loop_body(op, [TensorProto.FLOAT] * len(first), 1, body)
    inputs = [np.array(steps), np.array(True), *first]
    *last, rows = op.several("Loop", *inputs, count=len(first) + 1, body=graph)
    for at, value in zip(positions, last, strict=True):
        if is_kept:
            kept = op.scope.marked(op.tensor(at), value, clamps=False)  # the cell has limited it
            op.scope.write(_state_key(op, at), kept)
    if not is_sequence:
        return last[0]
    return rows if is_time_major else op.transposed(rows, 1, 0, 2)


def _product(op: Operation, writer: Writer, value: Operand, position: int) -> str:
    return writer.add("MatMul", value, np.asarray(op.constant(position), np.float32).T)


@translates("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def _rnn(op: Operation) -> Operand:
    def cell(writer: Writer, x: str, states: Sequence[str]) -> list[Operand]:
        parts = _product(op, writer, x, 1), _product(op, writer, states[0], 2), op.real(3)
        return [activated(writer, writer.add("Sum", *parts), op.option("FusedActivationFunction"))]

    return _recur(op, [4], cell)


# The positions of an LSTM's inputs. Gates come in the order input, forget, cell, output.
_WEIGHTS, _RECURRENT, _BIASES, _PROJECTION, _STATES, _NORMS = 1, 5, 12, 16, (18, 19), 20
_PEEPHOLES = {0: 9, 1: 10, 3: 11}


def _limited(writer: Writer, value: Operand, *limits: float) -> Operand:
    """A limit of 0 stands for none."""
    limit = min(filter(None, limits), default=0.0)
    return writer.add("Clip", value, -limit, limit) if limit else value


@translates("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(op: Operation) -> Operand:
    if op.option("KernelType") or op.option("DiagonalRecurrentTensors"):
        raise UnsupportedError("it is of the basic or the diagonal kind")
    activation, span = op.option("FusedActivationFunction"), op.tensor(_STATES[1]).span

    def cell(writer: Writer, x: str, states: Sequence[str]) -> list[Operand]:
        add, (hidden, old) = writer.add, states

        def total(gate: int, watched: Operand) -> str:
            parts = [_product(op, writer, x, _WEIGHTS + gate)]
            parts.append(_product(op, writer, hidden, _RECURRENT + gate))
            if gate in _PEEPHOLES and op.has(_PEEPHOLES[gate]):
                parts.append(add("Mul", watched, op.real(_PEEPHOLES[gate])))
            value = add("Sum", *parts)
            if op.has(_NORMS + gate):
                value = add("LayerNormalization", value, op.real(_NORMS + gate), epsilon=1e-8)
            return add("Add", value, op.real(_BIASES + gate))

        forget = add("Sigmoid", forgetting := total(1, old))
        keep = add("Sigmoid", total(0, old) if op.has(_WEIGHTS) else add("Neg", forgetting))
        news = add("Mul", keep, activated(writer, total(2, old), activation))
        summed = add("Add", add("Mul", forget, old), news)
        new = _limited(writer, summed, op.option("CellClip"), span[1] if span else 0.0)
        shown = add("Mul", add("Sigmoid", total(3, new)), activated(writer, new, activation))
        if not op.has(_PROJECTION):
            return [shown, new]
        projected = add("Sum", _product(op, writer, shown, _PROJECTION), *op.reals(_PROJECTION + 1))
        return [_limited(writer, projected, op.option("ProjClip")), new]

    return _recur(op, _STATES, cell)


@translates("SVDF")
def _svdf(op: Operation) -> Operand:
    """Each filter's response joins its history, which a second filter sums over time."""
    (filters, memory), rank = op.tensor(2).shape, op.option("Rank")
    history = op.reshaped(op.scope.read(_state_key(op, 4), op.tensor(4)), -1, filters, memory)
    newest = op.add("Gemm", op.real(0), op.real(1), transB=1)
    newest = op.add("Unsqueeze", op.scope.marked(op.tensor(4), newest), integers(2))
    older = op.add("Slice", history, integers(1), integers(memory), integers(2))
    history = op.add("Concat", older, newest, axis=2)
    op.scope.write(_state_key(op, 4), op.reshaped(history, -1, filters * memory))
    weights = op.reshaped(op.real(2), filters // rank, rank, memory)
    sums = op.add("Conv", history, weights, *op.reals(3), group=filters // rank)
    return op.fused(op.reshaped(sums, -1, filters // rank))


@translates("VAR_HANDLE")
def _handle(op: Operation) -> list[Operand]:
    op.scope.handles[op.operator.outputs[0]] = op.option("Container"), op.option("SharedName")
    return []


@translates("READ_VARIABLE")
def _read_variable(op: Operation) -> Operand:
    return op.scope.read(op.scope.handles[op.operator.inputs[0]], op.result)


@translates("ASSIGN_VARIABLE")
def _assign_variable(op: Operation) -> list[Operand]:
    op.scope.write(op.scope.handles[op.operator.inputs[0]], op.value(1))
    return []


@translates("CALL_ONCE")
def _initialize(op: Operation) -> list[Operand]:
    op.scope.call(op.option("InitSubgraphIndex"), [], op.writer)
    for variable in op.scope.variables.values():
        if variable.is_written and variable.port is None:
            if isinstance(variable.current, str):
                raise UnsupportedError("it computes a variable's first value")
            variable.initial = np.asarray(variable.current)
            variable.current, variable.is_written = None, False
    return []
