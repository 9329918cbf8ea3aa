"""Runs the face library's C on this machine, on the frames that a camera would give it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.data.pictures import read_picture
from dlq.engines.host import host_toolchain, load_library
from dlq.face.library import DEFAULT_FOLDER, check_library
from dlq.folder.quantized import compiled_sources

MIN_SCORE = 0.6  # FACE_MIN_SCORE
FRAME_WIDTH, FRAME_HEIGHT = 160, 120
FLOATS_IN_FACE = 15
_DECLARATIONS = """
int host_most_faces(void);
const char *host_detect(const void *rgb565, int width, int height, float min_score, void *faces,
                        int *count);
"""


@dataclass(frozen=True, eq=False)
class Face:
    """As face_box."""

    score: float
    box: Array  # x, y, width, height
    landmarks: Array  # x and y of the eyes, the nose and the mouth's corners, from the left

    def scaled(self, factors: Array | float) -> "Face":
        """By one factor, or by one for x and one for y."""
        return Face(
            self.score, (self.box.reshape(2, 2) * factors).ravel(), self.landmarks * factors
        )


def open_photo(path: str | os.PathLike[str]) -> Image.Image:
    return Image.fromarray(read_picture(Path(path)))


def camera_frame(photo: Image.Image) -> tuple[Frame, Array]:
    """The photo, fitted into the top left of a black RGB565 frame, and its scale in x and y."""
    scale = min(FRAME_WIDTH / photo.width, FRAME_HEIGHT / photo.height)
    width, height = (max(1, round(side * scale)) for side in photo.size)
    canvas = Image.new("RGB", (FRAME_WIDTH, FRAME_HEIGHT))
    canvas.paste(photo.resize((width, height), Image.Resampling.BILINEAR))
    red, green, blue = np.moveaxis(np.asarray(canvas, np.uint16), 2, 0)
    words = (red >> 3 << 11 | green >> 2 << 5 | blue >> 3).astype(">u2")
    frame = Frame(words.tobytes(), FRAME_WIDTH, FRAME_HEIGHT, "rgb565")
    return frame, np.divide((width, height), photo.size)


class Detector:
    """Compiles the folder that `dlq face setup` wrote."""

    def __init__(self, folder: str | os.PathLike[str] = DEFAULT_FOLDER) -> None:
        folder, toolchain = Path(folder), host_toolchain()
        check_library(folder)
        sources = [*compiled_sources(folder), Path(__file__).with_name("on_host.c")]
        objects = toolchain.compile(sources, folder / "src")
        self._ffi, self._library = load_library(objects, _DECLARATIONS)

    def detect(self, photo: Image.Image, min_score: float = MIN_SCORE) -> list[Face]:
        """Faces in the photo's own pixels, best first."""
        if not 0 < min_score <= 1:
            raise DlqError("the least score must be above 0, and at most 1")
        frame, scale = camera_frame(photo)
        rows = np.zeros((self._library.host_most_faces(), FLOATS_IN_FACE), np.float32)
        count = self._ffi.new("int *")
        if error := self._library.host_detect(
            frame.pixels, frame.width, frame.height, min_score, self._ffi.from_buffer(rows), count
        ):
            raise DlqError(f"face_detect failed: {self._ffi.string(error).decode()}")
        faces = []
        for row in rows[: count[0]]:
            pairs = row[1:].reshape(-1, 2) / scale
            faces.append(Face(float(row[0]), pairs[:2].ravel(), pairs[2:]))
        return faces
