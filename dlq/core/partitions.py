"""Where in flash the firmware around a model lies."""

from dataclasses import dataclass

from dlq.core.board import MB
from dlq.core.fixed import round_up

FILE = "partitions.csv"
_APP_OFFSET = _PAGE = 0x10000
_RUNNER = 0xB0000
_ONLINE_APPLICATION = 1_000_000  # with Wi-Fi and TLS
_SMALL_APPLICATION = 350_000  # the framework and a program without Wi-Fi
_DEFAULT_APP_BYTES = {"ESP-IDF": MB, "Arduino": 5 * MB // 4}
_USUAL_FLASH = 4 * MB


def outgrown_defaults(model_bytes: int) -> list[str]:
    """The frameworks whose default app partition is too small, each with that size."""
    return [
        f"{framework} ({size / MB:g} MB)"
        for framework, size in _DEFAULT_APP_BYTES.items()
        if model_bytes + _SMALL_APPLICATION > size
    ]


def _claimed_flash(needed: int, board_flash_size: int) -> int:
    """An image that claims more flash than the board has does not boot, so it claims little."""
    size = _USUAL_FLASH if board_flash_size >= _USUAL_FLASH else 2 * MB
    while size < _APP_OFFSET + needed:
        size *= 2
    return size


@dataclass(frozen=True)
class Partitions:
    """A table that fills the flash that the firmware claims."""

    flash_size: int
    app_bytes: int
    has_ota: bool = False  # a second app partition; or else what is left holds models

    @staticmethod
    def for_application(model_bytes: int, board_flash_size: int) -> "Partitions":
        """With the model compiled in. Updates over the air need room for two such programs."""
        size = _claimed_flash(
            2 * round_up(_ONLINE_APPLICATION + model_bytes, _PAGE), board_flash_size
        )
        if size <= board_flash_size:
            return Partitions(size, (size - _APP_OFFSET) // 2 // _PAGE * _PAGE, has_ota=True)
        size = _claimed_flash(_SMALL_APPLICATION + model_bytes, board_flash_size)
        return Partitions(size, size - _APP_OFFSET)

    @staticmethod
    def for_runner(file_bytes: int, board_flash_size: int) -> "Partitions":
        return Partitions(_claimed_flash(_RUNNER + _PAGE + file_bytes, board_flash_size), _RUNNER)

    @property
    def size_name(self) -> str:
        return f"{self.flash_size // MB}MB"

    def platformio_lines(self, path: str) -> list[str]:
        return [f"board_build.partitions = {path}", f"board_upload.flash_size = {self.size_name}"]

    @property
    def sdkconfig_line(self) -> str:
        return f"CONFIG_ESPTOOLPY_FLASHSIZE_{self.size_name}=y"

    @property
    def table(self) -> str:
        end = _APP_OFFSET + self.app_bytes
        rows = ["# Name, Type, SubType, Offset, Size", "nvs, data, nvs, 0x9000, 0x5000"]
        if self.has_ota:
            rows.append("otadata, data, ota, 0xe000, 0x2000")
            rows += [
                f"app{i}, app, ota_{i}, {at:#x}, {self.app_bytes:#x}"
                for i, at in enumerate((_APP_OFFSET, end))
            ]
        else:
            rows.append(f"factory, app, factory, {_APP_OFFSET:#x}, {self.app_bytes:#x}")
        if not self.has_ota and end < self.flash_size:
            rows.append(f"models, data, 0x40, {end:#x}, {self.flash_size - end:#x}")
        return "".join(f"{row}\n" for row in rows)
