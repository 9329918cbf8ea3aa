"""Boxes of the public detectors against independent float decodings, and the cost of decoding.

python -m tools.benchmark_detection [NAME...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import dlq
from dlq.data.pictures import list_pictures, picture_size, read_picture
from dlq.engines.decoding import Decoder
from dlq.measure.oracle import Oracle
from tests.support import detectors
from tests.support.public_models import DATA, MODELS

_CLEAR = 0.05  # above the threshold
_COCO, _FACES = list_pictures(DATA / "coco"), list_pictures(DATA / "faces")
_FILES = {
    "fastestdet": MODELS / "fastestdet.onnx",
    "blazeface": MODELS / "tflite" / "blazeface_front_f16.tflite",
    "ssd": MODELS / "tflite" / "coco_ssd_mobilenet_v1_postprocess.tflite",
}


def quantized(name: str) -> dlq.Model:
    calibrate = {"fastestdet": _COCO[:32], "blazeface": _FACES[:3] + _COCO[:29]}.get(name)
    return dlq.quantize(_FILES[name], detect=name, calibrate=calibrate, board="esp32cam")


def compare(name: str, model: dlq.Model) -> str:
    bundle, counts, errors = model.bundle, np.zeros((2, 2), int), 0
    oracle, least = Oracle(bundle.onnx, bundle.graph), bundle.ends.head.min_score + _CLEAR
    decode = {"fastestdet": detectors.fastestdet_rows, "blazeface": detectors.blazeface_rows}.get(
        name
    )
    litert = None if decode else detectors.litert_ssd(_FILES[name])
    pictures = [*_FACES[3:], *_COCO[32:], *list_pictures(DATA / "photos")]
    engine, decoder = model.host(), Decoder(bundle.ends.head, bundle.graph)
    for path in pictures:
        sample, size = bundle.ends.image.convert(read_picture(path)), picture_size(path)
        attempt = engine.attempt([sample[None]])
        errors += bool(attempt.statuses[0])
        boxes = decoder.boxes(
            attempt.outputs, bundle.ends.image.place(*size), bundle.ends.head.min_score
        )
        ours = [] if attempt.statuses[0] else detectors.as_rows(boxes, size)
        theirs = decode(oracle.run([sample[None]])) if decode else litert(sample)
        counts += [
            detectors.count_agreeing(*pair, least) for pair in ((theirs, ours), (ours, theirs))
        ]
    (found, theirs), (confirmed, ours) = counts
    return (
        f"{found} of the reference's {theirs} boxes found, {confirmed} of our {ours} confirmed, in "
        f"{len(pictures)} pictures, of which {errors} ended in an error"
    )


def cost(model: dlq.Model) -> str:
    picture = read_picture(_FACES[4])
    with tempfile.TemporaryDirectory() as work:
        count, readings = detectors.meter_decoding(model, picture, Path(work))
    network, (usual, worst) = model.profile().cycles, (reading.cycles for reading in readings)
    return (
        f"decoding {count} boxes takes {usual:,} modelled cycles, {usual / network:.2%} of the "
        f"network's estimate; with every cell passing, {worst:,} or {worst / network:.2%}"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or _FILES:
        model = quantized(name)
        print(f"{name}: {compare(name, model)}\n  {cost(model)}", flush=True)
