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

# The reference lacks or mishandles these before a later opset, which computes the same.
_EARLIEST_REFERENCE = {"QuantizeLinear": 21, "DequantizeLinear": 21, "Squeeze": 13, "Unsqueeze": 13}


def evaluate(node: onnx.NodeProto, opset: int, arrays: Sequence[Array | None]) -> list[Array]:
    attributes = list(node.attribute)
    if node.op_type in ("Squeeze", "Unsqueeze") and attributes:
        arrays = [*arrays, np.array(attributes.pop().ints, np.int64)]
    feeds = {f"in{i}": array for i, array in enumerate(arrays) if array is not None}
    inputs = [f"in{i}" if array is not None else "" for i, array in enumerate(arrays)]
    alone = helper.make_node(node.op_type, inputs, [f"out{i}" for i in range(len(node.output))])
    alone.attribute.extend(attributes)
    opset = max(opset, _EARLIEST_REFERENCE.get(node.op_type, 0))
    _check_sizes(alone, opset, feeds, node.output[0])
    try:
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(alone, opsets={"": opset}).run(None, feeds)
    except Exception as error:  # the reference raises whatever numpy does
        shapes = [array.shape if array.size > 8 else array.tolist() for array in feeds.values()]
        reason = str(error.__cause__ or error).splitlines()[0][:200]
        raise UnsupportedError(f"it fails on its inputs {shapes}: {reason}") from None
    if not all(isinstance(result, np.ndarray | np.generic) for result in results):
        raise UnsupportedError("its result is not a tensor")
    return [np.asarray(result) for result in results]


def _check_sizes(node: onnx.NodeProto, opset: int, feeds: dict[str, Array], name: str) -> None:
    """Refuses a huge result before it is made. Other faults are left to the evaluation."""
    types = {
        key: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for key, a in feeds.items()
    }
    small = {
        key: numpy_helper.from_array(a) for key, a in feeds.items() if a.size <= _LONGEST_SHAPE
    }
    inferred = {}
    with contextlib.suppress(
        onnx.checker.ValidationError, shape_inference.InferenceError, onnx.defs.SchemaError
    ):
        schema = onnx.defs.get_schema(node.op_type, opset)
        imports = [helper.make_opsetid("", opset)]
        inferred = shape_inference.infer_node_outputs(schema, node, types, small, None, imports)
    for result in inferred.values():
        check_tensor_size(name, [max(d.dim_value, 1) for d in result.tensor_type.shape.dim])
