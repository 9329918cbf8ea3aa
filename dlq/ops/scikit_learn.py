"""The operators that skl2onnx writes for scalers and linear models."""

import math
from dataclasses import replace

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.ops.affine import Affine
from dlq.ops.binary import combine
from dlq.ops.builder import Builder, View
from dlq.ops.curve import Curve, Function
from dlq.ops.dense import multiply
from dlq.ops.normalize import Softmax, over_axes
from dlq.ops.reduce import add_reduce
from dlq.ops.registry import OnnxNode, finite, imports

_SMALLEST_NORM = 1e-30  # a row of zeros stays as it is


def _rows(source: OnnxNode) -> View:
    data = replace(source.view(), is_integer=False)
    return data.reshape([1, -1]) if len(data.shape) < 2 else data


@imports("ai.onnx.ml.Scaler", takes_integers=True)
def import_scaler(builder: Builder, source: OnnxNode) -> View:
    offset = finite(source.attribute("offset", 0), "offsets")
    centred = combine(builder, "sub", replace(source.view(), is_integer=False), offset)
    return combine(builder, "mul", centred, finite(source.attribute("scale", 1), "scales"))


def normalized(builder: Builder, data: View, norm: str, axis: int, least: float) -> View:
    """Divides by the L1, L2 or MAX norm along `axis`, or by `least` if that is larger."""

    def applied(name: str, view: View) -> View:
        return builder.elementwise(Curve(Function(name)), builder.one_to_one(view))

    sizes = applied("square" if norm == "L2" else "abs", data)
    total = add_reduce(builder, sizes, "max" if norm == "MAX" else "sum", [axis % len(data.shape)])
    total = applied("sqrt", total) if norm == "L2" else total
    total = builder.elementwise(Affine.of(limits=(least, math.inf)), builder.one_to_one(total))
    return combine(builder, "div", data, total)


@imports("ai.onnx.ml.Normalizer", runs_in="float", notes="No layer after a Softmax.")
def import_normalizer(builder: Builder, source: OnnxNode) -> View:
    data, norm = source.view(), source.attribute("norm", "MAX")
    before = builder.producer(data).op
    is_whole = np.array_equal(data.index.ravel(), np.arange(builder.tensors[data.tensor].size))
    if isinstance(before, Softmax) and before.is_score and norm == "L1" and is_whole:
        return data
    if norm == "MAX":  # by the largest value, as onnxruntime does it, and not by the magnitude
        return combine(
            builder, "div", data, add_reduce(builder, data, "max", [len(data.shape) - 1])
        )
    return normalized(builder, data, norm, -1, _SMALLEST_NORM)


@imports("LpNormalization", runs_in="float")
def import_lp_normalization(builder: Builder, source: OnnxNode) -> View:
    norm, axis = f"L{source.attribute('p', 2)}", source.attribute("axis", -1)
    return normalized(builder, source.view(), norm, axis, _SMALLEST_NORM)


def _linear(source: OnnxNode) -> tuple[Array, Array]:
    weights = finite(source.attribute("coefficients", []), "coefficients")
    features = _rows(source).shape[-1]
    if not weights.size or weights.size % features:
        raise UnsupportedError(f"it has {weights.size} coefficients for {features} features")
    weights = weights.reshape(-1, features)
    return weights, finite(source.attribute("intercepts", np.zeros(len(weights))), "intercepts")


@imports("ai.onnx.ml.LinearRegressor", takes_integers=True)
def import_linear_regressor(builder: Builder, source: OnnxNode) -> View:
    source.attribute("targets")
    if (transform := source.attribute("post_transform", "NONE")) != "NONE":
        raise UnsupportedError(f"its post_transform is {transform}")
    weights, bias = _linear(source)
    return multiply(builder, _rows(source), weights.T, bias)


@imports(
    "ai.onnx.ml.LinearClassifier",
    notes="Its scores are the output, and its labels the class names.",
    takes_integers=True,
)
def import_linear_classifier(builder: Builder, source: OnnxNode) -> list[View]:
    source.attribute("multi_class"), source.attribute("classlabels_strings")
    (weights, bias), transform = _linear(source), source.attribute("post_transform", "NONE")
    if transform not in ("NONE", "SOFTMAX", "LOGISTIC"):
        raise UnsupportedError(f"its post_transform is {transform}")
    if len(weights) == 1:
        raise UnsupportedError("runtimes disagree on its scores where it has only one row")
    is_mirrored = len(weights) == 2 and not weights.sum(0).any() and not bias.sum()
    if transform == "LOGISTIC" and is_mirrored:  # the Sigmoids of -z and z add up to 1
        weights, bias, transform = weights / 2, bias / 2, "SOFTMAX"
    scores = logits = multiply(builder, _rows(source), weights.T, bias)
    if transform == "SOFTMAX":
        scores = over_axes(builder, logits, [1], Softmax)
    elif transform == "LOGISTIC":
        scores = builder.elementwise(Curve(Function("sigmoid")), builder.one_to_one(logits))
    # The front end leaves the label out, unless it is the only output.
    label = add_reduce(builder, logits, "argmax_first", [1]).reshape([-1])
    if source.is_used(0) and source.attribute("classlabels_ints") != list(range(len(weights))):
        raise UnsupportedError("its label is needed, and is not the number of the class")
    source.attribute("classlabels_ints")
    return [label, scores]


@imports(
    "ai.onnx.ml.ArrayFeatureExtractor",
    runs_in="no layer, or a copy",
    notes="Constant indices.",
    takes_integers=True,
)
def import_feature_extractor(builder: Builder, source: OnnxNode) -> View:
    data = source.view()
    return data.moved(np.atleast_2d(data.index)[..., source.constant(1, "indices").ravel()])
