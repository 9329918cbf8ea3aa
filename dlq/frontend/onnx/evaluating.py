"""Runs one node on arrays, with ONNX's reference implementation."""

import contextlib
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.core.sizes import check_tensor_size

_LONGEST_SHAPE = 64  # inputs up to this size may decide an output's shape

_ML = "ai.onnx.ml"
_SCHEMA_ERRORS = (
    onnx.checker.ValidationError,
    shape_inference.InferenceError,
    onnx.defs.SchemaError,
)

# The reference lacks or mishandles these before a later opset, which computes the same.
_EARLIEST_REFERENCE = {"QuantizeLinear": 21, "DequantizeLinear": 21, "Squeeze": 13, "Unsqueeze": 13}


def _alone(
    node: onnx.NodeProto, arrays: Sequence[Array | None]
) -> tuple[onnx.NodeProto, dict[str, Array]]:
    attributes = list(node.attribute)
    if node.op_type in ("Squeeze", "Unsqueeze") and attributes:
        arrays = [*arrays, np.array(attributes.pop().ints, np.int64)]
    feeds = {f"in{i}": array for i, array in enumerate(arrays) if array is not None}
    inputs = [f"in{i}" if array is not None else "" for i, array in enumerate(arrays)]
    alone = helper.make_node(node.op_type, inputs, [f"out{i}" for i in range(len(node.output))])
    alone.attribute.extend(attributes)
    alone.domain = node.domain.removeprefix("ai.onnx") and node.domain
    return alone, feeds


def find_problem(node: onnx.NodeProto, opset: int, arrays: Sequence[Array | None]) -> str | None:
    """Why the standard rejects the node on inputs like these, if it does."""
    alone, feeds = _alone(node, arrays)
    try:
        _result_types(alone, max(opset, _EARLIEST_REFERENCE.get(node.op_type, 0)), feeds)
        evaluate(node, opset, arrays)
    except (*_SCHEMA_ERRORS, UnsupportedError) as error:
        return " ".join(str(error).split())[:300]
    return None


def evaluate(node: onnx.NodeProto, opset: int, arrays: Sequence[Array | None]) -> list[Array]:
    alone, feeds = _alone(node, arrays)
    opset = max(opset, _EARLIEST_REFERENCE.get(node.op_type, 0))
    _check_sizes(alone, opset, feeds, node.output[0])
    try:
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(alone, opsets={"": opset, _ML: 1}).run(None, feeds)
    except Exception as error:  # the reference raises whatever numpy does
        shapes = [array.shape if array.size > 8 else array.tolist() for array in feeds.values()]
        reason = str(error.__cause__ or error).splitlines()[0][:200]
        raise UnsupportedError(f"it fails on its inputs {shapes}: {reason}") from None
    if not all(isinstance(result, np.ndarray | np.generic) for result in results):
        raise UnsupportedError("its result is not a tensor")
    return [np.asarray(result) for result in results]


def _result_types(
    node: onnx.NodeProto, opset: int, feeds: dict[str, Array]
) -> dict[str, onnx.TypeProto]:
    types = {
        key: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for key, a in feeds.items()
    }
    small = {
        key: numpy_helper.from_array(a) for key, a in feeds.items() if a.size <= _LONGEST_SHAPE
    }
    schema = onnx.defs.get_schema(node.op_type, 1 if node.domain else opset, node.domain)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid(_ML, 1)]
    return shape_inference.infer_node_outputs(schema, node, types, small, None, imports)


def _check_sizes(node: onnx.NodeProto, opset: int, feeds: dict[str, Array], name: str) -> None:
    """Refuses a huge result before it is made. Other faults are left to the evaluation."""
    inferred = {}
    with contextlib.suppress(*_SCHEMA_ERRORS):
        inferred = _result_types(node, opset, feeds)
    for result in inferred.values():
        check_tensor_size(name, [max(d.dim_value, 1) for d in result.tensor_type.shape.dim])
