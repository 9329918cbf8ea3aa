"""Talks to the runner, which is the same C on the host, the emulator and a board.

firmware/runner/requests.c is the other end.
"""

import copy
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import Self

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.component import layout_of
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import port_offsets
from dlq.core.head import Box
from dlq.core.image import PIXEL_FORMATS, Frame
from dlq.core.offsets import MOST_PASSES
from dlq.core.status import Status
from dlq.engines.decoding import boxes_of
from dlq.engines.engine import Attempt, Hearing, require_success

_HEADER, _WORD, _GREETING = struct.Struct("<HH"), struct.Struct("<I"), struct.Struct("<4I")
_RUN, _TRACED = struct.Struct("<3I7ifi"), struct.Struct("<3I")
_END_OF_TRACE, _PCM_PIECE = 0xFFFFFFFF, 4000


class Request(IntEnum):
    GREET = 0
    LOAD = 1
    RESET = 2
    RUN = 3
    LISTEN = 4
    SELF_TEST = 5
    SWAP_STATE = 6
    CHECKSUM = 7

    def packed(self, flags: int = 0, *parts: bytes) -> bytes:
        return b"".join([_HEADER.pack(self, flags), *parts])


class Flag(IntFlag):
    TWO_CORES = 1
    TRACE = 2
    TIME = 4
    FRAME = 8
    IN_BLOCKS = 16


@dataclass(frozen=True)
class Setup:
    """Ways to run the same model. But for `most_passes`, all give the same bits."""

    two_cores: bool = False
    in_blocks: bool = False
    portable: bool = False  # the C kernels, where the core has assembly
    chip: str = ""  # to emulate, in place of the one that the model was quantized for
    most_passes: int = MOST_PASSES
    folder: Path | None = None  # whose C is compiled in, in place of opening NAME.bin


@dataclass(frozen=True)
class Greeting:
    layout: int
    status: int
    checksum: int
    most_file_bytes: int
    name: str
    kernels: str
    error: str

    @staticmethod
    def of(reply: bytes) -> "Greeting":
        texts = reply[_GREETING.size :].decode("ascii", "replace").split("\0")
        numbers = _GREETING.unpack_from(reply.ljust(_GREETING.size))
        return Greeting(*numbers, *[*texts, "", ""][:3])


