"""From an ONNX model, or a folder of Keras weights, to a coefficient header."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.fixed import Array, to_fixed, to_real
from dlq.core.graph import Graph, Node
from dlq.core.samples import Samples
from dlq.core.snr import Snr
from dlq.emit.text import model_name
from dlq.folder.writing import MANIFEST, read_manifest, write_folder
from dlq.frontend.onnx.plain_order import import_in_plain_order
from dlq.frontend.onnx.preparing import prepare
from dlq.frontend.onnx.reading import read_model
from dlq.matrix3d import keras_weights
from dlq.matrix3d import layers as matrix3d_layers
from dlq.matrix3d.coefficients import Coefficients, quantized
from dlq.matrix3d.header import header
from dlq.ops.conv import Conv
from dlq.passes.fold_affine import fold_affine
from dlq.pipeline.inputs import settle_inputs
from dlq.pipeline.options import QuantizeOptions
from dlq.quantizer.calibration import choose_ranges, observe

KIND = "matrix3d"
KERAS_EPSILON = 1e-3
_CHECKED_SAMPLES = 32


def _limits(graph: Graph, samples: Samples, is_synthetic: bool) -> dict[str, float]:
    """matrix3d has one exponent for each tensor, and no second pass."""
    whole = {name: replace(each, keeps_all=True) for name, each in observe(graph, samples).items()}
    return choose_ranges(graph, whole, is_synthetic, spare=1.0 + is_synthetic).limits


def _simulated_snr(graph: Graph, samples: Samples, exponents: Mapping[str, int]) -> float:
    """The worst output's, with filters, biases and every layer's result rounded to int16."""

    def rounded(values: Array) -> Array:
        return to_real(*quantized(values))

    def coarse(node: Node) -> Node:
        if not isinstance(op := node.op, Conv):
            return node
        return replace(node, op=replace(op, weights=rounded(op.weights), bias=rounded(op.bias)))

    nodes, ratios = list(map(coarse, graph.nodes)), [Snr() for _ in graph.outputs]
    for batch in samples.spread(_CHECKED_SAMPLES).batches(interpreter.batch_size(graph)):
        values = interpreter.given_values(graph, batch)
        for node, original in zip(nodes, graph.nodes, strict=True):
            result, exponent = interpreter.evaluate(graph, node, values), exponents[node.output]
            is_port = node.output in graph.port_tensors
            values[node.output] = (
                result if is_port else to_real(to_fixed(result, exponent), exponent)
            )
            interpreter.release_inputs(graph, original, values)
        outputs = interpreter.run(graph, batch), interpreter.collect_outputs(graph, values)
        for ratio, expected, actual in zip(ratios, *outputs, strict=True):
            ratio.add(expected, actual)
    return round(min(ratio.db for ratio in ratios), 1)


def from_onnx(path: Path, options: QuantizeOptions, is_float: bool) -> Coefficients:
    name = model_name(options.name, path.stem)
    model, _ = prepare(read_model(path), options.shapes, options.outputs)
    graph = import_in_plain_order(model)
    graph = fold_affine(graph) if options.fuse else graph
    layers = matrix3d_layers.describe_layers(graph)
    if is_float:
        return Coefficients(name, tuple(layers), is_float)

    inputs = settle_inputs(graph, options)
    graph, samples = inputs.graph, inputs.samples
    limits = _limits(graph, samples, options.calibrate is None)
    exponents = matrix3d_layers.choose_exponents(graph, limits)
    snr = _simulated_snr(graph, samples, exponents)
    if snr < options.least_db:
        raise DlqError(
            f"with one exponent for each matrix, int16 gives {snr} dB, below --min-snr "
            f"{options.least_db:g}. Try --calibrate, --float, or `dlq quantize`"
        )
    layers = matrix3d_layers.with_exponents(
        graph, matrix3d_layers.describe_layers(graph), exponents
    )
    return Coefficients(name, tuple(layers), is_float, snr, inputs.notes)


def from_keras(folder: Path, name: str | None, is_float: bool, epsilon: float) -> Coefficients:
    if not 0 <= epsilon < math.inf:
        raise DlqError("--epsilon must be a finite number, and not negative")
    layers, notes = keras_weights.read_layers(folder, epsilon), []
    if is_float:
        layers = [replace(layer, exponent=None) for layer in layers]
    elif missing := sum(layer.exponent is None for layer in layers):
        notes.append(
            f"{missing} of {len(layers)} layers have no output exponent: weights do not show it. "
            "Save a layer's results on some real samples as LAYER_output.npy to get one."
        )
    name = model_name(name, folder.resolve().name)
    return Coefficients(name, tuple(layers), is_float, notes=tuple(notes))


def save(coefficients: Coefficients, folder: Path) -> Path:
    file = f"{coefficients.name}_coefficients.h"
    facts = {"kind": KIND, "name": coefficients.name}
    if (folder / MANIFEST).exists() and read_manifest(folder).get("kind") != KIND:
        raise DlqError(
            f"{folder} holds a generated model, which this would replace; choose another --out"
        )
    write_folder(folder, {file: header(coefficients).encode()}, facts)
    return folder / file
