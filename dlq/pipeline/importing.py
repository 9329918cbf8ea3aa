"""From a model's file to the float graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from dlq.core.graph import Graph
from dlq.core.head import KINDS
from dlq.emit.text import model_name
from dlq.frontend.loading import load_model
from dlq.frontend.onnx.importing import import_graph
from dlq.frontend.tflite.translating import PostProcessing
from dlq.frontend.ultralytics import Export
from dlq.pipeline.options import ModelOptions, QuantizeOptions
from dlq.pipeline.rewrites import tidy_import
from dlq.pipeline.settings import Settings


@dataclass(frozen=True)
class Imported:
    name: str
    onnx: bytes
    graph: Graph
    labels: tuple[str, ...]  # from the model itself
    original: bytes = b""  # the user's model, where `onnx` does not compute quite the same
    post_processing: PostProcessing | None = None  # what a TFLite detector ends in
    export: Export = field(default_factory=Export)
    is_cut: bool = False  # a detector's own choice among its cells was left out
    renamed: Mapping[str, str] = field(default_factory=dict)  # by the file's own name of a tensor


def _without_masks(path: Path, options: ModelOptions, graph: Graph) -> Imported:
    """A segmenter gives a table of cells, and the pictures that its masks are mixed from."""
    table, masks = sorted(graph.outputs, key=lambda port: len(port.shape))
    imported = import_model(path, replace(options, outputs=[table.name]))
    count = masks.shape[1 if graph.inputs[0].channels_first else 3]
    return replace(imported, export=replace(imported.export, task="segment", masks=count))


def import_model(path: Path, options: ModelOptions) -> Imported:
    name = model_name(options.name, path.stem)
    detect = options.detect if isinstance(options, QuantizeOptions) else None
    kind = Settings("--detect", detect, KINDS).kind if detect else ""
    loaded = load_model(path, options.shapes, options.outputs, kind)
    graph = import_graph(loaded.model)
    if kind == "yolo" and sorted(len(port.shape) for port in graph.outputs) == [3, 4]:
        return _without_masks(path, options, graph)
    return Imported(
        name,
        loaded.model.SerializeToString(deterministic=True),
        tidy_import(graph, options.fuse),
        loaded.labels,
        loaded.original,
        loaded.post_processing,
        loaded.export,
        loaded.is_cut,
        loaded.renamed,
    )
