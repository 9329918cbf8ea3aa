"""LSTM, GRU and plain RNN, as they are imported and in float. recurrence.py has the integers."""

import math
from dataclasses import dataclass

import numpy as np

from dlq.core.call import Call, Reads, Table
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.core.graph import Format, Op, Site
from dlq.core.shifts import Growth
from dlq.core.stored import stored
from dlq.ops.builder import Builder, Value, View
from dlq.ops.concat import concatenate
from dlq.ops.curve import Function
from dlq.ops.registry import OnnxNode, imports

_KINDS = ("RNN", "GRU", "LSTM")  # by their number of activations

# Each activation's function, and its defaults for the parameters that it takes.
_ACTIVATIONS: dict[str, tuple[str, tuple[float, ...]]] = {
    "sigmoid": ("sigmoid", ()),
    "tanh": ("tanh", ()),
    "relu": ("leaky_relu", ()),
    "softplus": ("softplus", ()),
    "leakyrelu": ("leaky_relu", (0.01,)),
    "elu": ("elu", (1.0,)),
    "hardsigmoid": ("hard_sigmoid", (0.2, 0.5)),
}


@stored("Recurrent")
@dataclass(frozen=True, eq=False)
class Recurrent(Op):
    """One direction, as dlq_recurrent_real_params: a row for each step, then an LSTM's cell."""

    steps: int
    sequences: int
    input_weights: Array
    state_weights: Array
    bias: Array
    functions: tuple[Function, ...]  # the gates', the candidate's unless plain, an LSTM's cell's
    linear_before_reset: bool = False
    cell_limit: float = math.inf

    @property
    def is_lstm(self) -> bool:
        return len(self.functions) == 3

    @property
    def format(self) -> Format:
        return Format.REAL

    @property
    def kind(self) -> str:
        return _KINDS[len(self.functions) - 1]

    @property
    def growth(self) -> Growth:
        return Growth.NOT

    def is_state(self, position: int) -> bool:
        return position > 0

    def real(self, *inputs: Array) -> Array:
        x, hidden = inputs[0], self.state_weights.shape[1]
        weights, recurrent = self.input_weights.astype(x.dtype), self.state_weights.astype(x.dtype)
        input_bias, state_bias = np.split(self.bias.astype(x.dtype), 2)
        from_input = x.reshape(len(x), self.steps, self.sequences, -1)
        if weights.size:  # else the input has been multiplied already
            from_input = from_input @ weights.T + input_bias
        state, cell = (part.reshape(len(x), -1, hidden) for part in (inputs[1], inputs[-1]))
        gate, candidate, squash = (self.functions * 3)[:3]
        rows = []
        for step in from_input.swapaxes(0, 1):
            from_state = state @ recurrent.T + state_bias
            if self.is_lstm:
                keep, show, forget, new = np.split(step + from_state, 4, axis=2)
                cell = gate(forget) * cell + gate(keep) * candidate(new)
                cell = np.clip(cell, -self.cell_limit, self.cell_limit)
                state = gate(show) * squash(cell)
            elif self.kind == "RNN":
                state = gate(step + from_state)
            else:
                update, reset = np.split(gate((step + from_state)[..., : 2 * hidden]), 2, axis=2)
                if self.linear_before_reset:
                    recalled = reset * from_state[..., -hidden:]
                else:
                    recalled = (reset * state) @ recurrent[-hidden:].T + state_bias[-hidden:]
                state = (1 - update) * candidate(step[..., -hidden:] + recalled) + update * state
            rows.append(state)
        return np.stack(rows + [cell] * self.is_lstm, axis=1)

    def lower(self, site: Site, chip: Chip) -> Call:
        (units, inputs), hidden = self.input_weights.shape, self.state_weights.shape[1]
        rows, row_size = self.steps + self.is_lstm, self.sequences * hidden
        params = {"steps": self.steps, "inputs": inputs, "hidden": hidden}
        tables = {n: Table(getattr(self, n)) for n in ("input_weights", "state_weights", "bias")}
        tables = {name: table for name, table in tables.items() if table.values.size}
        roles = zip(("gate", "candidate", "squash"), self.functions, strict=False)
        step_rows = np.minimum(np.arange(rows), self.steps - 1)
        reads = [Reads(self.sequences * inputs, step_rows, step_rows)]
        reads += [Reads.whole(rows, row_size)] * (len(site.inputs) - 1)
        return Call(
            f"dlq_{self.kind.lower()}_real",
            params
            | tables
            | {role: function.params() for role, function in roles}
            | {"linear_before_reset": self.linear_before_reset, "cell_limit": self.cell_limit},
            (rows, self.sequences, 1),
            row_size,
            tuple(reads),
            macs=self.steps * self.sequences * units * (inputs + hidden),
            scratch_bytes=4 * hidden if self.kind == "GRU" else 0,
            is_sequential=True,
        )


