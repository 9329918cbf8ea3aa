"""Rewrites an ONNX model into the float model that dlq imports and onnxruntime checks against."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import onnx
from onnx import helper, inliner

from dlq.core.errors import DlqError
from dlq.core.sizes import check_tensor_size
from dlq.frontend.onnx.classifiers import drop_classifier_tail
from dlq.frontend.onnx.editing import names_read
from dlq.frontend.onnx.hints import Hints
from dlq.frontend.onnx.keras_leftovers import (
    drop_augmentation,
    refuse_stray_statistics,
    rewrite_erfc,
)
from dlq.frontend.onnx.quantized import remove_rounding
from dlq.frontend.onnx.ranges import activation_bits, settle_ranges

Shapes = Mapping[str, Sequence[int]]  # the empty name stands for the first input


def prepare(
    model: onnx.ModelProto,
    shapes: Shapes,
    outputs: Sequence[str],
    hints: Hints | None = None,
    keeps_rounding: bool = False,
) -> tuple[onnx.ModelProto, tuple[str, ...]]:
    """The model with fixed input shapes and only the wanted outputs, and its own class names."""
    if model.functions:
        model = inliner.inline_local_functions(model)
    graph = model.graph
    labels = drop_classifier_tail(graph)
    hints = hints or Hints()
    if outputs:
        _select_outputs(graph, [*outputs, *hints.states.values()])
    _prune(graph)
    refuse_stray_statistics(graph)
    drop_augmentation(graph)
    rewrite_erfc(graph)
    _prune(graph)
    if not keeps_rounding:
        remove_rounding(model)
        hints = replace(hints, bits=activation_bits(graph), spans=settle_ranges(graph))
        _prune(graph)
    _fix_input_shapes(graph, shapes)
    _strip_notes(model)
    hints.store(model)
    for output in graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    return model, labels


def _strip_notes(model: onnx.ModelProto) -> None:
    """Exporters leave stack traces with the user's paths, and shapes that may be outdated."""
    graphs = [model.graph]
    for graph in graphs:
        graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
        del graph.value_info[:]
        parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output]
        for part in [*parts, *graph.initializer]:
            part.ClearField("doc_string")
            part.ClearField("metadata_props")


def true_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old exporters list the weights among the inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def _select_outputs(graph: onnx.GraphProto, names: Sequence[str]) -> None:
    computed = {name for node in graph.node for name in node.output}
    if missing := [name for name in names if name not in computed]:
        raise DlqError(f"the model computes no tensor named {', '.join(map(repr, missing))}")
    known = {value.name: value for value in (*graph.value_info, *graph.output)}
    chosen = [known.get(name) or onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names)]
    del graph.output[:]
    graph.output.extend(chosen)


def _prune(graph: onnx.GraphProto) -> None:
    """Keeps what the outputs depend on, in an order in which it can run."""
    producers = {name: i for i, node in enumerate(graph.node) for name in node.output if name}
    needed = {value.name for value in graph.output}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    pending, kept = [producers[name] for name in needed if name in producers], set()
    while pending:
        if (i := pending.pop()) not in kept:
            kept.add(i)
            needed.update(read := names_read(graph.node[i]))
            sources = [producers[name] for name in read if name in producers]
            sorter.add(i, *sources)
            pending += sources
    order = sorted(kept)
    if any(producers.get(name, -1) >= i for i in order for name in graph.node[i].input):
        try:
            order = list(sorter.static_order())
        except CycleError:
            raise DlqError("the model's nodes form a cycle") from None
    nodes = [graph.node[i] for i in order]
    del graph.node[:]
    graph.node.extend(nodes)
    for entries in (graph.initializer, graph.input):
        for i in reversed(range(len(entries))):
            if entries[i].name not in needed:
                del entries[i]


def _length(dim: onnx.TensorShapeProto.Dimension, batch_names: set[str]) -> int | str:
    """A recurrent layer's batch axis need not come first, but its name gives it away."""
    if dim.dim_param in batch_names or dim.dim_param.lower() in ("batch", "batch_size"):
        return 1
    return dim.dim_value if dim.dim_value > 0 else dim.dim_param or "?"


def _fix_input_shapes(graph: onnx.GraphProto, shapes: Shapes) -> None:
    inputs = true_inputs(graph)
    names = [value.name for value in inputs]
    if not inputs:
        raise DlqError("the model's outputs depend on no input")
    if unknown := [name for name in shapes if name and name not in names]:
        raise DlqError(f"--shape names {unknown[0]!r}, but the inputs are {names}")
    batch_names = {d.dim_param for d in inputs[0].type.tensor_type.shape.dim[:1]} - {""}
    for value in inputs:
        tensor_type = value.type.tensor_type
        declared = [
            _length(d, batch_names if value is not inputs[0] else set())
            for d in tensor_type.shape.dim
        ]
        given = shapes.get(value.name) or (shapes.get("") if value is inputs[0] else None)
        has_rank = tensor_type.HasField("shape")
        if given and has_rank and len(given) != len(declared):
            raise DlqError(f"--shape has {len(given)} axes, but {value.name!r} is {declared}")
        if not given and (not has_rank or any(isinstance(d, str) for d in declared[1:])):
            example = ",".join(
                str(d) if isinstance(d, int) else "N" if i else "1" for i, d in enumerate(declared)
            )
            prefix = f"{value.name}=" if len(inputs) > 1 else ""
            raise DlqError(
                f"input {value.name!r} has the open shape {declared}; "
                f"fix it with --shape {prefix}{example or '1,N'}, with a size for each N"
            )
        dims = list(given or [d if isinstance(d, int) else 1 for d in declared])
        check_tensor_size(value.name, dims)
        value.type.CopyFrom(helper.make_tensor_type_proto(tensor_type.elem_type, dims))
