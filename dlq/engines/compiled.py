"""What the engines that run a folder's C have in common."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.fixed import Array
from dlq.core.image import PIXEL_FORMATS, Frame
from dlq.core.offsets import MOST_PASSES
from dlq.core.status import Status
from dlq.engines.building import Toolchain
from dlq.engines.engine import Attempt, require_success
from dlq.folder.quantized import compiled_sources

HARNESS = Path(__file__).parent / "harness"


@dataclass(frozen=True)
class Setup:
    """Ways to run the same model. But for `most_passes`, all give the same bits."""

    two_cores: bool = False
    in_blocks: bool = False
    portable: bool = False  # the C kernels, where the core has assembly
    chip: str = ""  # to emulate, in place of the one that the model was quantized for
    most_passes: int = MOST_PASSES


class CompiledEngine:
    """Compiles the sources in the folder, so that what is checked is what is shipped."""

    name = ""

    def __init__(self, bundle: Bundle, folder: Path, setup: Setup) -> None:
        self.bundle, self.folder, self.setup = bundle, folder, setup
        graph = bundle.graph
        self.output_floats = sum(port.size for port in graph.outputs)
        self.trace_bytes, offsets = 0, []
        for node in graph.nodes:
            tensor, is_port = graph.tensors[node.output], node.output in graph.port_tensors
            offsets.append(-1 if is_port else self.trace_bytes)
            self.trace_bytes += 0 if is_port else tensor.size * tensor.item_bytes
        self.trace_offsets = np.array(offsets, "<i4")
        self.state = np.zeros(bundle.program.state_layout.bytes, np.uint8)

    def reset(self) -> None:
        self.state[:] = 0

    def on_cores(self, count: int) -> Self:
        """The same build and state."""
        other = copy.copy(self)
        other.setup = replace(self.setup, two_cores=count > 1)
        return other

    def compile_model(self, toolchain: Toolchain) -> list[Path]:
        return toolchain.compile(compiled_sources(self.folder), self.folder / "src")

    def compile_harness(self, toolchain: Toolchain, main: str) -> list[Path]:
        sources = [HARNESS / "harness.c", HARNESS / main]
        return toolchain.compile(
            sources, self.folder / "src", [f"-DHARNESS_NAME={self.bundle.name}"]
        )

    def execute(
        self, inputs: Array, frame: Frame | None, traces: bool
    ) -> tuple[Array, Array, Array]:
        """For each row of concatenated inputs: the status, the outputs and the trace's bytes."""
        raise NotImplementedError

    def self_test(self) -> bool:
        raise NotImplementedError

    @property
    def self_test_bytes(self) -> int:
        """Enough for the self-test, which takes a frame in place of an image's floats."""
        floats = sum(port.size for port in self.bundle.graph.inputs) + self.output_floats
        return self.bundle.program.plan.arena_bytes + len(self.state) + 4 * floats

    def _attempt(
        self, inputs: Sequence[Array], frame: Frame | None, traces: bool
    ) -> tuple[Attempt, Array]:
        statuses, outputs, traced = self.execute(concatenated(inputs), frame, traces)
        ports = self.bundle.graph.outputs
        parts = np.split(outputs, np.cumsum([port.size for port in ports[:-1]], dtype=int), axis=1)
        shaped = [y.reshape(-1, *port.sample_shape) for y, port in zip(parts, ports, strict=True)]
        return Attempt(shaped, statuses), traced

    def attempt(self, inputs: Sequence[Array]) -> Attempt:
        return self._attempt(inputs, None, traces=False)[0]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        attempt = self.attempt(inputs)
        require_success(self.bundle, self.name, attempt.statuses, inputs)
        return attempt.outputs

    def zero_inputs(self) -> list[Array]:
        return [np.zeros((1, port.size), np.float32) for port in self.bundle.graph.inputs]

    def run_frame(self, frame: Frame) -> list[Array]:
        """Runs raw pixels, as NAME_run_image does. Any other inputs are zero."""
        attempt = self._attempt(self.zero_inputs(), frame, traces=False)[0]
        require_success(self.bundle, self.name, attempt.statuses, None)
        return attempt.outputs

    def trace(self, inputs: Sequence[Array]) -> dict[str, Array]:
        graph = self.bundle.graph
        attempt, traced = self._attempt(inputs, None, traces=True)
        outputs, statuses = attempt.outputs, attempt.statuses
        faults = statuses[statuses != Status.ERROR_SATURATED]
        require_success(self.bundle, self.name, faults, inputs)
        values = {
            p.tensor: y.reshape(len(y), -1) for p, y in zip(graph.outputs, outputs, strict=True)
        }
        for node, offset in zip(graph.nodes, self.trace_offsets, strict=True):
            if offset >= 0:
                tensor = graph.tensors[node.output]
                raw = traced[:, offset : offset + tensor.size * tensor.item_bytes]
                values[node.output] = raw.copy().view("<f4" if tensor.exponent is None else "<i2")
        return values


def concatenated(inputs: Sequence[Array]) -> Array:
    return np.concatenate([values.reshape(len(values), -1) for values in inputs], 1).astype(
        "<f4", order="C"
    )


def frame_fields(frame: Frame | None) -> list[int]:
    if frame is None:
        return [0] * 7
    return [frame.width, frame.height, PIXEL_FORMATS.index(frame.format), *frame.crop]
