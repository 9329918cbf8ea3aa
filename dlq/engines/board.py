"""The model on a real board, through the runner firmware that `dlq flash` uploads."""

import threading
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Self

from dlq.core.bundle import Bundle
from dlq.core.component import constants
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.emit.reading import read_header
from dlq.engines.engine import EngineMissingError
from dlq.engines.runner import Greeting, Request, RunnerEngine, Setup
from dlq.schedule.estimate import estimate

_LEAST_PATIENCE_SECONDS = 10  # covers a restart, which opening the port often causes
_SLOWEST_FACTOR = 50  # over the pipeline's time, for portable C on slow flash and PSRAM


def require_board_extra() -> None:
    if not (find_spec("serial") and find_spec("platformio")):
        raise EngineMissingError(
            'boards need dlq\'s "board" extra: run `pip install ".[board]"` in its repository'
        )


class BoardEngine(RunnerEngine):
    """Holds the serial port, so use it in a `with` statement."""

    name = "board"

    def __init__(
        self, bundle: Bundle, file: bytes, port: str | None, replaces_model: bool = False
    ) -> None:
        require_board_extra()
        from dlq.engines.serial_link import Link, find_port

        super().__init__(bundle, file, Setup(two_cores=True))
        seconds = sum(estimate(bundle.program).cycles) / bundle.program.chip.clock_hz
        self._patience = _LEAST_PATIENCE_SECONDS + _SLOWEST_FACTOR * seconds
        self._link, self._turn = Link(find_port(port)), threading.Lock()
        try:
            self.kernels = self._meet(replaces_model).kernels
            self.reset()
        except BaseException:
            self._link.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()

    @property
    def port(self) -> str:
        return self._link.name

    def exchange(self, requests: Sequence[bytes]) -> list[bytes]:
        with self._turn:
            return [self._link.ask(request, self._patience) for request in requests]

    def _meet(self, replaces_model: bool) -> Greeting:
        greeting, own = Greeting.of(self.exchange([Request.GREET.packed()])[0]), self.bundle.name
        if greeting.layout != constants()["DLQ_LAYOUT"]:
            raise DlqError(
                f"the board on {self.port} has the runner of another version of dlq; "
                "run `dlq flash`, without --model-only"
            )
        if replaces_model and len(self.file) > greeting.most_file_bytes:
            raise DlqError(
                f"{own}.bin takes {len(self.file):,} bytes, and the runner on {self.port} "
                f"has room for {greeting.most_file_bytes:,}; run `dlq flash`, without --model-only"
            )
        if replaces_model:
            greeting = Greeting.of(self.exchange([self.load_request()])[0])
        elif greeting.checksum != read_header(self.file).get("checksum"):
            held = (
                f"another version of {own}"
                if greeting.name == own
                else f"{greeting.name or 'no model'}, not {own}"
            )
            raise DlqError(
                f"the board on {self.port} holds {held}; run `dlq flash --model-only` first"
            )
        self.require_model(greeting)
        return greeting

    def require_self_test(self) -> None:
        if not self.self_test():
            raise DlqError(
                "the model's self-test fails on the board; `dlq verify --on board` finds the layer"
            )

    def run_requests(self, inputs: Sequence[Array], flags: int) -> list[bytes]:
        """The line carries one sample at a time. An image goes as pixels if they give the same
        floats, since they take a quarter of the RAM."""
        image, requests = self.bundle.ends.image, []
        for at in range(len(inputs[0])):
            frame = image.exact_frame(inputs[image.port][at]) if image else None
            requests.append(
                self.run_request([values[at : at + 1] for values in inputs], frame, flags)
            )
        return requests
