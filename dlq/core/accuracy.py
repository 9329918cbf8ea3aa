"""How close a quantized model is to its float model."""

from dataclasses import dataclass

from dlq.core.stored import stored


@stored("Accuracy")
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
