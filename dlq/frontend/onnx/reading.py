"""Reads ONNX files, and says what a file is when it is not one."""

import math
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, numpy_helper

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.sizes import MAX_MODEL_ELEMENTS, MAX_NODES, check_tensor_size
from dlq.frontend import advice

_MAX_FILE_BYTES = 8 * MAX_MODEL_ELEMENTS

# Offset, signature, and what such a file is.
_OTHER_FORMATS = (
    (0, b"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the model"),
    (4, b"TFL3", "a TensorFlow Lite model, which this command does not take"),
    (0, b"PK\x03\x04", "a zip archive, such as a PyTorch file; export the model to ONNX"),
)


def read_content(path: Path) -> bytes:
    if not path.is_file():
        raise DlqError(
            f"{path} is a folder, not a model" if path.is_dir() else f"{path}: no such file"
        )
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise DlqError(f"{path} is larger than the limit of {_MAX_FILE_BYTES:,} bytes")
    return path.read_bytes()


def read_model(path: Path) -> onnx.ModelProto:
    """The model with its external data, which must lie in its own folder."""
    content = read_content(path)
    if content.startswith(b"\x89HDF") or (content[:2] == b"PK" and b"model.weights.h5" in content):
        raise DlqError(f"{path} is a Keras file. {advice.CONVERT_KERAS.format(file=str(path))}")
    for offset, signature, description in _OTHER_FORMATS:
        if content.startswith(signature, offset):
            raise DlqError(f"{path} is {description}")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        raise DlqError(f"{path} is not an ONNX model, or is truncated") from None
    if not model.graph.output or not model.opset_import:
        raise DlqError(f"{path} is not an ONNX model, or is empty or truncated")

    tensors = [*model.graph.initializer]
    tensors += [a.t for node in model.graph.node for a in node.attribute if a.HasField("t")]
    _check_limits(model, tensors)
    for tensor in filter(external_data_helper.uses_external_data, tensors):
        _read_external_data(tensor, path)
    return model


def _check_limits(model: onnx.ModelProto, tensors: list[onnx.TensorProto]) -> None:
    if len(model.graph.node) > MAX_NODES:
        raise DlqError(f"the model has {len(model.graph.node):,} nodes; the limit is {MAX_NODES:,}")
    for tensor in tensors:
        check_tensor_size(tensor.name, tensor.dims)
    total = sum(math.prod(tensor.dims) for tensor in tensors)
    if total > MAX_MODEL_ELEMENTS:
        raise DlqError(f"the model has {total:,} weights; the limit is {MAX_MODEL_ELEMENTS:,}")


def _read_external_data(tensor: onnx.TensorProto, model_path: Path) -> None:
    location = next((e.value for e in tensor.external_data if e.key == "location"), "")
    if Path(location).is_absolute() or ".." in Path(location).parts:
        raise DlqError(f"the model's weights file {location!r} lies outside the model's folder")
    sidecar = model_path.parent / location
    if not sidecar.is_file():
        raise DlqError(f"{model_path} keeps its weights in {sidecar}, which is missing")
    try:
        external_data_helper.load_external_data_for_tensor(tensor, str(model_path.parent))
    except (ValueError, onnx.checker.ValidationError) as error:
        raise DlqError(f"cannot read the model's weights from {sidecar}: {error}") from None
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]


def to_array(tensor: onnx.TensorProto) -> Array:
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise DlqError(f"tensor {tensor.name!r} is damaged: {error}") from None


def read_tensor(path: Path) -> Array:
    """A .pb file, as in ONNX's test_data_set folders."""
    try:
        tensor = onnx.load_tensor_from_string(path.read_bytes())
    except DecodeError:
        raise DlqError(f"{path} is not an ONNX tensor, or is truncated") from None
    if not tensor.data_type or external_data_helper.uses_external_data(tensor):
        raise DlqError(f"{path} is not an ONNX tensor with its own data")
    return to_array(tensor)


def uses_half_precision(content: bytes) -> bool:
    """Whether the model computes in float16, and does not merely store its weights so."""
    graph, half = onnx.load_model_from_string(content).graph, onnx.TensorProto.FLOAT16
    casts = [a.i for node in graph.node if node.op_type == "Cast" for a in node.attribute]
    return half in casts or any(value.type.tensor_type.elem_type == half for value in graph.input)
