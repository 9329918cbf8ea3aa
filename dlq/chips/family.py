"""The chips."""

from dataclasses import replace

from dlq.chips import mac16, picture, pie, planar, winograd
from dlq.chips.costs import COSTS, P4_COSTS, VECTOR_COSTS
from dlq.core.cache import Cache, Geometry
from dlq.core.chip import Chip, Overheads
from dlq.core.weights import Arithmetic

# The S3's PSRAM was timed on a board by others, and the P4's is taken to be as quick. All else is
# bus arithmetic. A slower clock makes a miss fewer cycles.
_KB, _QUAD, _OCTAL = 1024, "quad PSRAM at 80 MHz", "octal PSRAM at 80 MHz"
LEAST_OCTAL_PSRAM = 8_000_000  # an S3's smaller PSRAM chips are quad
_S3_CODE = Geometry(16 * _KB, 8, 32)
_ON_MAC16 = (picture.VARIANT, *mac16.ASSEMBLY.variants())

ESP32 = Chip(
    name="esp32",
    clock_hz=240_000_000,
    cores=2,
    cache=Cache(32 * _KB, 2, 32, 250, _QUAD, 250, 250, is_shared=False),
    overheads=Overheads(step=130, tile=45, hand_over=2_000),
    alignment=4,
    read_ahead=12,  # DLQ_READ_AHEAD
    convolutions=(winograd.VARIANT, planar.VARIANT, *_ON_MAC16),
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
    cache=Cache(32 * _KB, 8, 32, 250, code=_S3_CODE),
    caches_beside_psram={
        1: Cache(64 * _KB, 8, 64, 444, _QUAD, 444, 444, _S3_CODE),
        LEAST_OCTAL_PSRAM: Cache(64 * _KB, 8, 64, 444, _OCTAL, 174, 146, _S3_CODE),
    },
    overheads=Overheads(step=90, tile=40, hand_over=2_000),
    alignment=16,
    read_ahead=48 + 12,  # and the room to align a block that the caller aligned to 4
    convolutions=pie.S3.variants() + _ON_MAC16,
    kernel_costs=VECTOR_COSTS,
    lanes=pie.LANES,
    arithmetic=pie.S3.arithmetic,
    channel_multiple=pie.LANES,
    c_cost=pie.S3.c_cost,
)
ESP32S2 = replace(
    ESP32,
    name="esp32s2",
    cores=1,
    cache=Cache(8 * _KB, 4, 32, 250, _QUAD, 250, 250, Geometry(8 * _KB, 4, 32)),
    convolutions=mac16.XTENSA_IN_C.variants(),
    dots_loop=mac16.XTENSA_IN_C.dots_loop,
    arithmetic=Arithmetic(largest_weight=mac16.LARGEST_IN_EIGHTS),
    exact_product_cycles=7,
)
ESP32C3 = replace(
    ESP32S2,
    name="esp32c3",
    clock_hz=160_000_000,
    cache=Cache(16 * _KB, 8, 32, 167),
    convolutions=mac16.RISC_V.variants(),
    dots_loop=mac16.RISC_V.dots_loop,
    c_cost=mac16.RISC_V.c_cost,
)
ESP32C6 = replace(ESP32C3, name="esp32c6", cache=Cache(32 * _KB, 4, 32, 167))
ESP32P4 = replace(
    ESP32S3,
    name="esp32p4",
    clock_hz=360_000_000,
    cache=Cache(
        128 * _KB, 8, 64, 660, "PSRAM at 200 MHz", 261, 219, None, Geometry(64 * _KB, 2, 64)
    ),
    caches_beside_psram={},
    convolutions=pie.P4.variants() + ESP32C3.convolutions,
    kernel_costs=P4_COSTS,
    gathers=True,
    dots_loop=ESP32C3.dots_loop,
    arithmetic=pie.P4.arithmetic,
    c_cost=pie.P4.c_cost,
    exact_product_cycles=ESP32C3.exact_product_cycles,
)

CHIPS = {chip.name: chip for chip in (ESP32, ESP32S2, ESP32S3, ESP32C3, ESP32C6, ESP32P4)}
