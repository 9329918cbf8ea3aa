"""What quantized and float models share."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

import numpy as np

from dlq.core import interpreter
from dlq.core.files import check_destination
from dlq.core.fixed import Array, Interval
from dlq.core.graph import Graph
from dlq.core.image import ImageInput
from dlq.core.samples import Samples
from dlq.data.datasets import bind
from dlq.data.sources import Data, Source, open_source
from dlq.engines.engine import Runner
from dlq.measure.evaluating import Evaluation, evaluate
from dlq.pipeline.quantizing import class_names
from dlq.quantizer.synthetic import synthetic_samples

PathLike = str | os.PathLike[str]
Progress = Callable[[str], None]
OpenRunner = AbstractContextManager[Runner]

_SYNTHETIC_CASES = 8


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

    def _samples(self, source: Source) -> Samples:
        return bind(source, self.graph.inputs, self.image)

    def _synthetic(self, count: int) -> Samples:
        return synthetic_samples(self.graph, self.input_ranges, count, seed=1)

    def _cases(self, source: Source | None, count: int | None) -> Samples:
        """What `verify` checks."""
        samples = self._samples(source) if source else self._synthetic(count or _SYNTHETIC_CASES)
        return samples.spread(count or len(samples))

    def _run(self, data: Data, open_runner: OpenRunner) -> dict[str, Array]:
        with open_runner as runner:
            batches = self._samples(open_source(data)).batches(interpreter.batch_size(self.graph))
            outputs = map(np.concatenate, zip(*map(runner.run, batches), strict=True))
        return dict(zip((port.name for port in self.graph.outputs), outputs, strict=True))

    def _evaluate(
        self,
        data: Data,
        open_runner: OpenRunner,
        labels: PathLike | Sequence[str] | None,
        csv: PathLike | None,
        advance: Callable[[int, int], None],
    ) -> Evaluation:
        with open_runner as runner:
            if csv is not None:
                check_destination(Path(csv), ".csv", data, labels)
            names = self.labels if labels is None else class_names(self.graph, labels)
            results_path = None if csv is None else Path(csv)
            return evaluate(self, runner, open_source(data), names, results_path, advance)
