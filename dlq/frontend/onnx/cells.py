"""Recognises a piece of arithmetic as one step of an RNN, a GRU or an LSTM.

Exporters spell a cell in many ways, so it is measured and not matched. What each activation
reads is a linear function, which unit inputs reveal. A guess at the gates' roles counts only if it
then gives what the cell gives on random inputs.
"""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np

from dlq.core.fixed import Array
from dlq.ops.curve import Function
from dlq.ops.recurrent import Recurrent

SIGMOID, TANH = Function("sigmoid"), Function("tanh")
_TRIED_SCALES = (0.1, 1.0, 5.0, 50.0)
_PROBES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class _Line:
    """What one gate's activation reads."""

    of_input: Array
    of_state: Array
    bias: Array
    function: Function

    def negated(self) -> "_Line":
        return _Line(-self.of_input, -self.of_state, -self.bias, self.function)


class Cell(ABC):
    """Computes `results` from the step's input and the `states`."""

    states: Sequence[str]
    results: Sequence[str]
    activations: Sequence[tuple[str, Function]]  # each with the value that it reads

    @property
    def cell_limit(self) -> float:
        return math.inf

    @abstractmethod
    def run(self, x: Array, states: Sequence[Array], gate: float | None = None) -> dict[str, Array]:
        """Every value, with a row for each row of `x`. With `gate`, every Sigmoid gives that."""

    def _responses(
        self, rows: int, sizes: tuple[int, int], hidden: int, gate: float
    ) -> list[Array]:
        """For each activation: what it reads for zeros, each unit input and each unit state."""

        def read(probes: Array) -> list[Array]:
            x, state = np.split(probes, [sizes[0]], axis=1)
            states = [state * (i == hidden) for i in range(len(self.states))]
            values = self.run(x, states, gate)
            return [values[name] for name, _ in self.activations]

        def respond(probes: Array) -> list[Array]:
            # A body may have a fixed number of rows, and the reference then raises anything.
            with contextlib.suppress(Exception):
                at_once = read(probes)
                if all(len(each) == len(probes) for each in at_once):
                    return at_once
            each_probe = [[v[0] for v in read(np.tile(probe, (rows, 1)))] for probe in probes]
            return list(map(np.array, zip(*each_probe, strict=True)))

        count = sum(sizes)
        blocks = [
            respond(np.eye(min(_PROBES_AT_ONCE, count - first), count, first))
            for first in range(-1, count, _PROBES_AT_ONCE)
        ]
        return list(map(np.concatenate, zip(*blocks, strict=True)))

    def _lines(self, rows: int, sizes: tuple[int, int], hidden: int, gate: float) -> list[_Line]:
        lines = []
        responses = self._responses(rows, sizes, hidden, gate)
        for (_, function), response in zip(self.activations, responses, strict=True):
            for part in np.split(response, response.shape[1] // sizes[1], axis=1):
                of_input, of_state = np.split((part[1:] - part[0]).T, [sizes[0]], axis=1)
                lines.append(_Line(of_input, of_state, part[0], function))
        return lines

    def _guesses(self, rows: int, sizes: tuple[int, int], hidden: int) -> Iterator[Recurrent]:
        def layer(lines: Sequence[_Line], *functions: Function) -> Recurrent:
            of_input, of_state, bias = (
                np.concatenate([getattr(line, name) for line in lines])
                for name in ("of_input", "of_state", "bias")
            )
            return Recurrent(1, rows, of_input, of_state, np.r_[bias, 0 * bias], functions)

        lines = self._lines(rows, sizes, hidden, 1.0)
        gates = [line for line in lines if line.function == SIGMOID]
        others = [line for line in lines if line.function != SIGMOID]
        if len(lines) == len(self.states) == 1:
            yield layer(lines, lines[0].function)
        elif (len(gates), len(others), len(self.states)) == (2, 1, 1):
            new, closed = others[0], self._lines(rows, sizes, hidden, 0.0)[lines.index(others[0])]
            for (update, reset), is_linear in product(permutations(gates), (True, False)):
                for kept in (update, update.negated()):
                    guess = layer(
                        [kept, reset, replace(new, bias=closed.bias)], SIGMOID, new.function
                    )
                    guess.bias[-sizes[1] :] = new.bias - closed.bias
                    yield replace(guess, linear_before_reset=is_linear)
        elif (len(gates), len(others), len(self.states)) == (3, 2, 2):
            for order, (new, shown) in product(permutations(gates), permutations(others)):
                guess = layer([*order, new], SIGMOID, new.function, shown.function)
                yield replace(guess, cell_limit=self.cell_limit)

    def recognise(self, rows: int, inputs: int, units: int) -> tuple[Recurrent, int] | None:
        """The layer for one step, and which of the states is its hidden one."""
        random = np.random.default_rng(0)
        trials = []
        for scale in _TRIED_SCALES:
            x = scale * random.normal(size=(rows, inputs))
            states = [scale * random.normal(size=(rows, units)) for _ in self.states]
            values = self.run(x, states)
            trials.append((x, states, [values[name] for name in self.results]))

        def agrees(guess: Recurrent, hidden: int) -> bool:
            order = [hidden, 1 - hidden][: len(self.states)]
            for x, states, results in trials:
                with np.errstate(all="ignore"):
                    actual = guess.real(x[None], *(states[i][None] for i in order))
                expected = np.stack([results[i] for i in order])
                if actual[0].shape != expected.shape or not np.allclose(
                    actual[0], expected, 0, 1e-6
                ):
                    return False
            return True

        for hidden in range(len(self.states)):
            for guess in self._guesses(rows, (inputs, units), hidden):
                if agrees(guess, hidden):
                    return guess, hidden
        return None
