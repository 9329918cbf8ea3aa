"""Quantized models."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dlq.api import detecting
from dlq.api.base import BaseModel, Failures, PathLike, Progress, require_trust, silent
from dlq.api.listening import Heard, listen, stacked_outputs, write_steps
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.files import check_destination, replacing
from dlq.core.fixed import Array, Interval
from dlq.core.graph import Graph
from dlq.core.head import Box
from dlq.core.image import ImageInput
from dlq.core.sound import SoundInput
from dlq.core.table import TableInput, TableOptions
from dlq.data.sources import Data, Source, open_source
from dlq.emit.report import render_report
from dlq.engines import flashing
from dlq.engines.board import BoardEngine
from dlq.engines.emulator import EmulatorEngine
from dlq.engines.engine import Engine, EngineMissingError, PythonEngine, Runner
from dlq.engines.host import HostEngine
from dlq.engines.runner import Setup
from dlq.folder import quantized
from dlq.measure import profiling
from dlq.measure.evaluating import Evaluation
from dlq.measure.verifying import Verification, verify
from dlq.pipeline.ends import class_names
from dlq.pipeline.options import QuantizeOptions
from dlq.pipeline.quantizing import quantize_model
from dlq.schedule.checking import with_valid_plan
from dlq.schedule.estimate import estimate

ENGINES = ("python", "host", "emulator", "board")
# What `verify` spends on each engine unless it is told a number of cases.
_CYCLE_BUDGETS = {"host": 5_000_000_000, "emulator": 50_000_000, "board": 25_000_000}


def _check_engine(on: str, port: str | None) -> None:
    if on not in ENGINES:
        raise DlqError(f"there is no engine {on!r}; choose from {', '.join(ENGINES)}")
    if port and on != "board":
        raise DlqError("a port is only for a board: add --on board")


class Model(BaseModel):
    """A quantized model. Get one from `dlq.quantize` or `dlq.load`."""

    def __init__(
        self, bundle: Bundle, folder: Path | None = None, is_outdated: bool = False
    ) -> None:
        self.bundle = bundle if folder else replace(bundle, program=with_valid_plan(bundle.program))
        self._folder, self._is_outdated = folder, is_outdated

    @property
    def graph(self) -> Graph:
        return self.bundle.graph

    @property
    def onnx(self) -> bytes:
        return self.bundle.onnx

    @property
    def image(self) -> ImageInput | None:
        return self.bundle.ends.image

    @property
    def labels(self) -> tuple[str, ...]:
        return self.bundle.ends.labels

    @property
    def input_ranges(self) -> tuple[Interval, ...]:
        return self.bundle.input_ranges

    @property
    def table(self) -> TableInput | None:
        return self.bundle.ends.table

    @property
    def sound(self) -> SoundInput | None:
        return self.bundle.ends.sound

    def save(self, folder: PathLike) -> None:
        self.bundle = quantized.save(self.bundle, Path(folder))
        self._folder = Path(folder).resolve()
        self._is_outdated &= self._folder == Path(self._scratch.name).resolve()

    @cached_property
    def file(self) -> bytes:
        """The bytes of NAME.bin."""
        if self._folder:
            return (self._folder / f"{self.bundle.name}.bin").read_bytes()
        return quantized.model_bytes(self.bundle)

    def _setup(self, compiled_in: bool = False, **setup: Any) -> Setup:
        return Setup(folder=self.folder if compiled_in else None, **setup)

    def host(self, **setup: Any) -> HostEngine:
        """It opens NAME.bin, or with `compiled_in` builds the folder's C. Setup has the rest."""
        own = self._setup(**setup)
        return HostEngine(self.bundle, self.file, own)

    def emulator(self, **setup: Any) -> EmulatorEngine:
        own = self._setup(**setup)
        return EmulatorEngine(self.bundle, self.file, own)

    def _engine(
        self, on: str, port: str | None, compiled_in: bool = False
    ) -> AbstractContextManager[Engine]:
        if on == "board":
            return BoardEngine(self.bundle, self.file, port)
        return nullcontext((self.host if on == "host" else self.emulator)(compiled_in=compiled_in))

    def _runner(self, on: str, port: str | None) -> AbstractContextManager[Runner]:
        _check_engine(on, port)
        return nullcontext(PythonEngine(self.bundle)) if on == "python" else self._engine(on, port)

    def run(
        self,
        data: Data,
        on: str = "python",
        port: str | None = None,
        csv: PathLike | None = None,
        labels: PathLike | Sequence[str] | None = None,
        failures: Failures = None,
        **table: Any,
    ) -> dict[str, Array]:
        """Float outputs by ONNX name, with the samples stacked in place of the batch.

        A sample with an error status raises DlqError, unless `failures` is a list. Then it is added
        to that, and its outputs are NaN. The other options are the command's: see TableOptions.
        """
        if csv is not None:
            check_destination(Path(csv), ".csv", data)
        source = open_source(data, TableOptions(**table))
        if source.sounds:
            return stacked_outputs(self.listen(source, on, port, labels, csv, failures))
        return self._run(source, self._runner(on, port), csv, labels, failures)

    def _open_sounds(self, data: Data) -> Source:
        is_pcm = isinstance(data, np.ndarray) and data.ndim == 1 and data.dtype == np.int16
        source = Source("the PCM", sounds=[np.asarray(data)]) if is_pcm else open_source(data)
        if not source.sounds:
            raise DlqError(f"{source.name} is no sound: give sound files, or one row of int16 PCM")
        return self._open(source, {})

    def features(self, data: Data) -> Array:
        """The model's input at each step of these sounds, as the chip computes it."""
        source = self._open_sounds(data)
        assert source.clips
        ((name, feed),) = source.feeds.items()
        shape = next(port.sample_shape for port in self.graph.inputs if port.name == name)
        clips = zip(source.starts, source.clips.each, strict=True)
        at = [start + step for start, clip in clips for step in range(clip.own_steps)]
        return feed.read(at).reshape(-1, *shape)

    def listen(
        self,
        data: Data,
        on: str = "host",
        port: str | None = None,
        labels: PathLike | Sequence[str] | None = None,
        csv: PathLike | None = None,
        failures: Failures = None,
    ) -> list[Heard]:
        """Each sound's detections and outputs. An array is int16 PCM at the model's rate."""
        names = self.labels if labels is None else class_names(self.graph, labels)
        if csv is not None:
            check_destination(Path(csv), ".csv", labels)
        source = self._open_sounds(data)
        with self._runner(on, port) as runner:
            require_trust(runner)
            results = listen(self.graph, runner, source, self._samples(source), names, failures)
        if csv is not None:
            write_steps(Path(csv), self.graph, results, names)
        return results

    def detect(
        self,
        data: Data,
        on: str = "host",
        port: str | None = None,
        min_score: float | None = None,
        labels: PathLike | Sequence[str] | None = None,
        on_outputs: Callable[[list[Array]], None] = silent,
        failures: Failures = None,
    ) -> list[list[Box]]:
        """Each picture's boxes, best first. `on_outputs` gets the raw outputs of each batch."""
        source = self._open(data, {})
        with self._runner(on, port) as runner:
            require_trust(runner)
            samples = self._samples(source)
            return list(
                detecting.detect(
                    self.bundle, runner, source, samples, min_score, labels, on_outputs, failures
                )
            )

    def verify(
        self,
        data: Data | None = None,
        cases: int | None = None,
        on: str | None = None,
        progress: Progress = silent,
        port: str | None = None,
        **table: Any,
    ) -> Verification:
        """Without `on`, it checks the host and the emulator, and lists those that are missing."""
        _check_engine(on or "python", port)
        bundle, source = self.bundle, None if data is None else self._open(data, table)
        samples = self._cases(source, cases)

        cycles, engines, skipped = sum(estimate(bundle.program).cycles), [], []
        with ExitStack() as held:
            for name in [on] if on else ["host", "emulator"]:
                affordable = _CYCLE_BUDGETS.get(name, 0) // cycles
                try:
                    if not on and not affordable and name == "emulator":
                        skipped.append(
                            "emulator: the model is large; ask for it with --on emulator"
                        )
                    elif name != "python":
                        count = (on and cases) or max(affordable, 1)
                        engines.append(
                            (held.enter_context(self._engine(name, port, compiled_in=True)), count)
                        )
                except EngineMissingError as error:
                    if on:
                        raise
                    skipped.append(f"{name}: {error}")
            expected = source.expected if source else ()
            result = verify(bundle, samples, source is None, expected, engines, progress)
        if self._is_outdated:
            skipped.append(
                "the folder's own C, which an older dlq wrote. To ship what was checked, run "
                "dlq.load(folder).save(folder) in Python, or quantize again"
            )
        result.skipped = skipped
        return result

    def evaluate(
        self,
        data: Data,
        on: str | None = None,
        labels: PathLike | Sequence[str] | None = None,
        csv: PathLike | None = None,
        advance: Callable[[int, int], None] = silent,
        port: str | None = None,
        annotations: PathLike | None = None,
        **table: Any,
    ) -> Evaluation:
        """`csv` names a file for each sample's result. `advance` gets samples done and in all.

        Without `on`, it runs in python, or on the host for sound and for boxes.
        """
        on, tally = on or ("host" if self.sound or self.bundle.ends.head else "python"), None
        if self.bundle.ends.head or annotations is not None:
            data, tally = detecting.annotated(self.bundle, data, annotations, labels)
        return self._evaluate(data, self._runner(on, port), labels, csv, advance, tally, **table)

    def profile(self, on: str = "python", port: str | None = None) -> profiling.Profile:
        if on == "emulator" and not port:
            return profiling.metered_profile(self.bundle, self.emulator(compiled_in=True))
        with self._runner(on, port) as runner:
            if isinstance(runner, BoardEngine):
                return profiling.board_profile(self.bundle, runner)
            if isinstance(runner, HostEngine):
                return profiling.host_profile(self.bundle, runner)
        return profiling.estimated_profile(self.bundle)

    def flash(
        self,
        port: str | None = None,
        board: str | None = None,
        framework: str = "espidf",
        build_only: bool = False,
        progress: Progress = silent,
        model_only: bool = False,
    ) -> flashing.Flashed:
        """Replaces the board's firmware with the runner, gives it the model, and tests that."""
        if model_only and (board or build_only):
            raise DlqError("--model-only builds nothing, so it takes no --board or --build-only")
        if model_only:
            return flashing.flash_model(self.bundle, self.file, port)
        board = board or self.bundle.verdict.board
        return flashing.flash(self.bundle, self.file, board, framework, port, build_only, progress)

    def report(self, path: PathLike) -> None:
        """Writes one self-contained HTML page."""
        check_destination(Path(path), ".html")
        with replacing(Path(path)) as staged:
            staged.write_text(render_report(self.bundle), encoding="utf-8")


def quantize(model: PathLike, *, progress: Progress = silent, **options: Any) -> Model:
    """Quantizes an ONNX file. The options are the command's: see QuantizeOptions."""
    return Model(quantize_model(Path(model), QuantizeOptions(**options), progress))
