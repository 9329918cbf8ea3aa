"""Three comparisons that locate any fault: onnxruntime with the float graph, that with the int16
reference, and that with each compiled engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dlq.core import interpreter
from dlq.core.accuracy import Figures, pooled_snr
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.feedback import Feedback, histories
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.inference import evaluate_layer
from dlq.core.offsets import MOST_PASSES
from dlq.core.samples import Samples
from dlq.core.status import Status
from dlq.engines.engine import Engine, PythonEngine, count_unfit, explain_unfit
from dlq.measure.as_it_is import AsItIs, compare_with_file
from dlq.measure.checking_ends import check_ends
from dlq.measure.oracle import Oracle
from dlq.measure.stepping import at_most, chunks_for
from dlq.quantizer.error import Comparison, taken
from dlq.quantizer.judging import Judge
from dlq.quantizer.states import with_states_fed_back

_MOST_SATURATED = 0.01  # of real samples
_TRACED_STEPS = 64
_FLOAT_TOLERANCE = 1e-4  # of a float layer's largest value
_MODEL_FLOOR = 1e-6  # between two whole float models: onnxruntime's Sigmoid is approximate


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
    # Against onnxruntime, on the samples that end without an error status.
    snr_db: dict[str, float] = field(default_factory=dict)  # pooled
    outputs: dict[str, Figures] = field(default_factory=dict)
    expected_snr_db: dict[str, float] = field(default_factory=dict)  # against stored outputs
    as_it_is: AsItIs | None = None  # where onnxruntime ran an altered model
    inputs_out_of_range: int = 0
    saturated_samples: int = 0
    slower_samples: int = 0  # that one pass of the fast kernels did not serve
    most_passes: int = 1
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


def _with_traced_rings(
    graph: Graph, inputs: Sequence[Array], traced: dict[str, Array], most_passes: int
) -> tuple[dict[str, Array], Array]:
    """The given values and the offsets of steps from a reset. Rings hold what the engine wrote."""
    filled, inference = Feedback(graph, most_passes=most_passes).infer(inputs)
    values, offsets = interpreter.given_values(graph, filled), inference.offsets
    for ring in graph.rings:
        layer, past = graph.nodes.index(graph.producers[ring.newest.tensor]), ring.past.tensor
        values[past] = histories(values[past][:1], evaluate_layer(graph, layer, traced, offsets)[0])
    return values, offsets


def first_difference(
    graph: Graph, inputs: Sequence[Array], traced: dict[str, Array], most_passes: int = MOST_PASSES
) -> str | None:
    """The first layer that an engine computed wrongly from that engine's own inputs to it."""
    values, offsets = _with_traced_rings(graph, inputs, traced, most_passes)
    floats = set(graph.float_nodes)
    for layer, node in enumerate(graph.nodes):
        values[node.output] = expected = evaluate_layer(graph, layer, values, offsets)[0]
        if node is not graph.producers[node.output] or node.output in graph.ring_tensors:
            continue  # an output that is not yet whole, or a ring, which later steps show
        if node.output not in traced and graph.readers[node.output][0].op.kind == "Concat":
            continue  # it was written into that one's pixels
        actual = traced[node.output].reshape(expected.shape)
        if node in floats:
            is_right = _is_close(expected, actual, _FLOAT_TOLERANCE, 1e-6)
        else:
            is_right = np.array_equal(expected, actual, equal_nan=True)
        if not is_right:
            return node.name
        values[node.output] = actual
    return None


def _check_accuracy(
    bundle: Bundle, samples: Samples, expected: Sequence[Array], result: Verification
) -> None:
    graph, reference = bundle.graph, bundle.reference
    oracle, comparison = Oracle(bundle.onnx, graph), Comparison(reference, graph)
    judge, stored = Judge(reference, bundle.ends.head), Judge(reference, bundle.ends.head)
    misread, cause = set(), ""
    floats_fed, fixed_fed = Feedback(reference), Feedback(graph)
    for at in chunks_for(graph, samples, oracle, floats_fed, fixed_fed):
        batch = samples.read(at)
        if (unfit := count_unfit(graph, batch)).any():
            result.inputs_out_of_range += int(unfit.sum())
            cause = cause or explain_unfit(bundle, batch)
        own, stepped = fixed_fed.infer(batch) if graph.keeps_state else (batch, None)
        floats, fixed, inference = comparison.add(floats_fed.filled(batch), own)
        statuses = (stepped or inference).statuses
        result.saturated_samples += int(np.count_nonzero(statuses == Status.ERROR_SATURATED))
        good, truths, given = statuses == Status.OK, {}, {}
        result.slower_samples += int(np.count_nonzero(good & ~inference.is_usual))
        result.most_passes = max(result.most_passes, int(inference.passes.max()))
        for number, (port, truth) in enumerate(zip(graph.outputs, oracle.run(batch), strict=True)):
            if port.is_integer:  # the scores behind it are judged
                continue
            truths[port.tensor] = truth
            if number < len(expected):
                given[port.tensor] = expected[number].reshape(-1, port.size)[list(at)]
            if not _is_close(truth, floats[port.tensor], oracle.tolerance, _MODEL_FLOOR):
                misread.add(port.name)
        floats, fixed = ({name: each[name] for name in judge.tensors} for each in (floats, fixed))
        judge.add(taken(floats | truths, good), taken(fixed, good))
        if given:
            stored.add(taken(floats | given, good), taken(fixed, good))

    names = [port.name for port in graph.outputs[: len(expected)] if not port.is_integer]
    result.outputs = judge.figures()
    against_stored = {name: each for name, each in stored.figures().items() if name in names}
    result.snr_db, result.expected_snr_db = pooled_snr(result.outputs), pooled_snr(against_stored)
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
        result.failures += _saturation(result)
        result.failures += _too_inexact(bundle, result.outputs, "onnxruntime")
        result.failures += _too_inexact(bundle, against_stored, "the stored output")


