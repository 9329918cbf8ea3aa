"""Finds where dlq reads a quantized file otherwise than the file's own runtime does.

The two differ by the file's rounding. So dlq's float model is also run with that rounding put back,
which shows how far apart they may be at each tensor.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.fixed import Array, Interval
from dlq.core.samples import Samples
from dlq.frontend.onnx.hints import Hints
from dlq.frontend.onnx.ranges import after_recurrence, with_rounding, with_tensors_shown
from dlq.frontend.tflite.reading import is_tflite
from dlq.measure.litert import LiteRt
from dlq.measure.oracle import Oracle
from dlq.measure.stepping import at_most, chunks_for

_SAMPLES, _STEPS = 16, 64
_DITHERS = (0.0, 0.3, 0.7)  # one rounding alone may be lucky
_FAR_MORE = 100.0  # times the energy of the error, which is 20 dB
# A recurrent layer rounds and clips at every step, which no tensor shows. Of the signal's energy.
_INNER_ROUNDING = 0.003


def _in_real_units(values: Array, span: Interval) -> Array:
    if values.dtype.kind == "f":
        return values
    ends = np.iinfo(values.dtype)
    return np.interp(values, (ends.min, ends.max), span)


def _file_tensors(
    file: LiteRt | Oracle, batch: Sequence[Array], spans: Mapping[str, Interval]
) -> dict[str, Array]:
    if isinstance(file, LiteRt):
        return file.named_outputs(batch)
    found = file.tensors(batch, [name for name in file.output_names if name in spans])
    return {name: _in_real_units(values, spans[name]) for name, values in found.items()}


def first_departure(bundle: Bundle, samples: Samples) -> str | None:
    """The name of the first tensor at which rounding does not explain the difference."""
    graph, hints = bundle.graph, Hints.of_content(bundle.onnx)
    if not (spans := hints.spans):
        return None
    shown = with_tensors_shown(bundle.onnx, spans)
    exact = Oracle(shown, graph)
    rounded = [Oracle(with_rounding(shown, spans, hints.bits, each), graph) for each in _DITHERS]
    file = (
        LiteRt(bundle.original, graph, spans)
        if is_tflite(bundle.original)
        else Oracle(with_tensors_shown(bundle.original, spans), graph)
    )
    is_recurrent = after_recurrence(bundle.onnx)
    names = [name for name in spans if name in exact.output_names]  # in running order
    found, explained = defaultdict[str, float](float), defaultdict[str, float](float)
    few = at_most(graph, samples, _STEPS if graph.keeps_state else _SAMPLES)
    for batch in map(few.read, chunks_for(graph, few, exact, file, *rounded, size=1)):
        # An input that is stored as integers cannot pass its range.
        batch = [
            np.clip(x, *spans[port.name]) if port.name in spans else x
            for port, x in zip(graph.inputs, batch, strict=True)
        ]
        ours, theirs = exact.tensors(batch, names), _file_tensors(file, batch, spans)
        others = [each.tensors(batch, names) for each in rounded]
        # Over many calls, a recurrent layer's rounding builds up without any bound.
        for name in [n for n in names if not (graph.keeps_state and n in is_recurrent & {*found})]:
            if name in theirs and theirs[name].size == ours[name].size:
                step = (spans[name][1] - spans[name][0]) / (2**hints.bits - 1)
                errors = [np.square(each[name] - ours[name]).mean() for each in others]
                inner = _INNER_ROUNDING * ours[name].var() if name in is_recurrent else 0.0
                explained[name] += max(*errors, step**2 / 12, inner)
                found[name] += np.square(theirs[name].ravel() - ours[name].ravel()).mean()
    return next((name for name in names if found[name] > _FAR_MORE * explained[name]), None)
