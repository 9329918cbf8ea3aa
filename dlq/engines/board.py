"""The model on a real board, through the runner firmware that `dlq flash` uploads."""

import struct
import threading
from collections.abc import Sequence
from enum import IntFlag
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.core.status import Status
from dlq.engines.compiled import CompiledEngine, Setup, concatenated
from dlq.engines.engine import EngineMissingError
from dlq.folder.quantized import stored_id
from dlq.schedule.cost import estimate

_LEAST_PATIENCE_SECONDS = 10  # covers a restart, which opening the port often causes
_SLOWEST_FACTOR = 50  # over the pipeline's time, for portable C on slow flash and PSRAM
_GREETING, _TRACE_HEADER = struct.Struct("<II"), struct.Struct("<III")
_WITH_OUTPUTS = (Status.OK, Status.ERROR_SATURATED)


class _Request(IntFlag):
    GREET = 0
    RUN = 1
    AS_PIXELS = 2
    TWO_CORES = 4
    TRACE = 8
    TIME = 16
    RESET = 32


def require_board_extra() -> None:
    if not (find_spec("serial") and find_spec("platformio")):
        raise EngineMissingError(
            'boards need dlq\'s "board" extra: run `pip install ".[board]"` in its repository'
        )


class BoardEngine(CompiledEngine):
    """Holds the serial port, so use it in a `with` statement."""

    name = "board"

    def __init__(self, bundle: Bundle, folder: Path, port: str | None) -> None:
        require_board_extra()
        from dlq.engines.serial_link import Link, find_port

        super().__init__(bundle, folder, Setup(two_cores=True))
        seconds = sum(estimate(bundle.program).cycles) / bundle.program.chip.clock_hz
        self._patience = _LEAST_PATIENCE_SECONDS + _SLOWEST_FACTOR * seconds
        self._link, self._turn = Link(find_port(port)), threading.Lock()
        try:
            self._greet()
            self.reset()
        except BaseException:
            self._link.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()

    def _ask(self, request: _Request, data: bytes = b"") -> bytes:
        with self._turn:
            return self._link.ask(request.to_bytes(4, "little") + data, self._patience)

    def _greet(self) -> None:
        reply, own = self._ask(_Request.GREET), self.bundle.name
        model_id, self._tested = _GREETING.unpack_from(reply)
        name, _, self.kernels = reply[_GREETING.size :].decode("ascii", "replace").partition("\0")
        if model_id != stored_id(self.folder):
            held = f"another version of {own}" if name == own else f"{name}, not {own}"
            raise DlqError(f"the board on {self._link.name} holds {held}; run `dlq flash` first")
        if self._tested == Status.ERROR_NO_MEMORY:
            raise DlqError(
                f"the board has too little RAM for {own}: its arena takes "
                f"{self.bundle.program.plan.arena_bytes:,} bytes, beside its inputs and outputs. "
                "Quantize with a lower --ram-limit, or use a board with PSRAM"
            )
        if self._tested == Status.ERROR_PSRAM:
            raise DlqError(
                f"{own} needs PSRAM, where this ESP32 can lose writes, as it is older than "
                "revision 3. Quantize with a lower --ram-limit, or use a newer board"
            )

    def reset(self) -> None:
        if self.bundle.graph.keeps_state:
            self._ask(_Request.RESET)

    def self_test(self) -> bool:
        """The one that ran at boot."""
        return self._tested == 0

    def require_self_test(self) -> None:
        if not self.self_test():
            raise DlqError(
                "the model's self-test fails on the board; `dlq verify --on board` finds the layer"
            )

    def _run_one(self, request: _Request, sample: Array) -> tuple[int, bytes]:
        """An image goes as pixels if they give the same floats: they take a quarter of the RAM."""
        sizes = [port.size for port in self.bundle.graph.inputs]
        parts, image = np.split(sample, np.cumsum(sizes[:-1], dtype=int)), self.bundle.image
        if image and (pixels := image.exact_pixels(parts[image.port])) is not None:
            parts[image.port], request = pixels, request | _Request.AS_PIXELS
        reply = self._ask(_Request.RUN | request, b"".join(part.tobytes() for part in parts))
        status = int.from_bytes(reply[-4:], "little")
        if status == Status.ERROR_NO_MEMORY:
            hint = "; pictures need a quarter of that" if image else ""
            raise DlqError(f"the board has no room for {sample.nbytes:,} bytes of input{hint}")
        return status, reply[:-4]

    def execute(
        self, inputs: Array, frame: Frame | None, traces: bool
    ) -> tuple[Array, Array, Array]:
        if frame:
            raise DlqError("the runner takes the model's inputs, not camera frames")
        statuses = np.zeros(len(inputs), int)
        outputs = np.zeros((len(inputs), self.output_floats), np.float32)
        traced = np.zeros((len(inputs), self.trace_bytes * traces), np.uint8)
        request = _Request(_Request.TWO_CORES * self.setup.two_cores | _Request.TRACE * traces)
        for i, sample in enumerate(inputs):
            statuses[i], reply = self._run_one(request, sample)
            if statuses[i] in _WITH_OUTPUTS:
                outputs[i] = np.frombuffer(reply[-outputs[i].nbytes :], "<f4")
                self._gather(reply[: -outputs[i].nbytes], traced[i])
        return statuses, outputs, traced

    def _gather(self, rows: bytes, traced: Array) -> None:
        at = 0
        while at < len(rows):
            layer, offset, count = _TRACE_HEADER.unpack_from(rows, at)
            start, at = self.trace_offsets[layer] + offset, at + _TRACE_HEADER.size
            traced[start : start + count] = np.frombuffer(rows, np.uint8, count, at)
            at += count

    def count_cycles(self, inputs: Sequence[Array], two_cores: bool) -> list[int]:
        """The chip's own count for each layer, on the first sample."""
        self.require_self_test()
        request = _Request.TIME | _Request(_Request.TWO_CORES * two_cores)
        status, reply = self._run_one(request, concatenated(inputs)[0])
        if status not in _WITH_OUTPUTS:
            raise DlqError(f"the board returned DLQ_{Status(status).name}")
        return np.frombuffer(reply, "<u8", len(self.bundle.graph.nodes)).tolist()
