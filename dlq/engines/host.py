"""The portable C on this machine, through cffi."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cffi
import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.core.resources import COMPONENT
from dlq.engines.building import WARNINGS, Toolchain, host_compiler
from dlq.engines.compiled import CompiledEngine, Setup, concatenated, frame_fields

_DECLARATIONS = """
int dlq_host_run(const void *inputs, void *outputs, const void *pixels, size_t pixel_bytes,
             const int32_t *frame, int two_cores, int most_passes, int in_blocks,
             const void *offsets, void *traced, void *seconds, void *state);
int dlq_host_self_test(void *memory, size_t bytes);
"""


def host_toolchain(*extra: str) -> Toolchain:
    return Toolchain(host_compiler(), ("-O3", "-fPIC", "-ffp-contract=off", *WARNINGS, *extra))


def load_library(objects: Sequence[Path], declarations: str) -> tuple[Any, Any]:
    """Links what `host_toolchain` compiled, and opens it."""
    library = host_toolchain().link(objects, ["-shared", "-pthread", "-lm"], ".so")
    ffi = cffi.FFI()
    ffi.cdef(declarations)
    return ffi, ffi.dlopen(str(library))


def load_with_component(text: str, sources: Sequence[Path], declarations: str) -> tuple[Any, Any]:
    """Compiles generated C with some of the component's, and opens it."""
    with tempfile.TemporaryDirectory(prefix="dlq-") as work:
        (own := Path(work, "generated.c")).write_text(text)
        objects = host_toolchain().compile([*sources, own], COMPONENT / "include")
    return load_library(objects, declarations)


class HostEngine(CompiledEngine):
    name = "host"

    def __init__(self, bundle: Bundle, folder: Path, setup: Setup) -> None:
        super().__init__(bundle, folder, setup)
        toolchain = host_toolchain()
        objects = self.compile_model(toolchain) + self.compile_harness(toolchain, "on_host.c")
        self._ffi, self._library = load_library(objects, _DECLARATIONS)

    def _pointer(self, buffer: Array | bytes | None) -> Any:
        return self._ffi.NULL if buffer is None else self._ffi.from_buffer(buffer)

    def _call(
        self,
        inputs: Array,
        outputs: Array,
        frame: Frame | None = None,
        traced: Array | None = None,
        seconds: Array | None = None,
    ) -> int:
        pixels = frame.pixels if frame else None
        return self._library.dlq_host_run(
            *map(self._pointer, (inputs, outputs, pixels)),
            len(pixels or b""),
            frame_fields(frame),
            self.setup.two_cores,
            self.setup.most_passes,
            self.setup.in_blocks,
            *map(self._pointer, (self.trace_offsets, traced, seconds, self.state)),
        )

    def execute(
        self, inputs: Array, frame: Frame | None, traces: bool
    ) -> tuple[Array, Array, Array]:
        outputs = np.zeros((len(inputs), self.output_floats), np.float32)
        traced = np.zeros((len(inputs), self.trace_bytes * traces), np.uint8)
        statuses = [
            self._call(inputs[i], outputs[i], frame, traced[i] if traces else None)
            for i in range(len(inputs))
        ]
        return np.array(statuses), outputs, traced

    def self_test(self) -> bool:
        memory = np.zeros(self.self_test_bytes, np.uint8)
        return self._library.dlq_host_self_test(self._pointer(memory), len(memory)) == 0

    def time_layers(self, inputs: Sequence[Array], repeats: int = 9) -> list[float]:
        """Each layer's median seconds on the first sample."""
        seconds = np.zeros((repeats, len(self.bundle.graph.nodes)))
        for row in seconds:
            self._call(
                concatenated(inputs)[0], np.zeros(self.output_floats, np.float32), seconds=row
            )
        return np.median(seconds, axis=0).tolist()
