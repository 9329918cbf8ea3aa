"""Chooses the layers whose weights are stored in 8 bits, and finds their codes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dlq.core import interpreter
from dlq.core.chip import Chip
from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node, Op
from dlq.core.samples import Samples
from dlq.core.weights import Codes
from dlq.ops.conv import Conv
from dlq.ops.joined import fields_of
from dlq.ops.recurrence import Recurrence
from dlq.schedule.cost import choose_tile, step_cycles, trial_call

_LEVELS, _FREE_SCRATCH = 255, 8192
_AS_FAST = 1.1  # the stalls are not known more closely than this
_OFF_GRID = 2e-3  # of a step: what float32 and the folding of scales can do to a weight
_DAMPING = 0.002
_FEW_USES = 4  # of each weight; with more, widening it once is faster
_LONGEST_FED_BACK, _WINDOWS_FOR_A_TERM, _BLOCK = 4608, 16, 64
# A layer with a tall output and few weights may stream, and would widen them again for each row.
_FEW_ROWS, _FEW_WEIGHTS = 8, 4096


def _flat(weights: Array) -> Array:
    return weights.reshape(len(weights), -1).astype(np.float64)


def _spans(flat: Array) -> tuple[Array, Array]:
    """Each channel's lowest weight, and the span from there to its highest. Both include 0."""
    low = flat.min(1, initial=0)
    return low, flat.max(1, initial=0) - low


def _codes(
    levels: Array, zeros: Array, steps: Array, shape: tuple[int, ...], is_exact: bool
) -> Codes:
    codes = (levels + zeros[:, None]).astype(np.uint8).reshape(shape)
    return Codes(codes, zeros.astype(np.int16), steps, is_exact)


def exact_codes(weights: Array) -> Codes | None:
    """The codes of weights that have only 8 bits: each channel's lie on a grid of 256 points."""
    flat = _flat(weights)
    (low, spans), steps = _spans(flat), np.zeros(len(flat))
    for count in range(_LEVELS, 0, -1):
        # A few weights rule out most grids cheaply.
        unknown = np.flatnonzero((steps == 0) & (spans > 0))
        for channel in _on_grid(flat[:, :16], spans / count, unknown):
            if _on_grid(flat, spans / count, channel[None]).size:
                steps[channel] = spans[channel] / count
    if (spans[steps == 0] > 0).any():
        return None
    divisors = np.where(steps, steps, 1)
    levels, zeros = np.rint(flat / divisors[:, None]), np.rint(-low / divisors)
    return _codes(levels, zeros, steps, weights.shape, is_exact=True)


def _on_grid(flat: Array, steps: Array, channels: Array) -> Array:
    levels = flat[channels] / steps[channels, None]
    return channels[np.abs(levels - np.rint(levels)).max(1, initial=0) < _OFF_GRID]


def rounded_codes(weights: Array, covariance: Array | None = None) -> Codes:
    """With the covariance of the inputs, later weights make up for each rounding error.

    That is the method of GPTQ (Frantar and others, 2022).
    """
    flat = _flat(weights)
    low, spans = _spans(flat)
    steps = spans / _LEVELS
    divisors = np.where(steps, steps, 1)
    zeros, exact = np.rint(-low / divisors), flat / divisors[:, None]

    def nearest(levels: Array) -> Array:
        return np.clip(np.rint(levels), -zeros[:, None], _LEVELS - zeros[:, None])

    if covariance is not None:
        # The busiest inputs go first, while the most weights remain to make up for them.
        order = np.argsort(-np.diag(covariance), kind="stable")
        carries = np.linalg.cholesky(np.linalg.inv(covariance[np.ix_(order, order)])).T
        carries /= np.diag(carries)[:, None]
        pending = exact[:, order]
        for start in range(0, len(order), _BLOCK):
            end = min(start + _BLOCK, len(order))
            errors = np.empty((len(flat), end - start))
            for term in range(start, end):
                errors[:, [term - start]] = pending[:, [term]] - nearest(pending[:, [term]])
                pending[:, term:end] -= errors[:, [term - start]] * carries[term, term:end]
            pending[:, end:] -= errors @ carries[start:end, end:]
        exact[:, order] = pending
    return _codes(nearest(exact), zeros, steps, weights.shape, is_exact=False)


def with_codes(op: Conv, codes: Codes, chip: Chip, uses: int = 1) -> Conv:
    window = op.window
    is_dense = window.is_pointwise and window.y.outputs * window.x.outputs * uses <= _FEW_USES
    scales_sums = bool(is_dense and op.groups == 1 and not chip.has_vectors)
    return replace(op, codes=replace(codes, scales_sums=scales_sums))


def matrices_of(op: Op) -> tuple[Conv, ...]:
    return op.matrices if isinstance(op, Recurrence) else (op,) if isinstance(op, Conv) else ()


