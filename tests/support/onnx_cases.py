"""Runs the ONNX standard's own node cases for the supported operators, in float.

dlq needs weights, shapes and indices at import, so each case runs with only its data as inputs.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

from dlq import DlqError
from dlq.core import interpreter
from dlq.data.datasets import bind
from dlq.data.sources import open_source
from dlq.frontend.onnx.importing import ImporterFaultError, import_graph
from dlq.frontend.onnx.preparing import prepare
from dlq.ops.registry import IMPORTERS

PINNED = Path(__file__).with_name("passing_node_cases.txt")

_ALL_COMPUTED = {"Add", "Sub", "Mul", "Div", "Pow", "Sum", "Concat", "MatMul", "PRelu"}
_ALL_COMPUTED |= {"Max", "Min", "Mean", "Where", "Einsum", "Greater", "Less", "Equal", "And", "Or"}
_ALSO_COMPUTED = {"ScatterND": {2}, "LSTM": {5, 6}, "GRU": {5}, "RNN": {5}}


@dataclass(frozen=True)
class Result:
    case: str
    op_type: str
    outcome: str  # passed, refused or wrong
    detail: str = ""


def _array(value: object) -> np.ndarray:
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def _run(case: TestCase, all_computed: bool) -> Result:
    model, (given, expected) = onnx.ModelProto(), case.data_sets[0]
    model.CopyFrom(case.model)
    node, feeds = model.graph.node[0], {}
    positions = {0, *_ALSO_COMPUTED.get(node.op_type, ())}
    computed = {name for position, name in enumerate(node.input) if position in positions}
    # Mean and InvStdDev serve training only.
    wanted_outputs = node.output[:1] if node.op_type == "LayerNormalization" else ()
    try:
        for value, data in zip(model.graph.input, given, strict=True):
            if all_computed or value.name in computed:
                feeds[value.name] = data
            else:
                model.graph.initializer.append(numpy_helper.from_array(_array(data), value.name))
        graph = import_graph(prepare(model, {}, wanted_outputs)[0])
        stacked = {name: _array(data)[None] for name, data in feeds.items()}
        inputs = bind(open_source(stacked), graph.inputs, None, dtype=np.float64).read([0])
    except ImporterFaultError as error:
        return Result(case.name, node.op_type, "wrong", str(error))
    except DlqError as error:
        return Result(case.name, node.op_type, "refused", str(error))

    outputs = interpreter.run(graph, inputs)
    for port, actual, wanted in zip(graph.outputs, outputs, map(_array, expected), strict=False):
        tolerance = max(case.rtol, 2.0**-7 if wanted.itemsize == 2 else 0)
        if port.shape != wanted.shape or not np.allclose(
            actual.reshape(port.shape),
            wanted.astype(np.float64),
            tolerance,
            max(case.atol, 1e-6),
            True,
        ):
            return Result(case.name, node.op_type, "wrong", port.name)
    return Result(case.name, node.op_type, "passed")


def run_cases() -> list[Result]:
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if len(case.model.graph.node) == 1]
        results = []
        for case in cases:
            node = case.model.graph.node[0]
            if node.op_type in IMPORTERS and not node.domain:
                modes = [False, True] if node.op_type in _ALL_COMPUTED else [False]
                tried = [_run(case, all_computed) for all_computed in modes]
                results.append(
                    max(tried, key=lambda r: ["passed", "refused", "wrong"].index(r.outcome))
                )
    return results
