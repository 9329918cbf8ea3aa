"""How close a quantized model is to its float model."""

from dataclasses import dataclass, field, replace

from dlq.core.stored import stored


@stored("Figures")
@dataclass(frozen=True)
class Figures:
    """One output's error. docs/accuracy.md says how it is judged."""

    judged_db: float  # of the worst column; this is what must reach the minimum
    pooled_db: float  # the plain SNR over all its values
    columns: int
    # The next four describe the worst column.
    worst_column: int
    largest_error: float | None  # in the output's own units; None if it is not finite
    spread: float
    is_score: bool
    is_state: bool
    is_constant: bool  # the float model gave the same for every sample, so no SNR means anything
    is_zero: bool
    samples: int
    other_top_class: int | None  # for class scores: samples in which another class wins
    is_in_pixels: bool = False

    def capped(self, most: float) -> "Figures":
        judged, pooled = min(self.judged_db, most), min(self.pooled_db, most)
        return replace(self, judged_db=judged, pooled_db=pooled)


def pooled_snr(figures: dict[str, Figures]) -> dict[str, float]:
    return {name: each.pooled_db for name, each in figures.items() if not each.is_constant}


@stored("Accuracy")
@dataclass(frozen=True)
class Accuracy:
    """What `quantize` measured. Synthetic samples give no figures."""

    snr_db: dict[str, float]  # pooled, for each output that is not constant
    min_snr_db: float
    # The samples that it measured on: "held out", "calibration" or "synthetic". With "file" they
    # were synthetic too, but the ranges are those that the model's file states.
    basis: str
    calibration_count: int
    checked_count: int
    layer_snr_db: dict[str, float]
    mends: tuple[str, ...] = ()
    kept_in_float: tuple[str, ...] = ()
    extra_cycles: int = 0  # what the float layers cost
    extra_ram_bytes: int = 0
    outputs: dict[str, Figures] = field(default_factory=dict)
    slower_samples: int = 0  # of those checked: one pass of the fast kernels did not serve them
