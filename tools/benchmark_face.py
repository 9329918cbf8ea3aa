"""Prints the figures on faces in docs/performance.md. Takes about five minutes."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import dlq
from dlq.face import Recogniser
from dlq.face.recogniser import MIN_SIMILARITY
from tests.support.faces import (
    embed_photos,
    measure_detection,
    measure_embedding,
    meter_detection,
    meter_recognition,
    orl,
    pair_similarities,
    unit,
    write_recogniser,
)


def describe_recognition(recogniser: Recogniser) -> Iterator[str]:
    pictures, people = orl()
    photos = list(map(Image.fromarray, pictures))
    vectors = embed_photos(recogniser, photos)
    same, different = pair_similarities(vectors, people)
    yield (
        f"at {MIN_SIMILARITY}: accepts {(same >= MIN_SIMILARITY).sum()} of {len(same)} pairs of "
        f"one person, and {(different >= MIN_SIMILARITY).sum()} of {len(different)} others, "
        f"of which the nearest has {different.max():.2f}"
    )
    tilted = embed_photos(recogniser, (photo.rotate(15) for photo in photos[::10]))
    alike = (unit(tilted) * unit(vectors[::10])).sum(1)
    yield f"tilted by 15 degrees: similarity {np.median(alike):.2f}, at least {alike.min():.2f}"


def describe_memory(model: dlq.Model) -> str:
    cost = model.profile()
    return f"arena {cost.ram_bytes:,} bytes, flash about {cost.flash_bytes:,}"


def main() -> None:
    for board in sys.argv[1:] or ["esp32cam", "esp32s3cam"]:
        with tempfile.TemporaryDirectory() as work:
            model, embedder = write_recogniser(Path(work, "face"), board)
            print(f"{board}: {measure_detection(model)}")
            print("YuNet-s:", describe_memory(model), *meter_detection(model, Path(work)))
            print("MobileFaceNet:", describe_memory(embedder))
            print("face_level: {}; face_embed: {}".format(*meter_recognition(model, Path(work))))
            aucs = measure_embedding(embedder, *orl())
            print("pair AUC on ORL: float {:.5f}, int16 {:.5f}".format(*aucs))
            print(*describe_recognition(Recogniser(model.folder)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
