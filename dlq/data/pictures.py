"""Picture files, as 8-bit RGB the right way up."""

import math
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from dlq.core.errors import DlqError
from dlq.core.fixed import Array

SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".pgm",
    ".ppm",
    ".pbm",
}
_MOST_JPEG_PIXELS, _MOST_PIXELS = 128_000_000, 50_000_000
_LIMITS = "the limit is 128 megapixels for a JPEG, and 50 for other files"
_MOST_KEPT_PIXELS = 4096 * 4096  # DLQ_MAX_FRAME_SIDE
_WARNING_LOCK = threading.Lock()  # the filters of warnings belong to all threads


def is_picture_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def list_files(folder: Path) -> list[Path]:
    """All files under `folder`, in order, without what operating systems leave there."""
    found, visited = [], set()
    for root, folders, files in os.walk(folder, followlinks=True):
        visited.add(Path(root).resolve())
        folders[:] = [
            n for n in folders if not is_hidden(n) and Path(root, n).resolve() not in visited
        ]
        found += [Path(root, name) for name in files if not is_hidden(name)]
    return sorted(found)


def list_pictures(folder: Path) -> list[Path]:
    return pictures_among(list_files(folder))


def pictures_among(found: list[Path]) -> list[Path]:
    if heic := next((p for p in found if p.suffix.lower() in (".heic", ".heif")), None):
        raise DlqError(f"{heic} is a HEIC picture, which dlq cannot read; convert it to JPEG")
    return [path for path in found if path.suffix.lower() in SUFFIXES]


def _open(path: Path) -> ImageFile.ImageFile:
    with _WARNING_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our limits are lower
        try:
            stored = Image.open(path)
        except Image.DecompressionBombError:
            raise ValueError(f"it is too large: {_LIMITS}") from None
    if stored.width * stored.height > (_MOST_JPEG_PIXELS if _is_jpeg(stored) else _MOST_PIXELS):
        stored.close()
        raise ValueError(f"it has {stored.width}x{stored.height} pixels, and {_LIMITS}")
    return stored


def _is_jpeg(stored: Image.Image) -> bool:
    return stored.format in ("JPEG", "MPO")


def _shrinking(picture: Image.Image) -> int:
    return math.ceil(math.sqrt(picture.width * picture.height / _MOST_KEPT_PIXELS))


def _refuse_dark(brightest: int, full: int) -> None:
    """Sensors of 10 to 14 bits are often saved unscaled, and the file does not say which."""
    if 0 < 4 * brightest <= full:
        raise ValueError(
            "it has 16 bits for each value, but is nearly black, as if it held a sensor's 10, 12 "
            "or 14 bits unscaled. Scale it to 0..65535, or save it with 8 bits"
        )


def _narrowed(picture: Image.Image, file_format: str | None) -> Image.Image:
    """8 bits from 16 or 32, which Pillow would clip and not scale."""
    values = np.asarray(picture)
    low, high = int(values.min()), int(values.max())
    is_scaled = file_format == "PPM"  # its header states the range
    if picture.mode == "I" and not is_scaled:
        if low < 0 or high > 255:
            raise ValueError(f"its values span {low}..{high} of an unknown range; save 8 bits")
        return Image.fromarray(values.astype(np.uint8))
    if not is_scaled and (values % 257).any():
        _refuse_dark(high, 65535)
    levels = ((np.arange(65536) + 128) // 257).astype(np.uint8)
    return Image.fromarray(levels[values])


@contextmanager
def _reading(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with _open(path) as stored:
            yield stored
    except (OSError, ValueError, SyntaxError) as error:
        raise DlqError(f"cannot read the picture {path}: {error}") from None


def picture_size(path: Path) -> tuple[int, int]:
    """Its own width and height when upright, which `read_picture` may have reduced."""
    with _reading(path) as stored:
        is_turned = stored.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return stored.size[::-1] if is_turned and stored.format != "TIFF" else stored.size


def read_picture(path: Path) -> Array:
    """[height][width][3]. Transparency shows white.

    One with more pixels than the largest camera frame is first reduced by a whole factor.
    """
    with _reading(path) as stored:
        if stored.mode == "F":
            raise ValueError("its pixels are floats, whose range is unknown")
        is_deep_colour = stored.mode.startswith("RGB") and ";16" in str(stored.tile[:1])
        is_deep_colour &= stored.format in ("PNG", "TIFF")
        if _is_jpeg(stored) and (factor := _shrinking(stored)) > 1:
            factor = 2 if factor == 2 else 4  # the decoder's own steps
            stored.draft(None, (stored.width // factor, stored.height // factor))
        ImageOps.exif_transpose(stored, in_place=True)
        picture = _narrowed(stored, stored.format) if stored.mode.startswith("I") else stored
        mode = "RGBA" if picture.has_transparency_data else "RGB"
        picture = picture if picture.mode == mode else picture.convert(mode)
        if (factor := _shrinking(picture)) > 1:
            picture = picture.reduce(factor)
        if is_deep_colour:  # Pillow has kept the high bytes
            _refuse_dark(int(np.asarray(picture)[..., :3].max()), 255)
        if mode == "RGBA":
            white = Image.new("RGBA", picture.size, "white")
            picture = Image.alpha_composite(white, picture).convert("RGB")
        return np.asarray(picture)
