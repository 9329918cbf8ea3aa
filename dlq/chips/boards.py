"""The boards that `--board` names."""

from dlq.chips.family import ESP32, ESP32S3
from dlq.core.board import Board

BOARDS = {
    board.name: board
    for board in (
        Board("esp32dev", ESP32, 110_000, 220_000, 0, 2_500_000),
        Board("esp32cam", ESP32, 110_000, 160_000, 4_000_000, 2_000_000),
        Board("esp32s3", ESP32S3, 250_000, 280_000, 0, 6_000_000),
    )
}
DEFAULT_BOARD = "esp32dev"
