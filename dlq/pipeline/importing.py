"""From a model's file to the float graph."""

from dataclasses import dataclass, field
from pathlib import Path

from dlq.core.graph import Graph
from dlq.emit.text import model_name
from dlq.frontend.loading import load_model
from dlq.frontend.onnx.importing import import_graph
from dlq.frontend.tflite.translating import PostProcessing
from dlq.frontend.ultralytics import Export
from dlq.pipeline.options import ModelOptions
from dlq.pipeline.rewrites import tidy_import


@dataclass(frozen=True)
class Imported:
    name: str
    onnx: bytes
    graph: Graph
    labels: tuple[str, ...]  # from the model itself
    original: bytes = b""  # the user's model, where `onnx` does not compute quite the same
    post_processing: PostProcessing | None = None  # what a TFLite detector ends in
    export: Export = field(default_factory=Export)


def import_model(path: Path, options: ModelOptions) -> Imported:
    name = model_name(options.name, path.stem)
    loaded = load_model(path, options.shapes, options.outputs)
    graph = tidy_import(import_graph(loaded.model), options.fuse)
    onnx = loaded.model.SerializeToString(deterministic=True)
    return Imported(
        name,
        onnx,
        graph,
        loaded.labels,
        loaded.original,
        loaded.post_processing,
        loaded.export,
    )
