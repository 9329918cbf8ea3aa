"""How pixels become a model's input. This is the definition that the C matches in every bit."""

from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Array
from dlq.core.stored import stored

COLORS = ("rgb", "bgr", "gray")
FITS = ("stretch", "crop", "pad", "letterbox")
LETTERBOX_FILL = 114  # as in Ultralytics' training
PIXEL_FORMATS = ("rgb565", "rgb565_le", "rgb888", "bgr888", "yuv422", "gray")  # as in dlq.h


@dataclass(frozen=True)
class Placement:
    """The part of a picture that is used, and the place it takes in the input, as dlq_placement."""

    x: int
    y: int
    source_width: int
    source_height: int
    width: int
    height: int
    left: int = 0
    top: int = 0


@stored("ImageInput")
@dataclass(frozen=True)
class ImageInput:
    port: int
    height: int
    width: int
    channels_first: bool
    color: str
    fit: str
    mean: tuple[float, ...]  # for each channel in the model's order, in pixel units
    std: tuple[float, ...]
    fill: int = 0  # the grey level of the margins

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3

    def levels(self) -> Array:
        """The input value of each of the 256 levels, for each channel."""
        mean, std = np.array(self.mean)[:, None], np.array(self.std)[:, None]
        return ((np.arange(256) - mean) / std).astype(np.float32)

    def place(self, width: int, height: int) -> Placement:
        kept, placed = [width, height], [self.width, self.height]
        is_wider = width * self.height > self.width * height
        is_whole = self.fit in ("pad", "letterbox")
        if is_whole and is_wider:
            placed[1] = _scaled(height, self.width, width)
        elif is_whole:
            placed[0] = _scaled(width, self.height, height)
        elif self.fit == "crop" and is_wider:
            kept[0] = _scaled(height, self.width, self.height)
        elif self.fit == "crop":
            kept[1] = _scaled(width, self.height, self.width)
        source = (width - kept[0]) // 2, (height - kept[1]) // 2, kept[0], kept[1]
        if self.fit != "letterbox":
            return Placement(*source, *placed)
        left, top = (self.width - placed[0]) // 2, (self.height - placed[1]) // 2
        return Placement(*source, placed[0], placed[1], left, top)

    def convert(self, picture: Array) -> Array:
        """One sample in the model's layout, from 8-bit RGB or grey as [height][width][channel]."""
        at = self.place(picture.shape[1], picture.shape[0])
        source = picture[at.y : at.y + at.source_height, at.x : at.x + at.source_width]
        rgb = np.full((self.height, self.width, 3), self.fill, np.int32)
        rgb[at.top :, at.left :][: at.height, : at.width] = average_areas(
            source, at.height, at.width
        )
        if self.color == "gray":
            pixels = (rgb @ np.array([[77], [150], [29]]) + 128) >> 8
        else:
            pixels = rgb[..., ::-1] if self.color == "bgr" else rgb
        values = self.levels()[np.arange(self.channels), pixels]
        return values.transpose(2, 0, 1) if self.channels_first else values

    def nearest_pixels(self, sample: Array) -> Array:
        """The RGB or grey picture that comes closest to this sample."""
        if self.channels_first:
            sample = sample.reshape(self.channels, -1).T
        values = sample.reshape(self.height, self.width, self.channels)
        nearest = np.nan_to_num(np.rint(values * np.array(self.std) + self.mean))
        pixels = nearest.clip(0, 255).astype(np.uint8)
        return pixels[..., ::-1] if self.color == "bgr" else pixels

    def exact_pixels(self, sample: Array) -> Array | None:
        """The one that converts to exactly this sample, if there is one."""
        pixels = self.nearest_pixels(sample)
        return pixels if np.array_equal(self.convert(pixels).ravel(), sample.ravel()) else None

    def frame_of(self, pixels: Array) -> "Frame":
        """RGB or grey pixels of its own size."""
        return Frame(
            pixels.tobytes(), self.width, self.height, "gray" if self.channels == 1 else "rgb888"
        )

    def exact_frame(self, sample: Array) -> "Frame | None":
        pixels = self.exact_pixels(sample.astype(np.float32))
        return None if pixels is None else self.frame_of(pixels)


def _scaled(size: int, times: int, over: int) -> int:
    return max(1, (size * times + over // 2) // over)


def average_areas(picture: Array, height: int, width: int) -> Array:
    """Resizes so that each pixel is the exact mean of the area it covers, rounded once."""
    if picture.shape[:2] == (height, width):
        return picture
    area = picture.shape[0] * picture.shape[1]
    sums = _sum_spans(_sum_spans(picture, height).swapaxes(0, 1), width).swapaxes(0, 1)
    return (sums + area // 2) // area


def _sum_spans(rows: Array, count: int) -> Array:
    """Sums the first axis into `count` equal spans. A row weighs `count` in all."""
    sums = np.empty((count, *rows.shape[1:]), np.int64)
    for i in range(count):
        start, end = i * len(rows), (i + 1) * len(rows)
        first, last = start // count, (end - 1) // count
        sums[i] = rows[first : last + 1].sum(0, dtype=np.int64) * count
        sums[i] -= rows[first].astype(np.int64) * (start - first * count)
        sums[i] -= rows[last].astype(np.int64) * ((last + 1) * count - end)
    return sums


@dataclass(frozen=True)
class Frame:
    """Raw camera pixels, as dlq_frame."""

    pixels: bytes
    width: int
    height: int
    format: str
    crop: tuple[int, int, int, int] = (0, 0, 0, 0)  # x, y, width, height

    def decode(self) -> Array:
        """The cropped picture, as 8-bit RGB or grey."""
        raw = np.frombuffer(self.pixels, np.uint8).reshape(self.height, self.width, -1)
        if self.format == "yuv422":
            picture = _decode_yuv422(raw.astype(np.int32))
        elif self.format.startswith("rgb565"):
            picture = _decode_rgb565(raw.view(">u2" if self.format == "rgb565" else "<u2"))
        else:
            picture = raw[..., ::-1] if self.format == "bgr888" else raw
        x, y, width, height = self.crop
        return picture[y : y + height, x : x + width] if any(self.crop) else picture


def _decode_rgb565(words: Array) -> Array:
    red, green, blue = words >> 11, words >> 5 & 63, words & 31
    widened = [red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2]
    return np.concatenate(widened, axis=2).astype(np.uint8)


def _decode_yuv422(pairs: Array) -> Array:
    luma = 298 * (pairs[..., 0] - 16)
    u, v = (np.repeat(pairs[:, start::2, 1] - 128, 2, axis=1) for start in (0, 1))
    rgb = np.stack([luma + 409 * v, luma - 100 * u - 208 * v, luma + 516 * u], axis=2)
    return np.clip((rgb + 128) >> 8, 0, 255).astype(np.uint8)
