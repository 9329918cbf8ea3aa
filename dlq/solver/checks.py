"""Compares generated float code with onnxruntime, and its GPU forms with the CPU."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Port
from dlq.core.samples import Samples
from dlq.measure.oracle import Oracle
from dlq.solver import gpu
from dlq.solver.native import FloatReference, NativeEngine, joined, parted

# Of each output's largest value.
TOLERANCES = {"single": 1e-4, "double": 1e-10}


class Gap:
    """The largest difference so far, as a share of the largest right value.

    For an index it is the share of values that differ, since a near tie may fall either way.
    """

    def __init__(self) -> None:
        self.difference, self.largest, self.finite = 0.0, 0.0, 0

    def add(self, port: Port, expected: Array, actual: Array) -> "Gap":
        expected, actual = expected.ravel().astype(np.float64), actual.ravel()
        is_finite = np.isfinite(expected)
        self.finite += int(is_finite.sum())
        if not np.array_equal(expected[~is_finite], actual[~is_finite], equal_nan=True):
            self.difference = math.inf
        gaps = np.nan_to_num(np.abs(expected[is_finite] - actual[is_finite]), nan=math.inf)
        if port.is_integer:
            self.difference += np.count_nonzero(gaps)
            self.largest += gaps.size
        else:
            self.difference = max(self.difference, gaps.max(initial=0))
            self.largest = max(self.largest, np.abs(expected[is_finite]).max(initial=0))
        return self

    @property
    def error(self) -> float:
        if not self.largest:
            return math.inf if self.difference else 0.0
        return float(self.difference) / float(self.largest)


@dataclass(frozen=True)
class OutputCheck:
    language: str
    output: str
    against: str
    error: float
    tolerance: float


@dataclass(frozen=True)
class FloatVerification:
    engine: str
    samples: int
    is_synthetic: bool
    checks: list[OutputCheck]
    failures: list[str]
    passed: bool


def verify_float(
    engines: Sequence[NativeEngine], samples: Samples, is_synthetic: bool, stored: Sequence[Array]
) -> FloatVerification:
    settings, graph = engines[0].settings, engines[0].graph
    oracle, gaps = Oracle(settings.onnx, graph), defaultdict[tuple[str, str, str], Gap](Gap)
    for port, values in zip(graph.outputs, stored, strict=False):
        if values.size % port.size or values.size // port.size <= max(samples.indices):
            raise DlqError(f"the stored output for {port.name!r} does not have shape {port.shape}")
    for at in samples.chunks(interpreter.batch_size(graph)):
        batch = samples.read(at)
        pairs = zip(graph.outputs, stored, strict=False)
        truths = {
            "onnxruntime": oracle.run(batch),
            "the stored output": [values.reshape(-1, p.size)[list(at)] for p, values in pairs],
        }
        if settings.precision == "double":  # onnxruntime cannot judge beyond a float's digits
            truths["numpy in double"] = FloatReference(graph).run(batch)
        for engine in engines:
            outputs = engine.run(batch)
            for against, truth in truths.items():
                for port, expected, actual in zip(graph.outputs, truth, outputs, strict=False):
                    gaps[engine.language, port.name, against].add(port, expected, actual)

    checks, failures = [], []
    for (language, output, against), gap in gaps.items():
        tolerance = TOLERANCES["double" if against == "numpy in double" else "single"]
        if oracle.is_half and against != "numpy in double":  # the model itself rounds that much
            tolerance = oracle.tolerance
        checks.append(OutputCheck(language, output, against, gap.error, tolerance))
        if not gap.finite:
            failures.append(
                f"output {output!r} is never finite in {against}, so {language} is unchecked; "
                "pass --data with samples that suit the model"
            )
        elif not gap.error <= tolerance:
            failures.append(
                f"output {output!r} in {language} differs from {against} by {gap.error:.2g} of "
                f"its largest value; the limit is {tolerance:g}"
            )
    return FloatVerification("host", len(samples), is_synthetic, checks, failures, not failures)


@dataclass(frozen=True)
class FormCheck:
    language: str
    form: str
    compiler: str | None  # None where there is none
    ran_on: str | None = None  # "device" or "host"; None where it did not run
    error: float | None = None  # against the CPU
    failure: str | None = None


@dataclass(frozen=True)
class GpuCheck:
    samples: int
    forms: list[FormCheck]
    device_ran: bool
    passed: bool


def check_forms(
    engine: NativeEngine,
    folder: Path,
    forms: Sequence[str],
    flags: Sequence[str],
    inputs: Sequence[Array],
    progress: Callable[[str], None],
) -> list[FormCheck]:
    """Each of `forms` in the engine's language, with each compiler that is installed."""
    settings, graph, language = engine.settings, engine.graph, engine.language
    expected, x = engine.run(inputs), joined(inputs, settings.dtype)
    if not any(np.isfinite(values).any() for values in expected):
        raise DlqError("no output is finite on synthetic inputs; generate with --input-range")

    def check(recipe: gpu.Recipe) -> FormCheck:
        progress(f"building the {recipe.form} loop with {recipe.compiler}")
        which = (language, recipe.form, recipe.compiler)
        try:
            result = gpu.run_loop(settings, folder, recipe, flags, x)
        except DlqError as failure:
            return FormCheck(*which, failure=str(failure))
        if result is None:
            return FormCheck(*which)
        outputs = zip(graph.outputs, expected, parted(graph, result[0]), strict=True)
        error = max(Gap().add(*each).error for each in outputs)
        is_close = error <= TOLERANCES[settings.precision]
        problem = None if is_close else f"it differs from the CPU by {error:.2g}"
        return FormCheck(*which, "device" if result[1] else "host", error, problem)

    return [
        each
        for form in gpu.FORMS[language]
        if form in forms
        for each in list(map(check, gpu.installed_recipes(language, form)))
        or [FormCheck(language, form, None)]
    ]
