"""The portable C on this machine, through cffi."""

import threading
from collections.abc import Sequence

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.fixed import Array
from dlq.engines.host_library import host_runtime
from dlq.engines.runner import Greeting, RunnerEngine, Setup


class HostEngine(RunnerEngine):
    name = "host"

    def __init__(self, bundle: Bundle, file: bytes, setup: Setup) -> None:
        super().__init__(bundle, file, setup)
        self._ffi, self._library = host_runtime(bundle.name, setup.folder)
        self._runner = self._ffi.gc(self._library.host_open(), self._library.host_close)
        self._turn = threading.Lock()
        self.require_model(Greeting.of(self.exchange([self.load_request()])[0]))

    def exchange(self, requests: Sequence[bytes]) -> list[bytes]:
        ffi, size, replies = self._ffi, self._ffi.new("size_t *"), []
        with self._turn:
            for request in requests:
                reply = self._library.host_ask(
                    self._runner, ffi.from_buffer(request), len(request), size
                )
                replies.append(ffi.buffer(reply, size[0])[:])
        return replies

    def time_layers(self, inputs: Sequence[Array], repeats: int = 9) -> list[float]:
        """Each layer's median seconds on the first sample."""
        return (
            np.median([self.time_sample(inputs) for _ in range(repeats)], axis=0) / 1e9
        ).tolist()