def _gains(op: Conv, chip: Chip, runs: int = 1, uses: int = 1) -> bool:
    """Whether 8 bits make the layer smaller, also with its scratch, and with stalls no slower."""
    if op.kind == "Depthwise":
        return False
    if op.window.y.outputs > _FEW_ROWS and op.weights.size < _FEW_WEIGHTS:
        return False
    sizes, times, scratch, plain = [], [], [], Conv(**fields_of(op))
    for form in (plain, with_codes(plain, rounded_codes(op.weights), chip, uses)):
        call = trial_call(form, [op.window.input_shape], op.output_shape, chip)
        stalls = chip.fetch_cycles(call.constant_bytes)
        stalls *= runs if call.constant_bytes > chip.cache.resident_bytes else 1
        sizes.append(call.constant_bytes)
        scratch.append(call.scratch_bytes)
        times.append(runs * step_cycles(call, chip, choose_tile(call, chip), call.rows) + stalls)
    is_lean = scratch[1] - scratch[0] <= max(sizes[0] - sizes[1], _FREE_SCRATCH)
    return is_lean and sizes[1] < 0.9 * sizes[0] and times[1] < _AS_FAST * times[0]


def _windows(graph: Graph, names: set[str], samples: Samples) -> Iterator[tuple[Node, Array]]:
    """For each batch and named layer: some of the windows of inputs that its weights multiply."""
    random = np.random.default_rng(0)
    for batch in samples.batches(interpreter.batch_size(graph)):
        values = interpreter.given_values(graph, batch)
        for node in graph.nodes:
            if node.name in names and isinstance(op := node.op, Conv):
                patches = op.window.patches(values[node.inputs[0]])
                count, length = int(np.prod(patches.shape[:3])), op.weights[0].size
                wanted = _WINDOWS_FOR_A_TERM * length * len(patches) // len(samples) + 1
                at = np.unravel_index(random.permutation(count)[:wanted], patches.shape[:3])
                yield node, np.nan_to_num(patches[at].reshape(-1, length))
            values[node.output] = interpreter.evaluate(graph, node, values)
            interpreter.release_inputs(graph, node, values)


def _covariances(graph: Graph, names: set[str], samples: Samples) -> dict[str, Array]:
    sums: dict[str, list[Array]] = {}
    for node, rows in _windows(graph, names, samples):
        rows = rows.astype(np.float64)
        parts = [np.array(len(rows)), rows.sum(0), rows.T @ rows]
        sums[node.name] = list(map(np.add, sums[node.name], parts)) if node.name in sums else parts

    def damped(count: Array, total: Array, products: Array) -> Array:
        covariance = products / count - np.outer(total, total) / count**2
        spread = np.maximum(np.diag(covariance), 0)
        # Few samples show correlations that are not there (Ledoit and Wolf, 2004).
        between = covariance - np.diag(np.diag(covariance))
        chance = (spread.sum() ** 2 - np.square(spread).sum()) / count
        covariance -= between * min(chance / max(np.square(between).sum(), 1e-300), 1)
        floor = 1e-6 * np.diag(products).mean() / count + 1e-30
        return covariance + np.diag(_DAMPING * (spread + spread.mean()) / 2 + floor)

    return {name: damped(*parts) for name, parts in sums.items()}


def store_in_bytes(graph: Graph, chip: Chip, samples: Samples | None) -> Graph:
    """Weights that have only 8 bits are stored so. With `samples`, the others are rounded too."""
    convs = {node.name: node.op for node in graph.nodes if isinstance(node.op, Conv)}
    # One channel shows at little cost that a layer is float.
    exact = {n: exact_codes(op.weights) for n, op in convs.items() if exact_codes(op.weights[:1])}
    chosen = {
        node.name
        for node in graph.nodes
        if node.name in convs
        and (samples or exact.get(node.name))
        and _gains(convs[node.name], chip)
    }
    rounded = {name for name in chosen if not exact.get(name)}
    fed_back = {
        n for n in rounded if convs[n].groups == 1 and convs[n].weights[0].size <= _LONGEST_FED_BACK
    }
    covariances = _covariances(graph, fed_back, samples) if samples and fed_back else {}

    def in_a_loop(matrix: Conv, loop: Recurrence) -> Conv:
        steps = loop.layer.steps
        runs, uses = (1, steps) if loop.widens_once else (steps, 1)
        codes = exact_codes(matrix.weights[:1]) and exact_codes(matrix.weights)
        if not (codes or samples) or not _gains(matrix, chip, runs, uses):
            return matrix
        return with_codes(matrix, codes or rounded_codes(matrix.weights), chip, uses)

    def stored(node: Node) -> Node:
        if isinstance(loop := node.op, Recurrence):
            matrices = [in_a_loop(each, loop) for each in loop.matrices]
            return replace(node, op=loop.with_matrices(matrices))
        if node.name not in chosen:
            return node
        op = convs[node.name]
        codes = exact.get(node.name) or rounded_codes(op.weights, covariances.pop(node.name, None))
        return replace(node, op=with_codes(op, codes, chip))

    return replace(graph, nodes=tuple(map(stored, graph.nodes)))
