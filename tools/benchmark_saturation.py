"""Prints how often unusual data ends in an error status, and how right the other answers are."""

import tempfile
from pathlib import Path

import numpy as np

import dlq
from dlq.core.status import Status
from dlq.data.pictures import list_pictures, read_picture
from dlq.face.library import write_library
from dlq.measure.oracle import Oracle
from tests.support.faces import YUNET
from tests.support.public_models import DATA, MODELS, quantize_public, splits
from tests.support.reported import reported
from tests.support.shifts import odd_frames, outcome, shifted_signals, spectra


def shifted(work: Path) -> None:
    path, readings = reported("raw_sensor_readings", work)
    autoencoder = dlq.quantize(MODELS / "autoencoder.onnx", calibrate=spectra(64, seed=0))
    cases = {
        "autoencoder": (autoencoder, shifted_signals(spectra(100, seed=1))),
        "kws": (quantize_public("kws"), shifted_signals(splits("kws")[1][:100])),
        "sensor MLP": (
            dlq.quantize(path, calibrate=readings[:128]),
            shifted_signals(readings[128:]),
        ),
    }
    for name in ("resnet8", "vww"):
        model = quantize_public(name)
        cases[name] = model, odd_frames(model, splits(name)[1], 96)
    print("| Model | Samples | With an error status | Lowest SNR of the others, dB |")
    for name, (model, x) in cases.items():
        flagged, lowest = outcome(model, x)
        print(f"| {name} | {len(x)} | {flagged:.1%} | {lowest:.1f} |", flush=True)


def converted(model: dlq.Model, paths: list[Path]) -> np.ndarray:
    return np.stack([model.image.convert(read_picture(path)) for path in paths])


def face_app(work: Path) -> None:
    model, photos = write_library(YUNET, work / "face"), list_pictures(DATA)
    statuses = model.host().attempt([converted(model, photos)]).statuses
    print(f"The face app: {np.count_nonzero(statuses != Status.OK)} errors in {len(photos)} photos")


def blazeface() -> None:
    faces, coco = list_pictures(DATA / "faces"), list_pictures(DATA / "coco")
    model = dlq.quantize(
        MODELS / "blazeface_back.onnx", calibrate=faces[:6] + coco[:26], mean=127.5, std=127.5
    )
    x = converted(model, faces[6:])
    logits = model.run(x, on="host"), Oracle(model.onnx, model.graph).named_outputs([x])
    ours, theirs = (np.tanh(each["classificators"] / 2) / 2 for each in logits)
    print(
        f"blazeface_back: scores within {np.abs(ours - theirs).max():.4f}, with "
        f"{len(model.graph.float_nodes)} of {len(model.graph.nodes)} layers in float"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shifted(Path(folder))
        face_app(Path(folder))
    blazeface()
