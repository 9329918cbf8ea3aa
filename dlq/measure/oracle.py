"""onnxruntime, as the independent answer."""

from collections.abc import Sequence

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.frontend.onnx.reading import uses_half_precision

_DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
_TOLERANCE, HALF_TOLERANCE = 2e-3, 1e-2


class Oracle:
    """Runs the prepared ONNX model on stacked samples, on one thread, keeping any state."""

    def __init__(self, onnx: bytes, graph: Graph) -> None:
        import onnxruntime  # slow to import, and not needed to quantize

        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        # Higher levels may run dequantized weights in int8.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        self.graph = graph
        try:
            self.session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise DlqError(f"onnxruntime cannot load the float model: {error}") from None
        types = {value.name: value.type for value in self.session.get_inputs()}
        self.dtypes = [_DTYPES.get(types[p.name], types[p.name][7:-1]) for p in graph.inputs]
        self._kept = {p: _DTYPES.get(types[p.name], types[p.name][7:-1]) for p in graph.kept}
        self.reset()
        self.is_half = uses_half_precision(onnx)

    def reset(self) -> None:
        self._states = {port.name: np.zeros(port.shape, kind) for port, kind in self._kept.items()}

    def _step(self, names: list[str], feeds: dict[str, Array]) -> list[Array]:
        results = self.session.run([*names, *(p.fed_by for p in self._kept)], feeds | self._states)
        for port, values in zip(self._kept, results[len(names) :], strict=True):
            self._states[port.name] = values.reshape(port.shape).astype(self._kept[port])
        return results[: len(names)]

    @property
    def tolerance(self) -> float:
        """How far a right float graph may be from it, as a share of an output's largest value."""
        return HALF_TOLERANCE if self.is_half else _TOLERANCE

    @property
    def output_names(self) -> list[str]:
        return [value.name for value in self.session.get_outputs()]

    def tensors(self, inputs: Sequence[Array], names: list[str]) -> dict[str, Array]:
        """Any of the model's outputs, in its own types."""
        results = []
        for sample in zip(*inputs, strict=True):
            feeds = {
                port.name: np.asarray(values).reshape(port.shape).astype(dtype)
                for port, values, dtype in zip(self.graph.inputs, sample, self.dtypes, strict=True)
            }
            try:
                results.append(self._step(names, feeds))
            except Exception as error:
                raise DlqError(f"onnxruntime cannot run the float model: {error}") from None
        return dict(zip(names, map(np.stack, zip(*results, strict=True)), strict=True))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        found = self.tensors(inputs, [port.name for port in self.graph.outputs])
        return [
            found[port.name].reshape(-1, *port.sample_shape).astype(np.float64)
            for port in self.graph.outputs
        ]

    def named_outputs(self, inputs: Sequence[Array]) -> dict[str, Array]:
        return dict(zip((port.name for port in self.graph.outputs), self.run(inputs), strict=True))
