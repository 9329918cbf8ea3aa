"""What quantized and float models share."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.files import check_destination
from dlq.core.fixed import Array, Interval
from dlq.core.graph import Graph
from dlq.core.image import ImageInput
from dlq.core.samples import Samples
from dlq.core.sound import SoundInput
from dlq.core.status import Status
from dlq.core.table import TableInput, TableOptions
from dlq.data.datasets import bind
from dlq.data.results import write_predictions
from dlq.data.sources import Data, Source, open_source
from dlq.engines.board import BoardEngine
from dlq.engines.engine import Runner, explain_saturation
from dlq.measure.evaluating import Evaluation, evaluate, quick_batch_size
from dlq.measure.predictions import prediction_rows
from dlq.measure.stepping import at_most, chunks_for
from dlq.measure.tally import Tally
from dlq.pipeline.adapting import adapt_source
from dlq.pipeline.ends import class_names
from dlq.quantizer.synthetic import synthetic_samples

PathLike = str | os.PathLike[str]
Progress = Callable[[str], None]
OpenRunner = AbstractContextManager[Runner]

_SYNTHETIC_CASES = 8
MOST_EXPLAINED = 10


@dataclass(frozen=True)
class Failure:
    """A sample that ended in an error status."""

    sample: int
    status: str
    message: str  # with its place and the cause, for the first MOST_EXPLAINED


Failures = list[Failure] | None


class SampleError(DlqError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def silent(*_: object) -> None:
    pass


class BaseModel(ABC):
    _folder: Path | None

    @property
    @abstractmethod
    def graph(self) -> Graph: ...

    @property
    @abstractmethod
    def onnx(self) -> bytes: ...

    @property
    @abstractmethod
    def image(self) -> ImageInput | None: ...

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def input_ranges(self) -> tuple[Interval, ...]: ...

    @abstractmethod
    def save(self, folder: PathLike) -> None: ...

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="dlq-")

    @property
    def folder(self) -> Path:
        """Where its code is. A model that was never saved is written to a temporary folder."""
        if self._folder is None:
            self.save(self._scratch.name)
        assert self._folder
        return self._folder

    @property
    def table(self) -> TableInput | None:
        """How it reads a table, if it remembers."""
        return None

    @property
    def sound(self) -> SoundInput | None:
        """How it hears, if it does."""
        return None

    @property
    def _input_type(self) -> type:
        return np.float32

    def _open(self, data: Data, table: Mapping[str, Any]) -> Source:
        """`table` holds the options of TableOptions."""
        source = open_source(data, TableOptions(**table))
        return adapt_source(source, self.graph, self.labels, self.table, self.sound)

    def _samples(self, source: Source) -> Samples:
        source = self._open(source, {})
        return bind(source, self.graph.inputs, self.image, dtype=self._input_type)

    def _synthetic(self, count: int) -> Samples:
        return synthetic_samples(self.graph, self.input_ranges, count, seed=1)

    def _cases(self, source: Source | None, count: int | None) -> Samples:
        """What `verify` checks."""
        samples = (
            self._samples(source)
            if source
            else self._synthetic(count or _SYNTHETIC_CASES * (8 if self.graph.keeps_state else 1))
        )
        return at_most(self.graph, samples, count or len(samples))

    def _run(
        self,
        data: Data,
        open_runner: OpenRunner,
        csv: PathLike | None = None,
        labels: PathLike | Sequence[str] | None = None,
        failures: Failures = None,
        **table: Any,
    ) -> dict[str, Array]:
        with open_runner as runner:
            require_trust(runner)
            names = self.labels if labels is None else class_names(self.graph, labels)
            source = self._open(data, table)
            if csv is not None:
                check_destination(Path(csv), ".csv", data, labels, *source.files)
            outputs = run_samples(self.graph, runner, source, self._samples(source), failures)
        if csv is not None:
            write_predictions(Path(csv), source, *prediction_rows(self.graph, outputs, names))
        return dict(zip((port.name for port in self.graph.outputs), outputs, strict=True))

    def _evaluate(
        self,
        data: Data,
        open_runner: OpenRunner,
        labels: PathLike | Sequence[str] | None,
        csv: PathLike | None,
        advance: Callable[[int, int], None],
        tally: Tally[Evaluation] | None = None,
        **table: Any,
    ) -> Evaluation:
        with open_runner as runner:
            require_trust(runner)
            names = self.labels if labels is None else class_names(self.graph, labels)
            source, results_path = self._open(data, table), None if csv is None else Path(csv)
            if results_path:
                check_destination(results_path, ".csv", data, labels, *source.files)
            samples = self._samples(source)
            return evaluate(self, runner, source, samples, names, results_path, advance, tally)


def require_trust(runner: Runner) -> None:
    """Only `verify` may use a board whose self-test has failed, to find out why."""
    if isinstance(runner, BoardEngine):
        runner.require_self_test()


def run_samples(
    graph: Graph, runner: Runner, source: Source, samples: Samples, failures: Failures = None
) -> list[Array]:
    """A sample with an error status raises DlqError. Or it joins `failures`, and gives NaN."""
    size = quick_batch_size(graph, runner) or interpreter.batch_size(graph)
    chunks = chunks_for(graph, samples, runner, size=size)
    results = (_run_batch(graph, runner, source, samples, at, failures) for at in chunks)
    return list(map(np.concatenate, zip(*results, strict=True)))


def _cause(graph: Graph, runner: Runner, status: Status, sample: list[Array]) -> str:
    if status == Status.ERROR_SATURATED and graph.keeps_state:
        return explain_saturation(graph, None)
    try:
        runner.run(sample)
    except DlqError as explained:
        return str(explained)
    return f"the {runner.name} engine returned DLQ_{status.name}"


def _run_batch(
    graph: Graph,
    runner: Runner,
    source: Source,
    samples: Samples,
    at: Sequence[int],
    failures: Failures,
) -> list[Array]:
    inputs = samples.read(at)
    attempt = runner.attempt(inputs)
    outputs = [values.copy() for values in attempt.outputs]
    for bad in np.flatnonzero(attempt.statuses != Status.OK).tolist():
        status, message = Status(attempt.statuses[bad]), ""
        if not failures or len(failures) < MOST_EXPLAINED:  # an explanation runs it again
            cause = _cause(graph, runner, status, [values[bad : bad + 1] for values in inputs])
            message = f"{source.place_of(at[bad])}: {cause}"
        # The later steps of a sequence depend on this one.
        if failures is None or (graph.keeps_state and not source.pictures):
            raise SampleError(Failure(at[bad], f"DLQ_{status.name}", message))
        failures.append(Failure(at[bad], f"DLQ_{status.name}", message))
        for values in outputs:
            values[bad] = np.nan
    return outputs
