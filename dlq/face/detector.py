"""Runs the face library's detector on this machine, on the frames that a camera would give it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from dlq.api.loading import load_quantized
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.data.pictures import read_picture
from dlq.engines.decoding import Decoder
from dlq.face.library import DEFAULT_FOLDER, check_library
from dlq.pipeline.detecting import head_of_kind

MIN_SCORE = 0.6  # FACE_MIN_SCORE
FRAME_WIDTH, FRAME_HEIGHT = 160, 120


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
    """Opens the folder that `dlq face setup` wrote."""

    def __init__(self, folder: str | os.PathLike[str] = DEFAULT_FOLDER) -> None:
        check_library(Path(folder))
        model = load_quantized(folder)
        assert model.image
        self._engine, self._image = model.host(), model.image
        # A folder of format 1 stores no head.
        head = model.bundle.ends.head or head_of_kind(
            "yunet", self._engine.run(self._engine.zero_inputs()), model.image
        )
        cells = sum(grid.cells for grid in head.grids)
        self._decoder = Decoder(replace(head, most_boxes=cells), model.graph)

    def detect(self, photo: Image.Image, min_score: float = MIN_SCORE) -> list[Face]:
        """Faces in the photo's own pixels, best first."""
        if not 0 < min_score <= 1:
            raise DlqError("the least score must be above 0, and at most 1")
        frame, scale = camera_frame(photo)
        placed = self._image.place(frame.width, frame.height)
        boxes = self._decoder.boxes(self._engine.run_frame(frame), placed, min_score)
        return [Face(box.score, box.box, box.landmarks).scaled(1 / scale) for box in boxes]
