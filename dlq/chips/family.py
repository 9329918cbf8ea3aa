"""The chips."""

from dataclasses import replace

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
ESP32S3 = replace(ESP32, name="esp32s3")
ESP32S2 = replace(ESP32, name="esp32s2", cores=1)
ESP32C3 = replace(ESP32, name="esp32c3", cores=1, clock_hz=160_000_000)
ESP32C6 = replace(ESP32C3, name="esp32c6")
ESP32P4 = replace(ESP32, name="esp32p4", clock_hz=360_000_000)

CHIPS = {chip.name: chip for chip in (ESP32, ESP32S2, ESP32S3, ESP32C3, ESP32C6, ESP32P4)}
