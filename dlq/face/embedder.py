"""Quantizes a face embedder, and gives its C for the face library."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from dlq.api.quantized import Model, quantize
from dlq.core.errors import DlqError
from dlq.emit.c_model import model_sources
from dlq.emit.model_file import link_model
from dlq.emit.text import render, words
from dlq.pipeline.options import Numbers

_SIDE = 112  # FACE_CROP_SIDE
_SIZES = range(16, 2049)
# Only the direction of an embedding counts, and this moves a similarity by about 0.01.
_MIN_SNR = 15.0
_LONGEST_NAME = 31


@dataclass(frozen=True)
class EmbedderFile:
    path: Path
    mean: Numbers | None = None
    std: Numbers | None = None
    color: str | None = None


def quantize_embedder(file: EmbedderFile, board: str, psram: str) -> Model:
    """With no calibration data it gets wide ranges. Drawn faces excite it less than real ones."""
    try:
        model = quantize(
            file.path,
            name="embedder",
            fit="stretch",
            mean=file.mean,
            std=file.std,
            color=file.color,
            min_snr=_MIN_SNR,
            stream=False,  # its arena lies in PSRAM, and each weight is then fetched once
            board=board,
            psram=psram,
        )
    except DlqError as error:
        raise DlqError(f"cannot use {file.path} as a face embedder: {error}") from None
    graph, image = model.graph, model.image
    is_crop = image and (image.width, image.height) == (_SIDE, _SIDE) and len(graph.inputs) == 1
    if not is_crop or len(graph.outputs) > 1 or graph.outputs[0].size not in _SIZES:
        raise DlqError(
            f"{file.path} is no face embedder: that takes one picture of {_SIDE}x{_SIDE} pixels, "
            f"and gives one row of {_SIZES[0]} to {_SIZES[-1]} numbers"
        )
    return model


def embedder_sources(file: EmbedderFile, model: Model) -> dict[str, str]:
    """The id stays the same for another board, so that a gallery can move."""
    image = model.image
    assert image
    scaling = f"{image.color} {image.mean} {image.std}".encode()
    facts = render(
        "face_embedder.h",
        id=zlib.crc32(scaling, zlib.crc32(file.path.read_bytes())),
        name=words(file.path.stem)[:_LONGEST_NAME],
        size=model.graph.outputs[0].size,
    )
    return model_sources(model.bundle, link_model(model.bundle)) | {"face_embedder.h": facts}
