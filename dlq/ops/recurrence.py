"""The part of an LSTM, a GRU or an RNN that must run step by step, as dlq_recurrence_q16.c.

What the input gives to the gates is an ordinary convolution before it. What the state gives is a
convolution inside it, so both run on each chip's own dot products, with weights of 8 or 16 bits.
The two are added at 2^-16, gates have the exponent -15, and the hidden state has -14.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core import cells
from dlq.core.call import Call, Params, Pointer, Reads, Symbol
from dlq.core.chip import Chip
from dlq.core.fixed import (
    INT16_MAX,
    NO_LIMITS,
    Array,
    Interval,
    ceil_div,
    exponent_for,
    round_shift,
    round_up,
    saturate,
)
from dlq.core.graph import Op, Site, Tensor
from dlq.core.precision import Precision
from dlq.core.shifts import NO_OFFSET, Growth, Offsets
from dlq.core.stored import stored
from dlq.core.window import Window
from dlq.ops.conv import Conv
from dlq.ops.curve import Function
from dlq.ops.recurrent import Recurrent

_HIDDEN_EXPONENT, _SUM_BITS, _WIDEST_GAP = -14, 2, 13
_ONE, _HALF, _EDGE = 1 << 15, 1 << 14, 1 << 20  # a gate's 1, a hidden 1, and a sum of 16
_FLAT, _STEEPEST_ROW = 16.0, 1000.0
_MOST_IN_A_BLOCK, _BLOCK_SUMS, _WIDENED_BYTES = 16, 1024, 3400
_SIGMOID = np.rint(_ONE / (1 + np.exp(-np.arange(-256, 257) / 16))).astype(np.int64)
_TANH, _RELU = Function("tanh"), Function("leaky_relu")
# Modelled cycles for each unit, and for each block of sequences.
_UNIT_CYCLES, _BLOCK_CYCLES = {"LSTM": 120, "GRU": 74, "RNN": 20}, 300
_HARD_GATE_CYCLES = 8  # more than a sigmoid, which has assembly
_SEQUENCE_CYCLES, _PACKING_CYCLES = {"LSTM": 300, "GRU": 110, "RNN": 30}, 45


def _sigmoid(sums: Array) -> Array:
    held = np.clip(sums, -_EDGE, _EDGE - 1)
    left, right = (_SIGMOID[(held >> 12) + 256 + i] for i in (0, 1))
    return left + round_shift((right - left) * (held & 4095), 12)


def _tanh(sums: Array) -> Array:
    return _sigmoid(2 * sums) - _HALF


def runs_in_integers(layer: Recurrent) -> bool:
    gate, *others = layer.functions
    if np.abs(layer.state_weights).sum(1).max() + np.abs(layer.bias).max() > _STEEPEST_ROW:
        return False
    if not others:
        return gate in (_TANH, _RELU)
    is_hard = gate.name == "hard_sigmoid" and 1 / 16 <= gate.alpha <= 1 and 0 <= gate.beta <= 1
    return (gate.name == "sigmoid" or is_hard) and set(others) == {_TANH}


@stored("Recurrence")
@dataclass(frozen=True, eq=False)
class Recurrence(Op):
    """Its inputs are what x gives to the gates, and the first states. A cell comes as its code."""

    layer: Recurrent  # without input weights
    steps_in_a_row: int  # of the first input
    # From the state. A GRU that resets before its product has a second one, for the candidate.
    matrices: tuple[Conv, ...]

    @staticmethod
    def of(layer: Recurrent, steps_in_a_row: int) -> "Recurrence":
        weights, bias = layer.state_weights, np.split(layer.bias, 2)[1]
        units, hidden = weights.shape
        most = min(max(_BLOCK_SUMS // units, 1), _MOST_IN_A_BLOCK)
        block = ceil_div(layer.sequences, ceil_div(layer.sequences, most))
        cuts = [2 * hidden] * (layer.kind == "GRU" and not layer.linear_before_reset)
        parts = zip(np.split(weights.astype(np.float32), cuts), np.split(bias, cuts), strict=True)
        window = Window.pointwise(1, block, hidden)
        matrices = tuple(Conv(window, w[:, None, None], b) for w, b in parts)
        bare = replace(layer, input_weights=np.zeros((units, 0)), bias=np.r_[0 * bias, bias])
        return Recurrence(bare, steps_in_a_row, matrices)

    @property
    def kind(self) -> str:
        return self.layer.kind

    @property
    def has_weights(self) -> bool:
        return True

    @property
    def _is_relu(self) -> bool:
        return self.layer.functions == (_RELU,)

    @property
    def widens_once(self) -> bool:
        """Whether 8-bit weights are few enough to stay in scratch, widened, from step to step."""
        units, hidden = self.layer.state_weights.shape
        return len(self.matrices) == 1 and 2 * units * round_up(hidden, 4) <= _WIDENED_BYTES

    @property
    def can_saturate(self) -> bool:
        return self._is_relu

    @property
    def reach(self) -> Interval:
        return (0, np.inf) if self._is_relu else NO_LIMITS

    def is_state(self, position: int) -> bool:
        return position > 0

    def senses(self, after: Interval) -> Interval:
        """Of its first input: from there on, no state can bring a gate back from its end."""
        edge = _FLAT + max(self._reach_of(each, _HIDDEN_EXPONENT) for each in self.matrices)
        return NO_LIMITS if self._is_relu else (-edge, edge)

    @staticmethod
    def _reach_of(matrix: Conv, exponent: int) -> float:
        sums = np.abs(matrix.weights).sum((1, 2, 3)) * 2.0 ** (exponent + 15)
        return 1.02 * float((sums + np.abs(matrix.bias)).max())

    def _hidden_exponent(self, wanted: int) -> int:
        return wanted if self._is_relu else _HIDDEN_EXPONENT

    def input_exponents(self, position: int, wanted: int) -> tuple[int, int]:
        own = self._hidden_exponent(wanted)
        return (own, own) if position else (own - _SUM_BITS, own - _SUM_BITS + _WIDEST_GAP)

    def for_chip(self, chip: Chip) -> Op:
        return self.with_matrices([each.for_chip(chip) for each in self.matrices])

    @property
    def precisions(self) -> Sequence[Precision]:
        own = {step for matrix in self.matrices for step in matrix.precisions}
        return sorted(step for step in own if step <= Precision.FULL_SUMS)

    def at_precision(self, precision: Precision) -> Op:
        return self.with_matrices([each.at_precision(precision) for each in self.matrices])

    @property
    def growth(self) -> Growth:
        return Growth.NOT

    def input_offsets(self, site: Site, position: int) -> Offsets:
        coarsest = site.output.fixed_exponent - _SUM_BITS + _WIDEST_GAP
        return NO_OFFSET if position else (0, coarsest - site.inputs[0].fixed_exponent)

    def with_matrices(self, matrices: Sequence[Op]) -> "Recurrence":
        return replace(self, matrices=tuple(each for each in matrices if isinstance(each, Conv)))

    def real(self, *inputs: Array) -> Array:
        if not self.layer.is_lstm:
            return self.layer.real(*inputs)
        rows = self.layer.real(*inputs[:2], cells.expand(inputs[2]))
        rows[:, -1] = cells.compand(rows[:, -1])
        return rows

    def _sums_exponent(self, matrix: Conv, hidden: int) -> int:
        """It holds any sum, so that none needs watching."""
        least, most = self.input_exponents(0, hidden)
        return min(max(exponent_for(self._reach_of(matrix, hidden)), least), most)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        hidden, matrices = self._hidden_exponent(wanted), []
        for each in self.matrices:
            matrix, exponent = each.quantized(inputs[1:2], self._sums_exponent(each, hidden))
            assert exponent == self._sums_exponent(each, hidden)
            matrices.append(matrix)
        return self.with_matrices(matrices), hidden

    def _scale(self, site: Site, exponent: int) -> int:
        return 1 << exponent - site.output.fixed_exponent + _SUM_BITS

    @property
    def _hard_line(self) -> tuple[int, int]:
        gate = self.layer.functions[0]
        is_hard = gate.name == "hard_sigmoid"
        return round(gate.alpha * _HALF) * is_hard, round(gate.beta * _ONE) * is_hard

    @property
    def _cell_limit(self) -> int:
        return round(min(self.layer.cell_limit, cells.LARGEST_CELL) * 2**-cells.CELL_EXPONENT)

    def _gate(self, sums: Array) -> Array:
        slope, offset = self._hard_line
        if not slope:
            return _sigmoid(sums)
        held = np.clip(sums, -_EDGE, _EDGE - 1) >> 4
        return np.clip(round_shift(held * slope, 11) + offset, 0, _ONE)

    def _product(self, site: Site, number: int, state: Array) -> Array:
        matrix = self.matrices[number]
        assert matrix.integers
        weights = matrix.integers.values[:, 0, 0].astype(np.float64)
        sums = saturate(matrix.integers.finish(state.astype(np.float64) @ weights.T))
        exponent = self._sums_exponent(matrix, site.output.fixed_exponent)
        return sums.astype(np.int64) * self._scale(site, exponent)

    def _gru_step(self, site: Site, given: Array, state: Array) -> Array:
        cut, own = 2 * state.shape[-1], self._product(site, 0, state)
        update, reset = np.split(self._gate(given[..., :cut] + own[..., :cut]), 2, axis=-1)
        if self.layer.linear_before_reset:
            recalled = reset * own[..., cut:] >> 15
        else:
            recalled = self._product(site, 1, round_shift(reset * state, 15))
        new = _tanh(given[..., cut:] + recalled)
        return new + round_shift(update * (state - new), 15)

    def fixed(self, site: Site, *inputs: Array) -> Array:
        layer, count = self.layer, len(inputs[0])
        x = inputs[0].reshape(count, layer.steps, layer.sequences, -1)
        state, code = (
            part.reshape(count, layer.sequences, -1).astype(np.int64)
            for part in (inputs[1], inputs[-1])
        )
        rows, cell = [], cells.unpack(code)
        for step in x.swapaxes(0, 1):
            given = step.astype(np.int64) * self._scale(site, site.inputs[0].fixed_exponent)
            if self.kind == "GRU":
                state = self._gru_step(site, given, state)
            elif layer.is_lstm:
                *gates, new = np.split(given + self._product(site, 0, state), 4, axis=-1)
                keep, show, forget = map(self._gate, gates)
                cell = round_shift(forget * cell, 15)
                cell += round_shift(keep * _tanh(new), 14)
                cell = np.clip(cell, -self._cell_limit, self._cell_limit)
                state = round_shift(show * _tanh(2 * cell), 15)
            elif self._is_relu:
                sums = given + self._product(site, 0, state)
                state = np.clip(round_shift(sums, _SUM_BITS), 0, INT16_MAX)
            else:
                state = _tanh(given + self._product(site, 0, state))
            rows.append(state)
        return np.stack(rows + [cells.pack(cell)] * layer.is_lstm, axis=1).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        layer, real = self.layer, self.layer.lower(site, chip)
        (units, hidden), block = layer.state_weights.shape, self.matrices[0].window.x.outputs
        rows = np.minimum(np.arange(real.rows), layer.steps - 1) // self.steps_in_a_row
        given = Reads(self.steps_in_a_row * layer.sequences * units, rows, rows)
        sizes = {"sequences": layer.sequences, "steps_in_a_row": self.steps_in_a_row}
        call = replace(real, reads=(given, *real.reads[1:]))
        if not site.is_fixed:
            return replace(call, params=call.params | sizes)

        params: Params = {"steps": layer.steps, "hidden": hidden, **sizes, "block": block}
        inner, exponent, widening = [], site.output.fixed_exponent, 0.0
        for name, matrix in zip(("of_state", "of_reset"), self.matrices, strict=False):
            sums = Tensor((1, block, len(matrix.weights)), self._sums_exponent(matrix, exponent))
            around = Site((Tensor((1, block, hidden), exponent),), sums)
            own = matrix.lower(around, chip)
            if self.widens_once and own.params.get("widened_channels", 0) >= len(matrix.weights):
                plain = replace(matrix, codes=None).lower(around, chip).cost
                params["after_widening"] = Symbol("dlq_conv_q16")
                widening = own.cost(*own.box) - plain(*own.box)
                own = replace(own, cost=plain)
            inner.append(own)
            params[name] = {
                "kernel": Symbol(own.kernel),
                "params": Pointer(own.struct, own.params),
                "outputs": len(matrix.weights),
                "scale": self._scale(site, sums.fixed_exponent),
            }
        params["input_scale"] = self._scale(site, site.inputs[0].fixed_exponent)
        params["hard_slope"], params["hard_offset"] = self._hard_line
        params |= {"cell_limit": self._cell_limit, "is_relu": self._is_relu}
        at = 0
        for name, size in (("sums_at", hidden), ("more_at", units), ("inner_at", hidden)):
            params[name] = at = at + round_up(block * size, 8)

        def cost(height: int, width: int, _: int) -> float:
            blocks = ceil_div(width, block)
            products = sum(own.cost(1, ceil_div(width, blocks), own.box[2]) for own in inner)
            gates = (
                width * (_SEQUENCE_CYCLES[self.kind] + hidden * _UNIT_CYCLES[self.kind])
                + blocks * _BLOCK_CYCLES
            )
            gates += width * (units - hidden) * _HARD_GATE_CYCLES * bool(params["hard_slope"])
            steps, packing = height * layer.steps / call.rows, _PACKING_CYCLES * layer.is_lstm
            gates += width * hidden * packing / layer.steps
            return 60 + widening + steps * (blocks * products + gates * chip.c_cost)

        return replace(
            call,
            kernel=f"dlq_{self.kind.lower()}_q16",
            params=params,
            scratch_bytes=2 * at + max(own.scratch_bytes for own in inner),
            cost=cost,
        )
