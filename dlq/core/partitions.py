"""Where in flash the firmware around a model lies."""

from dataclasses import dataclass

from dlq.core.board import MB

FILE = "partitions.csv"
_APP_OFFSET = 0x10000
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


@dataclass(frozen=True)
class Partitions:
    """One app partition that fills the flash that the firmware claims."""

    flash_size: int

    @staticmethod
    def holding(model_bytes: int, board_flash_size: int) -> "Partitions":
        """An image that claims more flash than the board has does not boot, so it claims little."""
        size = _USUAL_FLASH if board_flash_size >= _USUAL_FLASH else 2 * MB
        while size < _APP_OFFSET + _SMALL_APPLICATION + model_bytes:
            size *= 2
        return Partitions(size)

    @property
    def app_bytes(self) -> int:
        return self.flash_size - _APP_OFFSET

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
        return (
            "# Name, Type, SubType, Offset, Size\n"
            "nvs, data, nvs, 0x9000, 0x5000\n"
            f"factory, app, factory, {_APP_OFFSET:#x}, {self.app_bytes:#x}\n"
        )