class RunnerEngine:
    name = ""

    def __init__(self, bundle: Bundle, file: bytes, setup: Setup) -> None:
        self.bundle, self.file, self.setup = bundle, file, setup

    def exchange(self, requests: Sequence[bytes]) -> list[bytes]:
        """The replies, once the model is loaded."""
        raise NotImplementedError

    def load_request(self) -> bytes:
        file = b"" if self.setup.folder else self.file
        flags = Flag.IN_BLOCKS if self.setup.in_blocks else 0
        return Request.LOAD.packed(flags, _WORD.pack(len(file)), file)

    def require_model(self, greeting: Greeting) -> None:
        name, arena = self.bundle.name, self.bundle.program.plan.arena_bytes
        causes: dict[int, str] = {
            Status.ERROR_NO_MEMORY: f"the {self.name} has too little RAM for {name}: its arena "
            f"takes {arena:,} bytes, beside its inputs and outputs. Quantize with a lower "
            "--ram-limit, or use a board with PSRAM",
            Status.ERROR_PSRAM: f"{name} needs PSRAM, where this ESP32 can lose writes, as it is "
            "older than revision 3. Quantize with a lower --ram-limit, or use a newer board",
        }
        if greeting.status:
            refusal = f"the {self.name} engine refuses {name}.bin: {greeting.error}"
            raise DlqError(causes.get(greeting.status, refusal))

    def ask(self, *requests: bytes) -> list[bytes]:
        return [self.accepted(reply) for reply in self.exchange(requests)]

    def accepted(self, reply: bytes) -> bytes:
        """What follows a status."""
        (status,) = _WORD.unpack_from(reply)
        if status == Status.ERROR_NO_MEMORY:
            hint = "; pictures need a quarter of what floats do" if self.bundle.ends.image else ""
            raise DlqError(f"the {self.name} has no room for the inputs and outputs{hint}")
        if status:
            raise DlqError(f"the {self.name} engine returned DLQ_{Status(status).name}")
        return reply[_WORD.size :]

    def reset(self) -> None:
        if self.bundle.graph.keeps_state:
            self.ask(Request.RESET.packed())

    def on_cores(self, count: int) -> Self:
        """The same build and state."""
        other = copy.copy(self)
        other.setup = replace(self.setup, two_cores=count > 1)
        return other

    def self_test(self) -> bool:
        return not any(self.ask(Request.SELF_TEST.packed())[0])

    def holds_the_file(self) -> bool:
        return _WORD.unpack(self.ask(Request.CHECKSUM.packed())[0])[0] == zlib.crc32(self.file)

    def run_request(
        self,
        inputs: Sequence[Array],
        frame: Frame | None = None,
        flags: int = 0,
        boxes: tuple[float, int] = (0, 0),
    ) -> bytes:
        """A frame stands for the image of each sample. `boxes` is their least score and number."""
        rows = [
            np.asarray(x, "<f4").reshape(len(x), -1).view(np.uint8)
            for x in map(np.ascontiguousarray, inputs)
        ]
        fields = [0] * 8
        if frame and (image := self.bundle.ends.image):
            rows[image.port] = np.tile(np.frombuffer(frame.pixels, np.uint8), (len(rows[0]), 1))
            size = len(frame.pixels), frame.width, frame.height
            fields, flags = (
                [*size, PIXEL_FORMATS.index(frame.format), *frame.crop],
                flags | Flag.FRAME,
            )
        flags |= Flag.TWO_CORES if self.setup.two_cores else 0
        header = _RUN.pack(len(rows[0]), self.setup.most_passes, *fields, *boxes)
        return Request.RUN.packed(flags, header, np.concatenate(rows, 1).tobytes())

    def run_requests(self, inputs: Sequence[Array], flags: int) -> list[bytes]:
        return [self.run_request(inputs, None, flags)]

    def _run(self, requests: Sequence[bytes]) -> bytes:
        return b"".join(map(self.accepted, self.ask(*requests)))

    def _attempt_in(self, reply: bytes) -> Attempt:
        ports = self.bundle.graph.outputs
        starts = port_offsets(ports)
        rows = np.frombuffer(reply, "<f4").reshape(-1, 1 + starts[-1])
        outputs = [
            rows[:, 1 + start : 1 + start + port.size].copy().reshape(-1, *port.sample_shape)
            for port, start in zip(ports, starts, strict=False)
        ]
        return Attempt(outputs, rows[:, 0].copy().view("<i4"))

    def attempt(self, inputs: Sequence[Array]) -> Attempt:
        return self._attempt_in(self._run(self.run_requests(inputs, 0)))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        attempt = self.attempt(inputs)
        require_success(self.bundle, self.name, attempt.statuses, inputs)
        return attempt.outputs

    def zero_inputs(self) -> list[Array]:
        return [np.zeros((1, port.size), np.float32) for port in self.bundle.graph.inputs]

    def run_frame(self, frame: Frame) -> list[Array]:
        """Runs raw pixels, as NAME_run_image does. Any other inputs are zero."""
        attempt = self._attempt_in(self._run([self.run_request(self.zero_inputs(), frame)]))
        require_success(self.bundle, self.name, attempt.statuses, None)
        return attempt.outputs

    def trace(self, inputs: Sequence[Array]) -> dict[str, Array]:
        graph, count = self.bundle.graph, len(inputs[0])
        values = {
            node.output: np.zeros((count, tensor.size), "<f4" if tensor.exponent is None else "<i2")
            for node in graph.nodes
            if node.output not in graph.port_tensors and (tensor := graph.tensors[node.output])
        }
        reply, at, ends = self._run(self.run_requests(inputs, Flag.TRACE)), 0, []
        for sample in range(count):
            while _WORD.unpack_from(reply, at)[0] != _END_OF_TRACE:
                (layer, start, size), at = _TRACED.unpack_from(reply, at), at + _TRACED.size
                row = values[graph.nodes[layer].output][sample].view(np.uint8)
                row[start : start + size], at = np.frombuffer(reply, np.uint8, size, at), at + size
            ends.append(reply[at + 4 : (at := at + 8 + 4 * port_offsets(graph.outputs)[-1])])
        attempt = self._attempt_in(b"".join(ends))
        faults = attempt.statuses[attempt.statuses != Status.ERROR_SATURATED]
        require_success(self.bundle, self.name, faults, inputs)
        pairs = zip(graph.outputs, attempt.outputs, strict=True)
        for layer in filter(self.bundle.program.is_among_others, range(len(graph.nodes))):
            del values[graph.nodes[layer].output]
        return values | {port.tensor: y.reshape(count, -1) for port, y in pairs}

    def time_sample(self, inputs: Sequence[Array]) -> list[int]:
        """Each layer's time on the first sample, in the port's own unit."""
        reply = self._run(self.run_requests([values[:1] for values in inputs], Flag.TIME))
        if (status := Status(_WORD.unpack_from(reply)[0])) not in (
            Status.OK,
            Status.ERROR_SATURATED,
        ):
            raise DlqError(f"the {self.name} engine returned DLQ_{status.name}")
        return np.frombuffer(reply, "<u8", len(self.bundle.graph.nodes), _WORD.size).tolist()

    def detect(self, frame: Frame, min_score: float) -> list[Box]:
        """As NAME_detect does it."""
        head = self.bundle.ends.head
        assert head
        reply = self._run(
            [self.run_request(self.zero_inputs(), frame, 0, (min_score, head.most_boxes))]
        )
        status, count = struct.unpack_from("<2I", reply)
        require_success(self.bundle, self.name, np.array([status]), None)
        boxes = np.frombuffer(reply, layout_of("dlq_box"), count, 8)
        return boxes_of(
            boxes, np.frombuffer(reply[8 + boxes.nbytes :], "<f4"), self.bundle.ends.labels
        )

    def listen(self, pcm: Array) -> Hearing:
        """As NAME_listen does it, from the start of a stream."""
        pieces = (pcm[at : at + _PCM_PIECE].astype("<i2") for at in range(0, len(pcm), _PCM_PIECE))
        requests = [
            Request.LISTEN.packed(0, _WORD.pack(len(piece)), piece.tobytes()) for piece in pieces
        ]
        reply = b"".join(map(self.accepted, self.ask(Request.RESET.packed(), *requests)[1:]))
        rows = np.frombuffer(reply, "<i4").reshape(-1, 3 + self.bundle.graph.inputs[0].size)
        return Hearing(rows[:, 0], rows[:, 1], rows[:, 2].view("<f4"), rows[:, 3:].view("<f4"))
