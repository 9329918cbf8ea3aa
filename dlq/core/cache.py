"""The cache in front of a chip's flash and PSRAM."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Geometry:
    bytes: int
    ways: int
    line_bytes: int

    def __str__(self) -> str:
        return f"{self.bytes}:{self.ways}:{self.line_bytes}"


@dataclass(frozen=True)
class Cache(Geometry):
    """Costs are the cycles for one line."""

    flash_miss: int
    psram: str = ""  # the kind that the next two are for
    psram_miss: int = 0
    write_back: int = 0
    code: Geometry | None = None  # else code shares this one
    first_level: Geometry | None = None  # which all data passes; what a miss costs is unknown
    is_shared: bool = True  # by the cores

    @property
    def resident_bytes(self) -> int:
        """This many stay cached while a layer runs."""
        return self.bytes * 7 // 8

    @property
    def block_bytes(self) -> int:
        """More constants than that are read in blocks of this."""
        return self.bytes // 2 if self.is_shared else self.bytes * 3 // 4

    @property
    def spill_bytes(self) -> int:
        """Of tensors in PSRAM, beside a block of constants."""
        return self.bytes // 4

    def stall_cycles(self, flash_misses: float, psram_misses: float = 0, written: float = 0) -> int:
        in_psram = psram_misses * self.psram_miss + written * self.write_back
        return round(flash_misses * self.flash_miss + in_psram)

    def settings(self, uses_psram: bool) -> str:
        """What a modelled time assumes."""
        memories = "quad flash at 80 MHz" + f", {self.psram}" * uses_psram
        return f"{memories} and a {self.bytes >> 10} KB cache with {self.line_bytes}-byte lines"
