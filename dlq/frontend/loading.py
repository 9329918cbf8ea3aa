"""From a model's file, of any format that dlq reads, to a prepared float ONNX model."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx

from dlq.frontend import ultralytics
from dlq.frontend.onnx.preparing import Shapes, prepare
from dlq.frontend.onnx.quantized import rounds_activations
from dlq.frontend.onnx.reading import read_content, read_model
from dlq.frontend.tflite.reading import is_tflite
from dlq.frontend.tflite.translating import PostProcessing, translate
from dlq.frontend.ultralytics import Export


@dataclass(frozen=True)
class Loaded:
    model: onnx.ModelProto
    labels: tuple[str, ...]
    original: bytes  # the user's model, where `model` does not compute quite the same
    post_processing: PostProcessing | None = None
    export: Export = field(default_factory=Export)


def load_model(path: Path, shapes: Shapes, outputs: Sequence[str]) -> Loaded:
    if is_tflite(content := read_content(path)):
        translated = translate(content)
        model, _ = prepare(translated.model, shapes, outputs, translated.hints)
        last = None if outputs else translated.post_processing
        return Loaded(model, translated.labels, content, last, ultralytics.of_tflite(content))
    model, original = read_model(path), b""
    export = ultralytics.of_onnx(model)
    if rounds_activations(model.graph):
        as_it_is, _ = prepare(copy.deepcopy(model), shapes, outputs, keeps_rounding=True)
        original = as_it_is.SerializeToString(deterministic=True)
    return Loaded(*prepare(model, shapes, outputs), original, export=export)