def _saturation(result: Verification) -> list[str]:
    if result.saturated_samples <= _MOST_SATURATED * result.samples:
        return []
    first = next((f"{layer.name!r}" for layer in result.layers if layer.saturated), "a conversion")
    return [
        f"{result.saturated_samples:,} of {result.samples:,} samples end in DLQ_ERROR_SATURATED; "
        f"layer {first} saturates first: the data is far beyond what was calibrated"
    ]


def _too_inexact(bundle: Bundle, outputs: dict[str, Figures], against: str) -> list[str]:
    minimum = bundle.accuracy.min_snr_db
    return [
        f"output {name!r} has {figures.judged_db:.1f} dB against {against}"
        f"{f' in column {figures.worst_column}' * (figures.columns > 1)}, below {minimum:g}"
        for name, figures in outputs.items()
        if figures.judged_db < minimum
    ]


def _traced_difference(
    graph: Graph, engine: Engine, batch: Sequence[Array]
) -> tuple[str | None, dict[str, Array]]:
    engine.reset()
    traced = engine.trace(batch)
    return first_difference(graph, batch, traced), traced


def _check_engine(
    bundle: Bundle, engine: Engine, samples: Samples
) -> tuple[EngineCheck, list[str]]:
    """Two cores are followed layer by layer, and one core must give their outputs' bits."""
    graph, difference, faults, count = bundle.graph, None, [], 0
    one, two = engine.on_cores(1), engine.on_cores(2)
    size = max(interpreter.batch_size(graph), _TRACED_STEPS * graph.keeps_state)
    for batch in samples.batches(size):  # with a state, each batch is a stream of its own
        one.reset()
        expected, attempt = PythonEngine(bundle).attempt(batch).statuses, one.attempt(batch)
        for at in np.flatnonzero(expected != attempt.statuses)[:1]:
            given, right = Status(attempt.statuses[at]), Status(expected[at])
            faults.append(f"returns DLQ_{given.name} for DLQ_{right.name}")
        fitting = expected != Status.ERROR_INPUT_RANGE
        if fitting.any() and not faults:
            batch, count = [values[fitting] for values in batch], count + int(fitting.sum())
            difference, traced = _traced_difference(graph, two, batch)
            is_alike = all(
                values[fitting].tobytes() == traced[port.tensor].tobytes()
                for port, values in zip(graph.outputs, attempt.outputs, strict=True)
            )
            if difference or not is_alike:
                alone = _traced_difference(graph, one, batch)[0]
                difference = alone or difference or graph.nodes[-1].name
                cores = "" if alone else ", on two cores"
                faults.append(f"first differs from python at layer {difference!r}{cores}")
        if faults:
            break
    if not faults and (fault := check_ends(bundle, one, samples.read(samples.indices[:1])[0][0])):
        faults.append(fault)
    if not engine.holds_the_file():
        faults.append(f"runs C whose constants are not those of {bundle.name}.bin")
    return EngineCheck(engine.name, count, difference, engine.self_test()), faults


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
    given = samples
    if not expected:
        samples = with_states_fed_back(bundle.reference, samples, is_synthetic)
    result = Verification(len(samples), is_synthetic, not bundle.graph.float_nodes)
    progress(f"comparing {len(samples)} samples with onnxruntime")
    _check_accuracy(bundle, samples, expected, result)
    if bundle.original:
        progress("comparing with the file as it is")
        result.as_it_is = as_it_is = compare_with_file(bundle, given)
        if as_it_is.is_judged and not is_synthetic:
            result.failures += _too_inexact(bundle, as_it_is.outputs, as_it_is.runtime)
        if as_it_is.first_departure:
            result.failures.append(
                f"dlq differs from {as_it_is.runtime} by far more than the file's rounding "
                f"explains, first at {as_it_is.first_departure!r}"
            )
    for engine, most in engines:
        progress(f"comparing each layer on the {engine.name} engine")
        check, faults = _check_engine(bundle, engine, at_most(bundle.graph, samples, most))
        result.engines.append(check)
        result.failures += [f"the {engine.name} engine {fault}" for fault in faults]
        if not check.self_test_passed:
            result.failures.append(f"{bundle.name}_self_test fails on the {engine.name} engine")
    result.passed = not result.failures
    return result
