"""The chips."""

from dataclasses import replace

from dlq.chips import mac16, picture, pie
from dlq.chips.costs import COSTS, VECTOR_COSTS
from dlq.core.chip import Cache, Chip, Overheads
from dlq.core.weights import Arithmetic

ESP32 = Chip(
    name="esp32",
    clock_hz=240_000_000,
    cores=2,
    # Two ways of 16 KB. A miss is quad SPI flash at 80 MHz, by bus arithmetic.
    cache=Cache(line_bytes=32, cycles_per_miss=250, resident_bytes=28 << 10, block_bytes=16 << 10),
    overheads=Overheads(step=105, tile=45, hand_over=2_000),
    alignment=4,
    read_ahead=12,  # DLQ_READ_AHEAD
    convolutions=(picture.VARIANT, *mac16.ASSEMBLY.variants()),
    kernel_costs=COSTS,
    dots_loop=mac16.ASSEMBLY.dots_loop,
    arithmetic=Arithmetic(filter_lanes=mac16.GROUP),
    most_quick_taps=mac16.MOST_TAPS,
    longest_joined_sum=mac16.WIDE_LENGTH,
    padding_gains=(14, 3, 12),
)
ESP32S3 = replace(
    ESP32,
    name="esp32s3",
    overheads=Overheads(step=90, tile=40, hand_over=2_000),
    alignment=16,
    read_ahead=48 + 12,  # and the room to align a block that the caller aligned to 4
    convolutions=pie.VARIANTS + ESP32.convolutions,
    kernel_costs=VECTOR_COSTS,
    has_vectors=True,
    arithmetic=pie.ARITHMETIC,
    channel_multiple=pie.LANES,
    c_cost=pie.C_COST,
)
ESP32S2 = replace(
    ESP32,
    name="esp32s2",
    cores=1,
    cache=Cache(line_bytes=32, cycles_per_miss=250, resident_bytes=7 << 10, block_bytes=4 << 10),
    convolutions=mac16.XTENSA_IN_C.variants(),
    dots_loop=mac16.XTENSA_IN_C.dots_loop,
    arithmetic=Arithmetic(largest_weight=mac16.LARGEST_IN_EIGHTS),
    exact_product_cycles=7,
)
# Code and constants share these chips' caches. Their slower clock makes a miss fewer cycles.
ESP32C3 = replace(
    ESP32S2,
    name="esp32c3",
    clock_hz=160_000_000,
    cache=Cache(line_bytes=32, cycles_per_miss=167, resident_bytes=14 << 10, block_bytes=8 << 10),
    convolutions=mac16.RISC_V.variants(),
    dots_loop=mac16.RISC_V.dots_loop,
    c_cost=mac16.RISC_V.c_cost,
    unit="instructions",
)
ESP32C6 = replace(ESP32C3, name="esp32c6", cache=replace(ESP32.cache, cycles_per_miss=167))
ESP32P4 = replace(
    ESP32C3,
    name="esp32p4",
    clock_hz=360_000_000,
    cores=2,
    cache=Cache(line_bytes=64, cycles_per_miss=660, resident_bytes=112 << 10, block_bytes=64 << 10),
)

CHIPS = {chip.name: chip for chip in (ESP32, ESP32S2, ESP32S3, ESP32C3, ESP32C6, ESP32P4)}
