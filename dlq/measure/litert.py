"""LiteRT, as the independent answer for a .tflite file."""

import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.frontend.tflite.naming import plain_names
from dlq.frontend.tflite.reading import read_tflite


def _scaling(details: dict[str, Any]) -> tuple[float, int]:
    scale, zero = details["quantization"]
    return (scale, zero) if scale and np.dtype(details["dtype"]).kind in "iu" else (0.0, 0)


def _first_sentence(error: Exception) -> str:
    return re.split(r"(?<=\.)(?=[A-Z])|\n", str(error).strip())[0]


class LiteRt:
    """Takes and gives real units. It keeps the file's state from one sample to the next."""

    def __init__(self, content: bytes, graph: Graph, shown: Collection[str] = ()) -> None:
        """`shown` names tensors to give in place of the graph's outputs."""
        try:
            from ai_edge_litert.interpreter import Interpreter, OpResolverType
        except ImportError:
            raise DlqError("LiteRT is not installed; pip install ai-edge-litert") from None
        file = read_tflite(content)
        main, plain = file.subgraphs[0], plain_names(file)

        def by_name(indices: Iterable[int]) -> dict[str, int]:
            """Older folders know tensors by the file's own names."""
            own = {main.tensors[i].name: i for i in indices}
            return own | {plain[name]: i for name, i in own.items() if name in plain}

        self.graph, self.rounds = graph, any(t.scale is not None for t in main.tensors)
        self._content, self._shown = content, shown
        self._inputs = by_name(main.inputs)
        computed = by_name(i for op in main.operators for i in op.outputs)
        names = shown or [port.name for port in graph.outputs]
        self._outputs = {name: computed[name] for name in names if name in computed}
        if not self._outputs:
            raise DlqError("LiteRT does not show the tensors that the model ends in")
        self._fed = {
            self._inputs[port.name]: computed[port.fed_by]
            for port in graph.kept
            if port.name in self._inputs and port.fed_by in computed
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                self._interpreter = interpreter = Interpreter(
                    model_content=content,
                    num_threads=1,
                    experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                    experimental_preserve_all_tensors=not set(self._outputs.values())
                    <= set(main.outputs),
                )
            for port in graph.inputs:
                if (index := self._inputs.get(port.name)) is not None and (
                    port.shape != main.tensors[index].shape
                ):
                    interpreter.resize_tensor_input(index, port.shape)
            interpreter.allocate_tensors()
            self._details = {each["index"]: each for each in interpreter.get_tensor_details()}
            for index in self._fed:
                self._give(index, np.zeros(self._details[index]["shape"]))
        except (ValueError, RuntimeError) as error:
            raise DlqError(f"LiteRT cannot load it: {_first_sentence(error)}") from None

    def reset(self) -> None:
        """LiteRT cannot reset resource variables, so the file is loaded again."""
        self._interpreter = LiteRt(self._content, self.graph, self._shown)._interpreter

    def _give(self, index: int, values: Array) -> None:
        details = self._details[index]
        scale, zero = _scaling(details)
        if scale:
            steps = np.iinfo(details["dtype"])
            values = np.clip(np.rint(values / scale) + zero, steps.min, steps.max)
        self._interpreter.set_tensor(index, values.astype(details["dtype"]))

    def _take(self, index: int) -> Array:
        scale, zero = _scaling(self._details[index])
        return (self._interpreter.get_tensor(index).astype(np.float64) - zero) * (scale or 1)

    def named_outputs(self, inputs: Sequence[Array]) -> dict[str, Array]:
        results = []
        for sample in zip(*inputs, strict=True):
            try:
                for port, values in zip(self.graph.inputs, sample, strict=True):
                    if port.name in self._inputs:
                        self._give(self._inputs[port.name], values.reshape(port.shape))
                self._interpreter.invoke()
                results.append([self._take(index) for index in self._outputs.values()])
                for index, source in self._fed.items():
                    self._give(index, self._take(source).reshape(self._details[index]["shape"]))
            except (ValueError, RuntimeError) as error:
                raise DlqError(f"LiteRT cannot run it: {_first_sentence(error)}") from None
        return dict(zip(self._outputs, map(np.stack, zip(*results, strict=True)), strict=True))
