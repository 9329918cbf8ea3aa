"""Picture files, as 8-bit RGB the right way up."""

import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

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


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def list_pictures(folder: Path) -> list[Path]:
    """All pictures under `folder`, in order, without what operating systems leave there."""
    found, visited = [], set()
    for root, folders, files in os.walk(folder, followlinks=True):
        visited.add(Path(root).resolve())
        folders[:] = [
            n for n in folders if not is_hidden(n) and Path(root, n).resolve() not in visited
        ]
        found += [Path(root, name) for name in files if not is_hidden(name)]
    if heic := next((p for p in found if p.suffix.lower() in (".heic", ".heif")), None):
        raise DlqError(f"{heic} is a HEIC picture, which dlq cannot read; convert it to JPEG")
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES)


def read_picture(path: Path) -> Array:
    """[height][width][3], or [height][width][1] from 16-bit grey. Transparency shows white."""
    try:
        with Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored)
            if picture.mode.startswith("I"):  # Pillow would clip these, not scale them
                return ((np.asarray(picture, np.int64).clip(0, 65535) + 128) // 257).astype(
                    np.uint8
                )[..., None]
            if picture.mode == "F":
                raise ValueError("its pixels are floats, whose range is unknown")
            if picture.has_transparency_data:
                picture = Image.alpha_composite(
                    Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
                )
            return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DlqError(f"cannot read the picture {path}: {error}") from None
