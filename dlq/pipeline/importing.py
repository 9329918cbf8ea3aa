"""From a model's file to the float graph."""

from dataclasses import dataclass, field
from pathlib import Path

from dlq.core.graph import Graph
from dlq.emit.text import model_name
from dlq.frontend.loading import load_model
from dlq.frontend.onnx.importing import import_graph
from dlq.frontend.tflite.translating import PostProcessing
from dlq.frontend.ultralytics import Export
from dlq.passes.fold_affine import fold_affine
from dlq.passes.fuse_gates import fuse_gates
from dlq.passes.order_boundaries import order_boundaries
from dlq.passes.split_outputs import split_outputs
from dlq.pipeline.options import ModelOptions


@dataclass(frozen=True)
class Imported:
    name: str
    onnx: bytes
    graph: Graph
    labels: tuple[str, ...]  # from the model itself
    original: bytes = b""  # the user's model, where `onnx` does not compute quite the same
    post_processing: PostProcessing | None = None  # what a TFLite detector ends in
    export: Export = field(default_factory=Export)


def fuse(graph: Graph) -> Graph:
    return fuse_gates(fold_affine(graph))


def import_model(path: Path, options: ModelOptions) -> Imported:
    name = model_name(options.name, path.stem)
    loaded = load_model(path, options.shapes, options.outputs)
    graph = import_graph(loaded.model)
    graph = order_boundaries(split_outputs(fuse(graph) if options.fuse else graph))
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
