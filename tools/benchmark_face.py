"""Prints the figures of docs/face.md. Takes about five minutes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import dlq
from dlq.chips.family import ESP32
from dlq.face import Detector
from dlq.face.library import write_library
from examples.face_recognition.recognise import MIN_SIMILARITY, Recogniser
from tests.support.faces import (
    YUNET,
    measure_detection,
    measure_embedding,
    meter_detection,
    orl,
    pair_auc,
    pair_similarities,
    quantize_embedder,
)


def describe_recognition(recogniser: Recogniser) -> Iterator[str]:
    vectors, people = [], []
    for picture, person in zip(*orl(), strict=True):
        photo = Image.fromarray(picture).convert("RGB")
        if len(faces := recogniser.detector.detect(photo)) == 1:
            vectors.append(recogniser.embed(photo, faces[0]))
            people.append(person)
    yield f"exactly one face in {len(people)} of {len(orl()[1])} photos"
    yield f"pair AUC after alignment: {pair_auc(np.array(vectors), np.array(people)):.5f}"
    same, different = pair_similarities(np.array(vectors), np.array(people))
    for least in (MIN_SIMILARITY - 0.1, MIN_SIMILARITY, MIN_SIMILARITY + 0.1):
        yield (
            f"at {least:.1f}: accepts {(same >= least).sum()} of {len(same)} pairs of one person, "
            f"and {(different >= least).sum()} of {len(different)} others"
        )


def describe_cost(model: dlq.Model) -> str:
    cost = model.profile("emulator")
    return (
        f"{cost.cycles:,} modelled cycles, {cost.milliseconds:.0f} ms, "
        f"{cost.milliseconds_with_stalls:.0f} ms with flash stalls, "
        f"{cost.two_core_cycles:,} cycles on two cores; arena {cost.ram_bytes:,} bytes, "
        f"flash {cost.flash_bytes:,} bytes; {model.bundle.verdict.text}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        model, embedder = write_library(YUNET, Path(work, "face")), quantize_embedder()
        print(measure_detection(model))
        output, (reading,) = meter_detection(model, Path(work))
        print(f"frame to boxes: {reading}, {ESP32.milliseconds(reading.cycles):.0f} ms; {output}")
        print("YuNet-s alone:", describe_cost(model))
        aucs = measure_embedding(embedder, *orl())
        print("pair AUC on ORL: float {:.5f}, int16 {:.5f}".format(*aucs))
        print(*describe_recognition(Recogniser(Detector(model.folder), embedder)), sep="\n")
        print("MobileFaceNet:", describe_cost(embedder))


if __name__ == "__main__":
    main()
