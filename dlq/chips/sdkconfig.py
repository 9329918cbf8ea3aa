"""The fastest settings of ESP-IDF that are safe on a board."""

from dlq.chips.family import ESP32P4, ESP32S3, LEAST_OCTAL_PSRAM
from dlq.core.chip import Chip

FLASH_LINES = ("CONFIG_ESPTOOLPY_FLASHMODE_QIO=y", "CONFIG_ESPTOOLPY_FLASHFREQ_80M=y")


def has_octal_psram(chip: Chip, psram: int) -> bool:
    return chip is ESP32S3 and psram >= LEAST_OCTAL_PSRAM


def memory_lines(chip: Chip, psram: int) -> list[str]:
    """For the cache and PSRAM."""
    lines = []
    if psram:
        lines += ["CONFIG_SPIRAM=y", f"CONFIG_SPIRAM_SPEED_{200 if chip is ESP32P4 else 80}M=y"]
    if has_octal_psram(chip, psram):
        lines.append("CONFIG_SPIRAM_MODE_OCT=y")
    if chip is ESP32S3:
        size = chip.cache_beside(psram).bytes >> 10
        lines += [f"CONFIG_ESP32S3_DATA_CACHE_{size}KB=y", "CONFIG_ESP32S3_DATA_CACHE_LINE_64B=y"]
    return lines