def _functions(source: OnnxNode, defaults: list[str]) -> list[Function]:
    given = [iter(source.attribute(f"activation_{name}", [])) for name in ("alpha", "beta")]
    functions = []
    for name in source.attribute("activations", defaults):
        if name.lower() not in _ACTIVATIONS:
            raise UnsupportedError(f"its activation is {name}")
        function, parameters = _ACTIVATIONS[name.lower()]
        functions.append(Function(function, *map(next, given, parameters)))
    return functions


def _direction_of(value: Value, direction: int) -> Value:
    return value.moved(value.index[direction]) if isinstance(value, View) else value[direction]


@imports(
    "LSTM",
    "GRU",
    "RNN",
    notes="Any direction and layout. In int16 with Sigmoid or HardSigmoid gates and Tanh, and an "
    "RNN with Tanh or Relu; in float with other choices among those, LeakyRelu, Elu and Softplus. "
    "No peepholes, `clip` or shorter sequences.",
)
def import_recurrent(builder: Builder, source: OnnxNode) -> list[View]:
    is_lstm, is_batch_first = source.op_type == "LSTM", source.attribute("layout", 0)
    swap = [1, 0, 2] if is_batch_first else [0, 1, 2]
    x = source.view().transpose(swap)
    steps, sequences, _ = x.shape
    weights, recurrent = source.weights(1, "weights"), source.weights(2, "weights")
    directions, units, hidden = recurrent.shape
    source.attribute("hidden_size")
    if weights.shape != (directions, units, x.shape[2]):
        raise UnsupportedError(f"its input has {x.shape[2]} features, its weights {weights.shape}")
    bias = source.weights(3, "bias", np.zeros((directions, 2 * units)))
    if np.any(source.constant(4, "sequence lengths", steps) != steps):
        raise UnsupportedError("its sequences differ in length")
    if np.any(source.constant(7, "peepholes", 0)):
        raise UnsupportedError("it has peepholes")

    states = [
        np.zeros((directions, sequences, hidden)) if state is None else state.transpose(swap)
        for state in map(source.optional, range(5, 6 + is_lstm))
    ]
    count = _KINDS.index(source.op_type) + 1
    defaults = ["Sigmoid", "Tanh", "Tanh"][:count] if count > 1 else ["Tanh"]
    functions = _functions(source, defaults * directions)
    results: list[list[View]] = []
    for d in range(directions):
        step = -1 if d or source.attribute("direction") == "reverse" else 1
        op = Recurrent(
            *(steps, sequences, weights[d], recurrent[d], bias[d]),
            tuple(functions[d * count : (d + 1) * count]),
            bool(source.attribute("linear_before_reset", 0)),
        )
        inputs = [x.moved(x.index[::step]), *(_direction_of(state, d) for state in states)]
        shape = (steps + is_lstm, sequences, hidden)
        rows = builder.view(builder.add(op, list(map(builder.packed, inputs)), shape), shape)
        parts = (
            rows.index[:steps][::step, None],
            rows.index[None, steps - 1],
            rows.index[None, -1],
        )
        results.append([rows.moved(part) for part in parts[: 2 + is_lstm]])

    sequence, *finals = (
        concatenate(builder, parts, axis)
        for parts, axis in zip(zip(*results, strict=True), (1, 0, 0), strict=False)
    )
    sequence = sequence.transpose([2, 0, 1, 3]) if is_batch_first else sequence
    return [sequence, *(final.transpose(swap) for final in finals)]
