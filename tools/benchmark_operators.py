"""Prints what each int16 operator costs for each value that it writes, and what a frame costs."""

import numpy as np

from dlq.core.image import Frame
from tests.support import speed
from tests.support.operator_speed import ELEMENTWISE, LARGE, OTHERS, SMALL, cycles_for_a_value
from tests.support.speed import ESP32, P4, RISC_V, S3
from tools.printing import print_table

FORMATS = {"rgb565": 2, "rgb888": 3, "gray": 1, "yuv422": 2}  # bytes for a pixel
FRAMES = ((96, 96), (160, 120), (240, 240), (320, 240), (322, 241))


def print_operators() -> None:
    operators = ELEMENTWISE | OTHERS
    cases = [(board, shape) for board in (ESP32, S3, P4, RISC_V) for shape in (LARGE, SMALL)]
    columns = [cycles_for_a_value(board, shape, operators) for board, shape in cases]
    print_table(
        "Operator | ESP32 | small | S3 | small | P4 | small | C6 | small",
        [
            [name, *(f"{column[name]:.{int(column[name] < 100)}f}" for column in columns)]
            for name in operators
        ],
    )


def print_frames(board: str) -> None:
    """Millions of cycles from a frame to the 96x96 input of vww."""
    emulator = speed.model("vww", board).emulator()
    unused = [np.zeros((1, 3 * 96 * 96), np.float32)]

    def cell(width: int, height: int, name: str) -> str:
        pixels = np.random.default_rng(0).bytes(width * height * FORMATS[name])
        timing = emulator.time_layers(unused, Frame(pixels, width, height, name))
        return f"{timing.cycles[0] / 1e6:.2f}"

    print_table(
        " | ".join([f"Frame on {board}", *FORMATS]),
        [[f"{w}x{h}", *(cell(w, h, name) for name in FORMATS)] for w, h in FRAMES],
    )


if __name__ == "__main__":
    print_operators()
    for board in (ESP32, S3, P4):
        print_frames(board)
