"""Everything that is known about one quantized model, and that its folder stores."""

from dataclasses import dataclass

from dlq.core.fixed import Limits
from dlq.core.graph import Graph
from dlq.core.image import ImageInput
from dlq.core.program import Program


@dataclass(frozen=True)
class Accuracy:
    """What the accuracy guard measured."""

    snr_db: dict[str, float]  # for each output
    min_snr_db: float
    basis: str  # "held out", "calibration" or "synthetic": the samples that it measured on
    calibration_count: int
    checked_count: int
    layer_snr_db: dict[str, float]
    mends: tuple[str, ...] = ()
    kept_in_float: tuple[str, ...] = ()
    extra_cycles: int = 0  # what the float layers cost
    extra_ram_bytes: int = 0


@dataclass(frozen=True)
class Verdict:
    board: str
    fits_internal_ram: bool
    fits_ram: bool  # with PSRAM, where the board has it
    fits_flash: bool
    text: str


@dataclass(frozen=True, eq=False)
class Bundle:
    name: str
    onnx: bytes  # the float model, with fixed shapes: the oracle's
    reference: Graph  # the float graph, whose tensors the quantized ones approximate
    program: Program
    image: ImageInput | None
    input_ranges: tuple[Limits, ...]  # as calibrated, or as assumed
    labels: tuple[str, ...]
    accuracy: Accuracy
    verdict: Verdict
    notes: tuple[str, ...]  # assumptions that the user should check

    @property
    def graph(self) -> Graph:
        return self.program.graph
