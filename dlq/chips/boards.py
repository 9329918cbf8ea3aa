"""The boards that `--board` names."""

from dlq.chips.family import ESP32, ESP32C3, ESP32C6, ESP32P4, ESP32S2, ESP32S3
from dlq.core.board import MB, Board, MemoryMap

# The limits on constants leave room for those of the application.
_ESP32 = MemoryMap(
    bootloader_bytes=0x7000, most_constants=3_900_000, most_psram=4_000_000, is_psram_safe=False
)
_S2 = MemoryMap(
    bootloader_bytes=0x7000,
    most_constants=3_900_000,
    most_psram=10_000_000,
    block_beside_psram=97_000,
)
_S3 = MemoryMap(
    bootloader_bytes=0x8000,
    most_constants=15_000_000,
    most_psram=16 * MB,
    block_beside_psram=217_000,
)
_C3 = MemoryMap(bootloader_bytes=0x8000, most_constants=7_000_000, most_psram=0)
_C6 = MemoryMap(bootloader_bytes=0x8000, most_constants=15_000_000, most_psram=0)
_P4 = MemoryMap(bootloader_bytes=0x6000, most_constants=15_000_000, most_psram=32 * MB)

BOARDS = {
    board.name: board
    for board in (
        Board("esp32dev", ESP32, _ESP32, 110_000, 220_000, 0, 2_500_000),
        Board("esp32cam", ESP32, _ESP32, 110_000, 160_000, 4_000_000, 2_000_000),
        Board("esp32s2", ESP32S2, _S2, 130_000, 150_000, 0, 2_500_000),
        Board("esp32s3", ESP32S3, _S3, 250_000, 280_000, 0, 6_000_000, 8 * MB),
        Board("esp32c3", ESP32C3, _C3, 140_000, 230_000, 0, 2_500_000),
        Board("esp32c6", ESP32C6, _C6, 300_000, 330_000, 0, 2_500_000),
        # Firmware for a P4 before revision 3 does not boot on a later one, nor the reverse.
        Board("esp32p4", ESP32P4, _P4, 360_000, 480_000, 16_000_000, 13_000_000, 16 * MB),
        Board("esp32p4r3", ESP32P4, _P4, 360_000, 480_000, 16_000_000, 13_000_000, 16 * MB),
    )
}
DEFAULT_BOARD = "esp32dev"
