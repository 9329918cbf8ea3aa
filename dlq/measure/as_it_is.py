"""Compares a quantized model with the user's own file, where dlq imported an altered form."""

from dataclasses import dataclass, field

from dlq.core.accuracy import Figures, pooled_snr
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.samples import Samples
from dlq.engines.engine import PythonEngine
from dlq.frontend.tflite.reading import is_tflite
from dlq.measure.departures import first_departure
from dlq.measure.litert import LiteRt
from dlq.measure.oracle import Oracle
from dlq.measure.stepping import at_most, batches_for
from dlq.quantizer.judging import Judge

_MOST_SAMPLES = 1000


@dataclass(frozen=True)
class AsItIs:
    altered: str  # what onnxruntime ran in the file's place
    runtime: str  # what ran the file
    is_judged: bool = False  # the file rounds nothing, so dlq must match it
    snr_db: dict[str, float] = field(default_factory=dict)  # pooled
    outputs: dict[str, Figures] = field(default_factory=dict)
    skipped: str | None = None
    first_departure: str | None = None  # a tensor whose difference rounding does not explain


def compare_with_file(bundle: Bundle, samples: Samples) -> AsItIs:
    graph, from_tflite = bundle.graph, is_tflite(bundle.original)
    altered, runtime = "the model without its rounding to 8 or 16 bits", "onnxruntime"
    if from_tflite:
        altered, runtime = "dlq's float translation of the .tflite file", "LiteRT"
    judge, answers = Judge(bundle.reference, bundle.ends.head, of_indices=True), dict[str, Array]()
    try:
        file = LiteRt(bundle.original, graph) if from_tflite else Oracle(bundle.original, graph)
        engine = PythonEngine(bundle)
        for batch in batches_for(graph, at_most(graph, samples, _MOST_SAMPLES), engine, file):
            attempt = engine.attempt(batch)
            good, answers = attempt.statuses == 0, file.named_outputs(batch)
            ours = {p.tensor: y[good] for p, y in zip(graph.outputs, attempt.outputs, strict=True)}
            theirs = {p.tensor: answers[p.name][good] for p in graph.outputs if p.name in answers}
            judge.add(ours | theirs, ours)
        departure = first_departure(bundle, samples)
    except DlqError as error:
        return AsItIs(altered, runtime, skipped=str(error))
    outputs = {name: figures for name, figures in judge.figures().items() if name in answers}
    is_judged = isinstance(file, LiteRt) and not file.rounds
    return AsItIs(altered, runtime, is_judged, pooled_snr(outputs), outputs, None, departure)
