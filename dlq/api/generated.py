"""Float models."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dlq.api.base import BaseModel, PathLike, Progress, silent
from dlq.core.errors import DlqError
from dlq.core.fixed import Array, Interval
from dlq.core.graph import Graph
from dlq.core.image import ImageInput
from dlq.core.table import TableInput
from dlq.data.sources import Data
from dlq.engines.engine import EngineMissingError, Runner
from dlq.measure.evaluating import Evaluation
from dlq.solver import folder as float_folder
from dlq.solver import gpu
from dlq.solver.checks import FloatVerification, GpuCheck, check_forms, verify_float
from dlq.solver.code.listing import Listing, list_graph
from dlq.solver.generating import GenerateOptions, generate_model, stored_graph
from dlq.solver.native import FloatReference, NativeEngine
from dlq.solver.profiling import FloatProfile, time_layers
from dlq.solver.settings import Settings
from dlq.solver.sources import solver_files
from dlq.solver.wasm import float_wasm

_GPU_SAMPLES, _GPU_SAMPLES_OF_A_LARGE_MODEL = 256, 4


class GeneratedModel(BaseModel):
    """Float C or Fortran. Get one from `dlq.generate` or `dlq.load`."""

    def __init__(
        self, settings: Settings, listing: Listing | None = None, folder: Path | None = None
    ) -> None:
        self.settings, self._listing, self._folder = settings, listing, folder
        self._engines: dict[str, NativeEngine] = {}

    @cached_property
    def graph(self) -> Graph:
        if self._listing:
            return self._listing.graph
        return stored_graph(self.settings, self.settings.fuse)

    @property
    def onnx(self) -> bytes:
        return self.settings.onnx

    @property
    def image(self) -> ImageInput | None:
        return self.settings.image

    @property
    def labels(self) -> tuple[str, ...]:
        return self.settings.labels

    @property
    def input_ranges(self) -> tuple[Interval, ...]:
        return self.settings.input_ranges

    def save(self, folder: PathLike) -> None:
        listing = self._listing or list_graph(self.graph, self.settings.dtype)
        self.settings = replace(self.settings, work_size=listing.caller_work_size)
        files = solver_files(self.settings, listing)
        if self.settings.has_wasm:
            files |= float_wasm(self.settings, listing)
        float_folder.save(self.settings, files, Path(folder))
        self._folder = Path(folder).resolve()

    def _languages(self, lang: str | None) -> tuple[str, ...]:
        if lang not in (None, *self.settings.languages):
            raise DlqError(f"this model was generated without {lang}; generate with --lang both")
        return (lang,) if lang else self.settings.languages

    def host(self, lang: str | None = None) -> NativeEngine:
        """The compiled code: the C, unless there is only Fortran or `lang` says otherwise."""
        language = self._languages(lang)[0]
        if language not in self._engines:
            self._engines[language] = NativeEngine(self.settings, self.graph, self.folder, language)
        return self._engines[language]

    def _runner(self, on: str, lang: str | None) -> Runner:
        if on == "python" and not lang:
            return FloatReference(self.graph)
        _require_host(on)
        return self.host(lang)

    @property
    def table(self) -> TableInput | None:
        return self.settings.table

    @property
    def _input_type(self) -> type:
        return self.settings.dtype.type

    def run(
        self, data: Data, on: str = "host", lang: str | None = None, **options: Any
    ) -> dict[str, Array]:
        """As Model.run."""
        return self._run(data, nullcontext(self._runner(on, lang)), **options)

    def verify(
        self,
        data: Data | None = None,
        cases: int | None = None,
        on: str | None = None,
        progress: Progress = silent,
        lang: str | None = None,
        **table: Any,
    ) -> FloatVerification:
        """Compiles each language, and compares it with onnxruntime."""
        _require_host(on)
        source = None if data is None else self._open(data, table)
        samples = self._cases(source, cases)
        progress(f"compiling {' and '.join(self._languages(lang))}")
        engines = list(map(self.host, self._languages(lang)))
        progress(f"comparing {len(samples)} samples with onnxruntime")
        return verify_float(engines, samples, source is None, source.expected if source else ())

    def evaluate(
        self,
        data: Data,
        on: str = "host",
        labels: PathLike | Sequence[str] | None = None,
        csv: PathLike | None = None,
        advance: Callable[[int, int], None] = silent,
        **table: Any,
    ) -> Evaluation:
        return self._evaluate(
            data, nullcontext(self._runner(on, None)), labels, csv, advance, **table
        )

    def profile(self, on: str = "host") -> FloatProfile:
        """Times each layer. A fused model is also timed without fusion."""
        _require_host(on)
        profile = time_layers(self.settings, self.graph)
        if not self.settings.fuse:
            return profile
        unfused = replace(self.settings, fuse=False)
        return replace(profile, unfused=time_layers(unfused, stored_graph(unfused, fuse=False)))

    def gpu_check(
        self,
        forms: Sequence[str] = (),
        flags: Sequence[str] = (),
        lang: str | None = None,
        require_device: bool = False,
        progress: Progress = silent,
    ) -> GpuCheck:
        """Runs a solver's loop in each of `forms`, or in all. `flags` go to each compiler."""
        languages = self._languages(lang)
        if unknown := set(forms) - {form for each in languages for form in gpu.FORMS[each]}:
            raise DlqError(f"{' and '.join(languages)} code has no form {min(unknown)!r}")
        count = _GPU_SAMPLES_OF_A_LARGE_MODEL if self.settings.work_size else _GPU_SAMPLES
        inputs = self._synthetic(count).read(range(count))
        checks = [
            check
            for engine in map(self.host, languages)
            for check in check_forms(
                engine, self.folder, forms or gpu.FORMS["c"], flags, inputs, progress
            )
        ]
        built = {check.form for check in checks if check.compiler}
        if missing := set(forms) - built if forms or built else {"any form"}:
            raise EngineMissingError(f"no compiler for {min(missing)} is on the PATH")
        device_ran = any(check.ran_on == "device" for check in checks)
        is_right = not any(check.failure for check in checks)
        return GpuCheck(count, checks, device_ran, is_right and (device_ran or not require_device))


def _require_host(on: str | None) -> None:
    if on not in (None, "host"):
        raise DlqError(f"float code is compiled for the host engine; it cannot do this on {on}")


def generate(model: PathLike, **options: Any) -> GeneratedModel:
    """Generates float code from an ONNX file. The options are the command's: GenerateOptions."""
    return GeneratedModel(*generate_model(Path(model), GenerateOptions(**options)))
