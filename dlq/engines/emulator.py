"""The folder's C and assembly on an emulated chip."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import cycle
from pathlib import Path

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.engines import qemu
from dlq.engines.compiled import CompiledEngine, Setup, concatenated, frame_fields
from dlq.engines.machines import MACHINES
from dlq.schedule.cost import Timing, estimate

_SLOWEST_CYCLES_PER_SECOND = 20_000  # far below any real run: only a hang reaches the timeout


class _Mode(IntEnum):
    RUN = 0
    TRACE = 1
    TIME_STEPS = 2
    SELF_TEST = 3
    TIME_SELF_TEST = 4


@dataclass(frozen=True)
class SelfTestRun:
    passed: bool
    reading: qemu.Reading
    stack_bytes: int


@dataclass(frozen=True)
class Footprint:
    """What linking the model adds to a program."""

    iram_bytes: int
    static_ram_bytes: int  # .data and .bss
    constant_bytes: int
    flash_bytes: int


class EmulatorEngine(CompiledEngine):
    name = "emulator"

    def __init__(self, bundle: Bundle, folder: Path, setup: Setup) -> None:
        super().__init__(bundle, folder, setup)
        self.machine = MACHINES[setup.chip or bundle.program.chip.name]
        self._toolchain = self.machine.toolchain(*["-DDLQ_PORTABLE"] * setup.portable)
        self._objects = self.compile_model(self._toolchain)
        harness = self.compile_harness(self._toolchain, "on_emulator.c")
        self._program = self.machine.link(self._objects + harness)

    def _request(
        self, mode: _Mode, inputs: Array, frame: Frame | None = None, two_cores: bool = False
    ) -> tuple[bytes, list[qemu.Reading]]:
        pixels = frame.pixels if frame else b""
        sizes = [self.output_floats, self.trace_bytes * (mode == _Mode.TRACE), self.self_test_bytes]
        header = [mode, *inputs.shape, *sizes, two_cores, self.setup.most_passes]
        header += [self.setup.in_blocks, len(pixels)]
        parts = [
            np.array([*header, len(self.state), *frame_fields(frame)], "<i4"),
            self.trace_offsets,
        ]
        cycles = sum(estimate(self.bundle.program).cycles) * len(inputs) + 100 * len(pixels)
        with tempfile.TemporaryDirectory() as work:
            request = (
                b"".join(part.tobytes() for part in parts)
                + pixels
                + self.state.tobytes()
                + inputs.tobytes()
            )
            Path(work, "request").write_bytes(request)
            timeout = 120 + cycles / _SLOWEST_CYCLES_PER_SECOND
            _, readings = self.machine.run(self._program, Path(work), timeout)
            return Path(work, "reply").read_bytes(), readings

    def execute(
        self, inputs: Array, frame: Frame | None, traces: bool
    ) -> tuple[Array, Array, Array]:
        mode = _Mode.TRACE if traces else _Mode.RUN
        reply, _ = self._request(mode, inputs, frame, self.setup.two_cores)
        rows, state = np.split(np.frombuffer(reply, np.uint8), [len(reply) - len(self.state)])
        rows, self.state[:] = rows.reshape(len(inputs), -1), state
        status, outputs, traced = np.split(rows, [4, 4 + 4 * self.output_floats], axis=1)
        return status.copy().view("<i4").ravel(), outputs.copy().view("<f4"), traced

    @cached_property
    def self_test_run(self) -> SelfTestRun:
        """The whole inference on one core, from a cold cache."""
        reply, readings = self._request(_Mode.TIME_SELF_TEST, concatenated(self.zero_inputs()))
        status, stack_bytes = np.frombuffer(reply, "<i4").tolist()
        return SelfTestRun(status == 0, readings[0], stack_bytes)

    def self_test(self) -> bool:
        return not any(self._request(_Mode.SELF_TEST, concatenated(self.zero_inputs()))[0])

    def time_layers(self, inputs: Sequence[Array], frame: Frame | None) -> Timing:
        """On two cores a step takes its longer half, and a hand-over."""
        plan, sample = self.bundle.program.plan, concatenated(inputs)[:1]
        one, two, misses = ([0] * len(plan.tiles) for _ in range(3))
        _, readings = self._request(_Mode.TIME_STEPS, sample, frame)
        for step, reading in zip(cycle(plan.steps), readings):  # of each pass
            one[step.layer] += reading.cycles
            misses[step.layer] += reading.flash_misses
        hand_over = self.bundle.program.chip.overheads.hand_over
        parts = iter(self._request(_Mode.TIME_STEPS, sample, frame, two_cores=True)[1])
        for step, _ in zip(cycle(plan.steps), readings):
            two[step.layer] += next(parts).cycles
            if step.split:
                two[step.layer] += max(next(parts).cycles, next(parts).cycles) + hand_over
        return Timing(one, two, misses)

    def footprint(self) -> Footprint:
        endings = ["_run", "_self_test"] + ["_run_image"] * bool(self.bundle.image)
        roots = [f"-Wl,--undefined={self.bundle.name}{ending}" for ending in endings]
        empty = self._toolchain.compile([qemu.KIT / "empty.c"], qemu.KIT)
        bare = self.machine.section_bytes(self.machine.link(empty))
        full = self.machine.section_bytes(self.machine.link(empty + self._objects, *roots))
        iram, data, bss, text, constants = (
            full.get(name, 0) - bare.get(name, 0)
            for name in (".iram", ".data", ".bss", ".text", ".rodata")
        )
        return Footprint(iram, data + bss, constants, iram + data + text + constants)
