"""What a board leaves for a model. These are budgets, not measurements: docs/memory.md."""

from dataclasses import dataclass

from dlq.core.chip import Chip


@dataclass(frozen=True)
class Board:
    name: str
    chip: Chip
    largest_block: int  # of internal RAM
    internal_ram: int  # in all blocks together
    psram: int
    flash: int  # for the model, beside an application
