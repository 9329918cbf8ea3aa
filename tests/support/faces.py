"""Measures face detection and recognition against float and the truth."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

import dlq
from dlq.core.fixed import Array
from dlq.core.image import Frame
from dlq.data.pictures import list_pictures
from dlq.engines import qemu
from dlq.face import Detector, Face, Recogniser, open_photo
from dlq.face.detector import camera_frame
from dlq.face.embedder import EmbedderFile
from dlq.face.library import prepare_embedder, write_library
from dlq.measure.oracle import Oracle
from tests.support import run_on_emulator
from tests.support.public_models import DATA, IMAGENET, MODELS

YUNET = MODELS / "yunet_s_dynamic.onnx"
CROWDED = DATA / "faces" / "2008_007676.jpg"

_METERED = """
#include <stdio.h>
#include "face_detect.h"
#include "meter.h"

static uint8_t pixels[2 * 160 * 120];
static uint32_t arena[(YUNET_ARENA_BYTES + 3) / 4];

int main(void)
{
    face_box faces[16];
    int count;
    size_t bytes = fread(pixels, 1, sizeof pixels, fopen("frame", "rb"));
    dlq_frame frame = dlq_frame_of(pixels, bytes, 160, 120, DLQ_RGB565);
    dlq_context context = dlq_arena(arena, YUNET_ARENA_BYTES);
    METER_START();
    dlq_status status = yunet_detect(&context, &frame, FACE_MIN_SCORE, faces, 16, &count);
    METER_STOP();
    printf("%d faces", count);
    return status;
}
"""

_RECOGNISING = """
    static face_crop crop;
    face_embedding embedding;
    dlq_context second;
    if (status || count != 1 || dlq_arena_alloc(&second, &embedder_model)) return 1;
    METER_START();
    status = face_level(&context, &frame, faces, &crop);
    METER_STOP();
    METER_START();
    status |= face_embed(&second, &frame, faces, &crop, &embedding);
    METER_STOP();
    printf"""


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    starts, sizes = np.array([a[:2], b[:2]]), np.array([a[2:], b[2:]])
    both = np.maximum((starts + sizes).min(0) - starts.max(0), 0).prod()
    return both / (sizes.prod(1).sum() - both)


def decode(outputs: dict[str, Array], min_score: float = 0.6, overlap: float = 0.3) -> list[Face]:
    """YuNet's decoding at 160x128 and textbook NMS, written apart from the C."""
    candidates = []
    for stride in (8, 16, 32):
        cls, obj, bbox, kps = (
            outputs[f"{head}_{stride}"].reshape(128 // stride, 160 // stride, -1)
            for head in ("cls", "obj", "bbox", "kps")
        )
        scores = np.sqrt(np.maximum(cls * obj, 0))[..., 0]
        for row, column in np.argwhere(scores >= min_score):
            cell, box = np.array([column, row]), bbox[row, column]
            centre, size = (cell + box[:2]) * stride, np.exp(box[2:]) * stride
            landmarks = (cell + kps[row, column].reshape(5, 2)) * stride
            candidates.append(Face(scores[row, column], np.r_[centre - size / 2, size], landmarks))
    kept: list[Face] = []
    for face in sorted(candidates, key=lambda face: -face.score):
        if all(iou(face.box, other.box) <= overlap for other in kept):
            kept.append(face)
    return kept


def float_faces(model: dlq.Model, frame: Frame, overlap: float = 0.3) -> list[Face]:
    """onnxruntime's faces, in the frame's pixels."""
    padded = np.zeros((1, 3, 128, 160), np.float32)
    padded[0, :, :120] = frame.decode().transpose(2, 0, 1)[::-1]
    graph = model.bundle.graph
    outputs = Oracle(model.bundle.onnx, graph).run([padded])
    return decode(
        {port.name: y for port, y in zip(graph.outputs, outputs, strict=True)}, 0.6, overlap
    )


def count_matches(boxes: Sequence[Array], truth: Sequence[Sequence[float]]) -> int:
    """At IoU 0.3, with each marked face used once."""
    left = list(truth)
    for box in boxes:
        best = max(left, key=lambda other: iou(box, other), default=None)
        if best and iou(box, best) >= 0.3:
            left.remove(best)
    return len(truth) - len(left)


@dataclass
class Detection:
    marked: int = 0
    found: int = 0
    unmatched: int = 0
    found_by_float: int = 0
    unmatched_by_float: int = 0
    in_empty_photos: int = 0
    least_iou_with_float: float = 1.0  # 0 if their numbers of faces differ
    largest_landmark_error: float = 0.0  # against float, in the frame's pixels


def measure_detection(model: dlq.Model) -> Detection:
    detector, result = Detector(model.folder), Detection()
    for name, truth in json.loads((DATA / "faces" / "boxes_xywh.json").read_text()).items():
        photo = open_photo(DATA / "faces" / name)
        faces, (frame, scale) = detector.detect(photo), camera_frame(photo)
        floats = float_faces(model, frame)
        float_boxes = [face.box / np.tile(scale, 2) for face in floats]
        result.marked += len(truth)
        result.found += (found := count_matches([face.box for face in faces], truth))
        result.unmatched += len(faces) - found
        result.found_by_float += (found := count_matches(float_boxes, truth))
        result.unmatched_by_float += len(floats) - found
        if len(faces) != len(floats):
            result.least_iou_with_float = 0.0
            continue
        candidates = float_faces(model, frame, overlap=2)
        for kept in floats:
            # Of two neighbouring cells with the same score, either may win.
            ties = [
                other
                for other in candidates
                if abs(other.score - kept.score) < 1e-3 and iou(other.box, kept.box) > 0.3
            ]
            face, expected = max(
                product(faces, ties), key=lambda p: iou(p[0].box * np.tile(scale, 2), p[1].box)
            )
            box = expected.box / np.tile(scale, 2)
            error = np.abs(face.landmarks * scale - expected.landmarks).max()
            result.least_iou_with_float = min(result.least_iou_with_float, iou(box, face.box))
            result.largest_landmark_error = max(result.largest_landmark_error, error)
    for path in list_pictures(DATA / "photos" / "noface"):
        result.in_empty_photos += len(detector.detect(open_photo(path)))
    return result


def meter_detection(model: dlq.Model, work: Path) -> tuple[str, list[qemu.Reading]]:
    (work / "frame").write_bytes(camera_frame(open_photo(CROWDED))[0].pixels)
    return run_on_emulator(_METERED, model.folder, work, model.bundle.program.chip.name)


def meter_recognition(model: dlq.Model, work: Path) -> list[qemu.Reading]:
    """face_level and face_embed, on a face that is tilted by 15 degrees."""
    photo = Image.fromarray(orl()[0][0]).rotate(15).convert("RGB")
    (work / "frame").write_bytes(camera_frame(photo)[0].pixels)
    source = _METERED.replace("face_detect.h", "face_recognise.h").replace(
        "    printf", _RECOGNISING
    )
    return run_on_emulator(source, model.folder, work, model.bundle.program.chip.name)[1][1:]


def write_recogniser(folder: Path, board: str = "esp32cam") -> tuple[dlq.Model, dlq.Model]:
    """The library, and its embedder."""
    embedder, sources = prepare_embedder(
        EmbedderFile(MODELS / "mobilefacenet.onnx", **IMAGENET), board
    )
    return write_library(YUNET, folder, board, sources), embedder


def embed_photos(recogniser: Recogniser, photos: Iterable[Image.Image]) -> Array:
    """Through RGB565 camera frames. A photo in which not exactly one face is found gives zeros."""
    found = (recogniser.embed_frame(camera_frame(photo.convert("RGB"))[0]) for photo in photos)
    none = np.zeros(recogniser.embedding_size)
    return np.array([faces[0].embedding if len(faces) == 1 else none for faces in found])


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def orl() -> tuple[Array, Array]:
    with np.load(DATA / "orl.npz") as stored:
        return stored["x"], stored["y"]


def pair_similarities(vectors: Array, people: Array) -> tuple[Array, Array]:
    """The cosines of all pairs of one person, and of all others."""
    first, second = np.triu_indices(len(people), 1)
    cosines = (unit(vectors) @ unit(vectors).T)[first, second]
    is_same = people[first] == people[second]
    return cosines[is_same], cosines[~is_same]


def pair_auc(vectors: Array, people: Array) -> float:
    same, different = pair_similarities(vectors, people)
    return float(np.searchsorted(np.sort(different), same).mean() / len(different))


def measure_embedding(embedder: dlq.Model, pictures: Array, people: Array) -> tuple[float, float]:
    """The pair AUC of onnxruntime and of the int16 C, with black columns to make a square."""
    squares, bundle = np.pad(pictures, ((0, 0), (0, 0), (10, 10)))[..., None], embedder.bundle
    inputs = np.stack([bundle.ends.image.convert(square) for square in squares])
    (floats,) = Oracle(bundle.onnx, bundle.graph).run([inputs])
    (fixed,) = embedder.run(inputs, on="host").values()
    return pair_auc(floats, people), pair_auc(fixed, people)
