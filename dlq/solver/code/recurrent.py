"""LSTM and GRU, as in dlq_recurrent_real.c."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dlq.solver.code.curves import apply_curve, clamped
from dlq.solver.code.loops import Expr, Flat, Value
from dlq.solver.code.products import Matrix
from dlq.solver.code.routine import Routine


def _project(
    code: Routine, side: str, units: slice, source: Flat, start: Value, target: Flat, adds: bool
) -> None:
    """Writes or adds what the input or the state gives to some of the units."""
    weights = code.params[f"{side}_weights"].values[units]
    bias = np.split(code.params["bias"].values, 2)[side == "state"][units]

    def store(_: int, unit: Value, total: Expr) -> None:
        code.move(target[unit], target[unit] + total if adds else total)

    Matrix(code, f"{side}{units.start}_", weights[None], bias, 1).multiply(source, [start], store)


@contextmanager
def _steps(code: Routine, gates: Flat, count: int) -> Iterator[tuple[Flat, Value]]:
    """For each step, with the input's share in `gates`: the state to update, and its sequence."""
    p, sequences = code.params, code.call.box[1]
    hidden = p["hidden"]
    state = code.scratch("state", hidden)
    with code.loop("sequence", sequences) as sequence:
        with code.loop("i", hidden) as i:
            code.set(state[i], code.inputs[1][sequence * hidden + i])
        with code.loop("step", p["steps"]) as step:
            row = code.index("row", step * sequences + sequence)
            units = slice(0, count * hidden)
            _project(code, "input", units, code.inputs[0], row * p["inputs"], gates, adds=False)
            yield state, sequence
            with code.loop("i", hidden) as i:
                code.set(code.out[row * hidden + i], state[i])


def lstm(code: Routine) -> None:
    p, n, out = code.params, code.params["hidden"], code.out
    gates, cells = code.scratch("gates", 4 * n), p["steps"] * code.call.row_size
    keep, show, forget, new = range(0, 4 * n, n)
    with code.loop("i", code.call.row_size) as i:
        code.set(out[cells + i], code.inputs[2][i])
    with _steps(code, gates, 4) as (state, sequence):
        _project(code, "state", slice(0, 4 * n), state, 0, gates, adds=True)
        apply_curve(code, p["gate"], gates, gates, 3 * n)
        apply_curve(code, p["candidate"], gates, gates, n, new)
        with code.loop("i", n) as i:
            cell = out[cells + sequence * n + i]
            code.set(cell, gates[forget + i] * cell + gates[keep + i] * gates[new + i])
            if (limit := p["cell_limit"]) < math.inf:
                code.set(cell, clamped(code, cell, -limit, limit))
            code.set(state[i], cell)
        apply_curve(code, p["squash"], state, state, n)
        with code.loop("i", n) as i:
            code.set(state[i], state[i] * gates[show + i])


def gru(code: Routine) -> None:
    p, n = code.params, code.params["hidden"]
    gates, recalled = code.scratch("gates", 3 * n), code.scratch("recalled", n)
    update, reset, new = range(0, 3 * n, n)
    with _steps(code, gates, 3) as (state, _):
        _project(code, "state", slice(0, new), state, 0, gates, adds=True)
        apply_curve(code, p["gate"], gates, gates, 2 * n)
        source, is_linear = state, p["linear_before_reset"]
        if not is_linear:
            source = code.scratch("kept", n)
            with code.loop("i", n) as i:
                code.set(source[i], gates[reset + i] * state[i])
        _project(code, "state", slice(new, 3 * n), source, 0, recalled, adds=False)
        with code.loop("i", n) as i:
            code.add(gates[new + i], recalled[i] * (gates[reset + i] if is_linear else 1))
        apply_curve(code, p["candidate"], gates, gates, n, new)
        with code.loop("i", n) as i:
            share = gates[update + i]
            code.set(state[i], (1.0 - share) * gates[new + i] + share * state[i])


def rnn(code: Routine) -> None:
    n = code.params["hidden"]
    sums = code.scratch("sums", n)
    with _steps(code, sums, 1) as (state, _):
        _project(code, "state", slice(0, n), state, 0, sums, adds=True)
        apply_curve(code, code.params["gate"], sums, state, n)
