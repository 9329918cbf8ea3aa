"""Marks boxes on a picture."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from dlq.core.head import Box

_COLORS = ("#3ddc84", "#ffd23f", "#4cc9f0", "#ff8fa3", "#c8b6ff", "#ff9f1c")
_LONGEST_LABEL = 40


def draw_boxes(picture: Image.Image, boxes: Sequence[Box], scale: float = 1.0) -> Image.Image:
    """`scale` takes the boxes to this picture's pixels."""
    marked = picture.copy()
    pen, line = ImageDraw.Draw(marked), max(1, round(max(picture.size) / 256))
    size = max(10, 8 * line)
    font = ImageFont.load_default(size)
    for found in reversed(boxes):  # the best lies on top
        x, y, width, height = (found.box * scale).clip(-1e5, 1e5)
        color = _COLORS[found.number % len(_COLORS)]
        pen.rectangle((x, y, x + width, y + height), outline=color, width=line)
        for point in (found.landmarks * scale).clip(-1e5, 1e5):
            pen.circle(tuple(point), line, color)
        label = " ".join(found.label[:_LONGEST_LABEL].split())
        text = f"{label}{': ' * bool(label)}{found.score:.2f}"
        corner = max(x, 0), max(y - size - 2 * line, 0)
        left, top, right, bottom = pen.textbbox(corner, text, font)
        pen.rectangle((left - line, top - line, right + line, bottom + line), color)
        pen.text(corner, text, "black", font)
    return marked
