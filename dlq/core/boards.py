"""What a board leaves for a model. These are budgets, not measurements: docs/memory.md."""

from dataclasses import dataclass

CLOCK_HZ = 240_000_000
CACHE_LINE_BYTES = 32
CYCLES_PER_MISS = 250  # quad SPI flash at 80 MHz, by bus arithmetic


@dataclass(frozen=True)
class Board:
    name: str
    largest_block: int  # of internal RAM
    internal_ram: int  # in all blocks together
    psram: int
    flash: int  # for the model, beside an application


BOARDS = {
    board.name: board
    for board in (
        Board("esp32dev", 110_000, 220_000, 0, 2_500_000),
        Board("esp32cam", 110_000, 160_000, 4_000_000, 2_000_000),
        Board("esp32s3", 250_000, 280_000, 0, 6_000_000),
    )
}
DEFAULT_BOARD = "esp32dev"


def milliseconds(cycles: float) -> float:
    return 1000 * cycles / CLOCK_HZ
