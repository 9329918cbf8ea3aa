"""The chips."""

from dlq.chips import mac16
from dlq.chips.kernels import KERNELS
from dlq.core.chip import Cache, Chip, Overheads

ESP32 = Chip(
    name="esp32",
    clock_hz=240_000_000,
    cores=2,
    # Two ways of 16 KB. A miss is quad SPI flash at 80 MHz, by bus arithmetic.
    cache=Cache(line_bytes=32, cycles_per_miss=250, resident_bytes=28 << 10, block_bytes=16 << 10),
    overheads=Overheads(step=215, tile=45, hand_over=2_000),
    alignment=4,
    read_ahead=12,  # DLQ_READ_AHEAD
    convolutions=mac16.VARIANTS,
    kernels=KERNELS,
)

CHIPS = {chip.name: chip for chip in (ESP32,)}
