"""Three comparisons that locate any fault: onnxruntime with the float graph, that with the int16
reference, and that with each compiled engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dlq.core import interpreter
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.samples import Samples
from dlq.core.snr import Snr
from dlq.engines.engine import Engine, count_unfit, explain_unfit
from dlq.measure.oracle import Oracle
from dlq.quantizer.error import Comparison

_FLOAT_TOLERANCE = 1e-4  # of a float layer's largest value
# Between two whole float models. The floor allows for onnxruntime's approximate Sigmoid.
_MODEL_TOLERANCE, _MODEL_FLOOR = 2e-3, 1e-6


@dataclass(frozen=True)
class EngineCheck:
    engine: str
    samples: int
    first_difference: str | None  # a layer's name
    self_test_passed: bool


@dataclass(frozen=True)
class LayerCheck:
    name: str
    kind: str
    exponent: int | None
    snr_db: float
    saturated: int


@dataclass
class Verification:
    samples: int
    is_synthetic: bool  # then the SNR is shown, but not judged
    bit_exact: bool  # no layer is float, so the engines must agree in every bit
    snr_db: dict[str, float] = field(default_factory=dict)  # against onnxruntime
    expected_snr_db: dict[str, float] = field(default_factory=dict)  # against stored outputs
    inputs_out_of_range: int = 0
    layers: list[LayerCheck] = field(default_factory=list)
    engines: list[EngineCheck] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    passed: bool = False


def _is_close(expected: Array, actual: Array, tolerance: float, floor: float = 0.0) -> bool:
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(
        actual.reshape(expected.shape), expected, 0, tolerance * largest + floor, True
    )


def first_difference(graph: Graph, inputs: Sequence[Array], traced: dict[str, Array]) -> str | None:
    """The first layer that an engine computed wrongly from that engine's own inputs to it."""
    values = interpreter.given_values(graph, inputs)
    for node in graph.nodes:
        values[node.output] = expected = interpreter.evaluate(graph, node, values)
        if node is not graph.producers[node.output]:
            continue  # an output that is not yet whole
        actual = traced[node.output].reshape(expected.shape)
        if graph.site(node).is_fixed:
            is_right = np.array_equal(expected, actual, equal_nan=True)
        else:
            is_right = _is_close(expected, actual, _FLOAT_TOLERANCE, 1e-6)
        if not is_right:
            return node.name
        values[node.output] = actual
    return None


def _check_accuracy(
    bundle: Bundle, samples: Samples, expected: Sequence[Array], result: Verification
) -> None:
    graph, reference = bundle.graph, bundle.reference
    oracle, comparison = Oracle(bundle.onnx, graph), Comparison()
    snr = {port.name: Snr() for port in graph.outputs}
    stored = {port.name: Snr() for port in graph.outputs[: len(expected)]}
    misread, cause = set(), ""
    for at in samples.chunks(interpreter.batch_size(graph)):
        batch = samples.read(at)
        if unfit := int(count_unfit(graph, batch).sum()):
            result.inputs_out_of_range += unfit
            cause = cause or explain_unfit(bundle, batch)
        floats, fixed = comparison.add(reference, graph, batch)
        for number, (port, truth) in enumerate(zip(graph.outputs, oracle.run(batch), strict=True)):
            snr[port.name].add(truth, fixed[number])
            if port.name in stored:
                stored[port.name].add(
                    expected[number].reshape(-1, port.size)[list(at)], fixed[number]
                )
            if not port.is_integer and not _is_close(
                truth, floats[number], _MODEL_TOLERANCE, _MODEL_FLOOR
            ):
                misread.add(port.name)

    internal = comparison.output_db(reference)
    result.snr_db = {
        p.name: round(internal[p.name] if p.is_integer else snr[p.name].db, 1)
        for p in graph.outputs
    }
    result.expected_snr_db = {name: round(each.db, 1) for name, each in stored.items()}
    result.layers = [
        LayerCheck(
            node.name,
            node.op.kind,
            graph.tensors[name].exponent,
            round(comparison.snr[name].db, 1),
            comparison.saturated[name],
        )
        for name, node in graph.producers.items()
        if name in comparison.snr and name not in graph.port_tensors
    ]
    result.failures += [
        f"dlq's float graph disagrees with onnxruntime on {name!r}" for name in sorted(misread)
    ]
    if result.inputs_out_of_range:
        result.failures.append(f"{result.inputs_out_of_range:,} input values do not fit: {cause}")
    if not result.is_synthetic:
        result.failures += _low_snr(bundle, result)


def _low_snr(bundle: Bundle, result: Verification) -> list[str]:
    minimum, hint = bundle.accuracy.min_snr_db, ""
    if clipped := next((layer for layer in result.layers if layer.saturated), None):
        hint = f"; layer {clipped.name!r} saturates first: the data exceeds what was calibrated"
    return [
        f"output {name!r} has {db:.1f} dB against {against}, below {minimum:g}{hint}"
        for against, figures in (
            ("onnxruntime", result.snr_db),
            ("the stored output", result.expected_snr_db),
        )
        for name, db in figures.items()
        if db < minimum
    ]


def _check_engine(graph: Graph, engine: Engine, samples: Samples) -> EngineCheck:
    difference, count = None, 0
    for batch in samples.batches(interpreter.batch_size(graph)):
        fitting = count_unfit(graph, batch) == 0
        if fitting.any() and not difference:
            batch = [values[fitting] for values in batch]
            difference = first_difference(graph, batch, engine.trace(batch))
            count += len(batch[0])
    return EngineCheck(engine.name, count, difference, engine.self_test())


def verify(
    bundle: Bundle,
    samples: Samples,
    is_synthetic: bool,
    expected: Sequence[Array],
    engines: Sequence[tuple[Engine, int]],
    progress: Callable[[str], None],
) -> Verification:
    """`engines` pairs each with the most samples that it should run."""
    for port, values in zip(bundle.graph.outputs, expected, strict=False):
        if values.size % port.size or values.size // port.size <= max(samples.indices):
            raise DlqError(
                f"the stored output for {port.name!r} has shape {values.shape}, not {port.shape}"
            )
    result = Verification(len(samples), is_synthetic, not bundle.graph.float_nodes)
    progress(f"comparing {len(samples)} samples with onnxruntime")
    _check_accuracy(bundle, samples, expected, result)
    for engine, most in engines:
        progress(f"comparing each layer on the {engine.name} engine")
        result.engines.append(check := _check_engine(bundle.graph, engine, samples.spread(most)))
        if check.first_difference is not None:
            result.failures.append(
                f"the {engine.name} engine first differs from python at "
                f"layer {check.first_difference!r}"
            )
        if not check.self_test_passed:
            result.failures.append(f"{bundle.name}_self_test fails on the {engine.name} engine")
    result.passed = not result.failures
    return result
