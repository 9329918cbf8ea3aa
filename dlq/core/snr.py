"""Signal-to-noise ratios, gathered batch by batch."""

import math
from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Array

EXACT_DB = 200.0  # stands for no error at all, which JSON cannot write


def energy(values: Array) -> float:
    return float(np.square(values, dtype=np.float64).sum())


@dataclass
class Snr:
    signal: float = 0.0
    noise: float = 0.0
    count: int = 0

    def add(self, reference: Array, actual: Array) -> None:
        self.count += reference.size
        self.signal += energy(reference)
        self.noise += energy(actual.reshape(reference.shape) - reference)

    @property
    def db(self) -> float:
        if self.noise == 0:
            return EXACT_DB
        if self.signal == 0 or not math.isfinite(self.noise):
            return -EXACT_DB
        return min(10 * math.log10(self.signal / self.noise), EXACT_DB)
