"""Everything that the folder of a generated float model stores about it."""

from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Interval
from dlq.core.image import ImageInput
from dlq.core.stored import stored
from dlq.core.table import TableInput

LANGUAGES = ("c", "fortran")
PRECISIONS = {"single": "<f4", "double": "<f8"}


@stored("Settings")
@dataclass(frozen=True, eq=False)
class Settings:
    name: str
    onnx: bytes  # with fixed shapes
    fuse: bool
    languages: tuple[str, ...]
    precision: str
    has_weight_file: bool
    work_size: int  # of the caller's workspace; 0 where the model needs none
    has_wasm: bool
    image: ImageInput | None  # how run and eval read pictures
    input_ranges: tuple[Interval, ...]  # of the synthetic samples that check it
    labels: tuple[str, ...]
    table: TableInput | None = None  # how run, verify and eval read tables

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return np.dtype(PRECISIONS[self.precision])
