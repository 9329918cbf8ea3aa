"""Marks faces on a photo."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from dlq.face.detector import Face

_COLOR = "#3ddc84"


def draw_faces(photo: Image.Image, faces: Sequence[Face]) -> Image.Image:
    marked = photo.copy()
    pen, line = ImageDraw.Draw(marked), max(1, round(max(photo.size) / 256))
    size = max(10, 8 * line)
    font = ImageFont.load_default(size)
    for face in faces:
        x, y, width, height = face.box
        pen.rectangle((x, y, x + width, y + height), outline=_COLOR, width=line)
        for point in face.landmarks:
            pen.circle(tuple(point), line, _COLOR)
        score, corner = f"{face.score:.2f}", (max(x, 0), max(y - size - 2 * line, 0))
        left, top, right, bottom = pen.textbbox(corner, score, font)
        pen.rectangle((left - line, top - line, right + line, bottom + line), _COLOR)
        pen.text(corner, score, "black", font)
    return marked
