"""The C and the assembly on an emulated chip."""

import struct
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path

from dlq.core.bundle import Bundle
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.engines import qemu
from dlq.engines.machines import MACHINES
from dlq.engines.runner import Flag, Greeting, Request, RunnerEngine, Setup
from dlq.engines.runner_sources import compile_runner
from dlq.schedule.estimate import Timing, estimate

_SLOWEST_CYCLES_PER_SECOND = 20_000  # far below any real run: only a hang reaches the timeout
_OWN_PSRAM = "-Wl,--wrap=dlq_port_alloc_external,--wrap=dlq_port_free"
_LENGTH, _ENVELOPE = struct.Struct("<I"), struct.Struct("<II")


@dataclass(frozen=True)
class _Session:
    replies: list[bytes]
    stack_bytes: int
    readings: list[qemu.Reading]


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


class EmulatorEngine(RunnerEngine):
    """Each exchange starts the chip afresh, so the model's state travels along."""

    name = "emulator"

    def __init__(self, bundle: Bundle, file: bytes, setup: Setup) -> None:
        super().__init__(bundle, file, setup)
        self.machine = MACHINES[setup.chip or bundle.program.chip.name]
        if not setup.chip:
            self.machine = replace(self.machine, cache=bundle.program.cache)
        self._toolchain = self.machine.toolchain(*(["-DDLQ_PORTABLE"] if setup.portable else []))
        self._objects = compile_runner(self._toolchain, "on_emulator.c", bundle.name, setup.folder)
        self._program = self.machine.link(self._objects, _OWN_PSRAM)
        self._state = bytearray(bundle.program.state_layout.bytes)

    def reset(self) -> None:
        self._state[:] = bytes(len(self._state))

    def _session(self, requests: Sequence[bytes]) -> _Session:
        swap = Request.SWAP_STATE.packed(0, bytes(self._state))
        requests = [self.load_request(), swap, *requests, swap]
        given = sum(map(len, requests))
        inferences = 2 + given / sum(port.size for port in self.bundle.graph.inputs)
        cycles = sum(estimate(self.bundle.program).cycles) * inferences + 1000 * given
        with tempfile.TemporaryDirectory() as work:
            Path(work, "requests").write_bytes(b"".join(_LENGTH.pack(len(r)) + r for r in requests))
            timeout = min(120 + cycles / _SLOWEST_CYCLES_PER_SECOND, 1e6)
            _, readings = self.machine.run(self._program, Path(work), timeout)
            written, at, replies, stack = Path(work, "replies").read_bytes(), 0, [], 0
        for _ in requests:
            size, reached = _ENVELOPE.unpack_from(written, at)
            at, stack = at + _ENVELOPE.size + size, max(stack, reached)
            replies.append(written[at - size : at])
        self.require_model(Greeting.of(replies[0]))
        self._state[:] = self.accepted(replies[-1])
        return _Session(replies[2:-1], stack, readings)

    def exchange(self, requests: Sequence[bytes]) -> list[bytes]:
        return self._session(requests).replies

    @cached_property
    def self_test_run(self) -> SelfTestRun:
        """The whole inference on one core, from a cold cache."""
        session = self._session([Request.SELF_TEST.packed(Flag.TIME)])
        return SelfTestRun(not any(session.replies[0]), session.readings[0], session.stack_bytes)

    def _meter_steps(
        self, inputs: Sequence[Array], frame: Frame | None, cores: int
    ) -> list[qemu.Reading]:
        request = self.on_cores(cores).run_request(
            [values[:1] for values in inputs], frame, Flag.TIME
        )
        return self._session([request]).readings

    def time_layers(self, inputs: Sequence[Array], frame: Frame | None) -> Timing:
        """On two cores a step takes its longer half, and a hand-over."""
        plan = self.bundle.program.plan
        one, two, misses, stalls = ([0] * len(plan.tiles) for _ in range(4))
        readings = self._meter_steps(inputs, frame, 1)
        for step, reading in zip(cycle(plan.steps), readings):  # of each pass
            one[step.layer] += reading.cycles
            misses[step.layer] += reading.flash_misses
            stalls[step.layer] += reading.stall_cycles(self.machine.cache)
        hand_over = self.bundle.program.chip.overheads.hand_over
        parts = iter(self._meter_steps(inputs, frame, 2))
        for step, _ in zip(cycle(plan.steps), readings):
            two[step.layer] += next(parts).cycles
            if step.split:
                two[step.layer] += max(next(parts).cycles, next(parts).cycles) + hand_over
        return Timing(one, two, misses, stalls)

    def footprint(self) -> Footprint:
        """Where it is compiled in."""
        assert self.setup.folder
        endings = ["_run", "_self_test", *(["_run_image"] if self.bundle.ends.image else [])]
        roots = [f"-Wl,--undefined={self.bundle.name}{ending}" for ending in endings]
        empty = self._toolchain.compile([qemu.KIT / "empty.c"], qemu.KIT)
        bare = self.machine.section_bytes(self.machine.link(empty))
        full = self.machine.section_bytes(self.machine.link(empty + self._objects[:-2], *roots))
        iram, data, fast, bss, text, constants = (
            full.get(name, 0) - bare.get(name, 0)
            for name in (".iram", ".data", ".dram", ".bss", ".text", ".rodata")
        )
        return Footprint(iram, data + fast + bss, constants, iram + data + fast + text + constants)
