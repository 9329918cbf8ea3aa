"""Everything that is known about one quantized model, and that its folder stores."""

from dataclasses import dataclass

from dlq.core.accuracy import Accuracy
from dlq.core.ends import Ends
from dlq.core.fixed import Interval
from dlq.core.graph import Graph
from dlq.core.program import Program
from dlq.core.stored import stored


@stored("Verdict")
@dataclass(frozen=True)
class Verdict:
    board: str
    fits_internal_ram: bool
    fits_ram: bool  # with PSRAM, where the board has it
    fits_flash: bool
    text: str
    # The board's memory, for `dlq flash`. None means what the named board has.
    psram: int | None = None
    flash_size: int | None = None


@stored("Bundle")
@dataclass(frozen=True, eq=False)
class Bundle:
    name: str
    onnx: bytes  # the float model, with fixed shapes: the oracle's
    reference: Graph  # the float graph, whose tensors the quantized ones approximate
    program: Program
    ends: Ends
    input_ranges: tuple[Interval, ...]  # as calibrated, or as assumed
    accuracy: Accuracy
    verdict: Verdict
    notes: tuple[str, ...]  # assumptions that the user should check
    original: bytes = b""  # the user's model (.tflite or ONNX), where `onnx` is an altered form

    @property
    def graph(self) -> Graph:
        return self.program.graph
