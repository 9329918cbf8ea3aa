"""From a model's file, of any format that dlq reads, to a prepared float ONNX model."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx

from dlq.frontend import ultralytics
from dlq.frontend.onnx import choosing
from dlq.frontend.onnx.preparing import Shapes, prepare
from dlq.frontend.onnx.quantized import rounds_activations
from dlq.frontend.onnx.reading import read_content, read_model
from dlq.frontend.tflite import c_array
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
    is_cut: bool = False  # a detector's own choice among its cells was left out
    renamed: Mapping[str, str] = field(default_factory=dict)  # by the file's own name of a tensor


def _cut(
    detector: str,
    graph: onnx.GraphProto,
    origins: Mapping[str, str],
    shown: Collection[str] | None = None,
) -> list[str]:
    if detector == "movenet":
        return choosing.maps_before_arg_max(graph, origins, shown)
    return choosing.table_before_top_k(graph, origins) if detector == "yolo" else []


def _load_tflite(content: bytes, shapes: Shapes, outputs: Sequence[str], detector: str) -> Loaded:
    file = translate(content)
    cut = [] if outputs else _cut(detector, file.model.graph, file.hints.origins, file.tensors)
    outputs = cut or [file.renamed.get(name, name) for name in outputs]
    shapes = {file.renamed.get(name, name): shape for name, shape in shapes.items()}
    model, _ = prepare(file.model, shapes, outputs, file.hints)
    last, export = None if outputs else file.post_processing, ultralytics.of_tflite(content)
    return Loaded(model, file.labels, content, last, export, bool(cut), file.renamed)


def load_model(path: Path, shapes: Shapes, outputs: Sequence[str], detector: str = "") -> Loaded:
    """`detector` is the kind that --detect names."""
    content = read_content(path)
    if path.suffix.lower() in c_array.SUFFIXES and not is_tflite(content):
        content = c_array.read_c_array(path, content)
    if is_tflite(content):
        return _load_tflite(content, shapes, outputs, detector)
    model, original = read_model(path), b""
    export, cut = ultralytics.of_onnx(model), [] if outputs else _cut(detector, model.graph, {})
    outputs = cut or outputs
    if rounds_activations(model.graph):
        as_it_is, _ = prepare(copy.deepcopy(model), shapes, outputs, keeps_rounding=True)
        original = as_it_is.SerializeToString(deterministic=True)
    return Loaded(*prepare(model, shapes, outputs), original, export=export, is_cut=bool(cut))
