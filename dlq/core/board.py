"""What a board leaves for a model. These are budgets, not measurements: docs/memory.md."""

from dataclasses import dataclass, replace

from dlq.core.chip import Chip
from dlq.core.errors import DlqError

MB = 1 << 20


@dataclass(frozen=True)
class MemoryMap:
    """What a chip can address, whatever is soldered beside it."""

    bootloader_bytes: int  # from where the ROM loads it to the partition table
    most_constants: int
    most_psram: int
    # With PSRAM on, ESP-IDF sets 32 KB aside, which some chips take from their one large block.
    block_beside_psram: int = MB
    is_psram_safe: bool = True  # else some revisions lose writes there, and it is a last resort


@dataclass(frozen=True)
class Board:
    name: str
    chip: Chip
    memory_map: MemoryMap
    largest_block: int  # of internal RAM
    internal_ram: int  # in all blocks together
    psram: int
    flash: int  # for the model, beside an application
    flash_size: int = 4 * MB  # of the whole flash chip

    def with_memory(self, psram: int | None, flash_size: int | None) -> "Board":
        """A board like this one, with other memory chips. None keeps this board's."""
        board, limits = self, self.memory_map
        if psram and not limits.most_psram:
            raise DlqError(f"the {self.chip.name} cannot use PSRAM; leave out --psram")
        if psram is not None:
            board = replace(board, psram=min(psram, limits.most_psram))
        if board.psram:
            block = min(board.largest_block, limits.block_beside_psram)
            taken = self.chip.cache_beside(board.psram).bytes - self.chip.cache.bytes
            board = replace(board, largest_block=block, internal_ram=self.internal_ram - taken)
        if flash_size is not None and flash_size != self.flash_size:
            room = max(flash_size - (self.flash_size - self.flash), flash_size // 2)
            board = replace(board, flash=min(room, limits.most_constants), flash_size=flash_size)
        return board
