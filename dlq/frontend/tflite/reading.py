"""Reads a .tflite file into plain records, and checks every size and index on the way."""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import unused_name
from dlq.core.sizes import MAX_MODEL_ELEMENTS, MAX_NODES, check_tensor_size

_DTYPES = {
    "FLOAT32": "<f4",
    "FLOAT16": "<f2",
    "FLOAT64": "<f8",
    "INT8": "i1",
    "UINT8": "u1",
    "INT16": "<i2",
    "UINT16": "<u2",
    "INT32": "<i4",
    "UINT32": "<u4",
    "INT64": "<i8",
    "BOOL": "?",
}
_MOST_TENSORS, _MOST_AXES, _LONGEST_NAME, _MOST_OPERANDS = 10 * MAX_NODES, 8, 4096, 1024
_BUILTIN_CODE_SLOT = 10  # of an OperatorCode's fourth field
# What the flatbuffers package raises on offsets that lead nowhere.
FLATBUFFER_ERRORS = (struct.error, IndexError, TypeError, ValueError, OverflowError)


class DamagedError(DlqError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"the .tflite file is truncated or damaged: {problem}")


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str  # unique in the whole file
    shape: tuple[int, ...]
    type: str  # as in the schema: FLOAT32, INT8 and so on
    data: Array | None  # as stored, for a constant
    scale: Array | None  # shaped to broadcast against the tensor, as is `zero`
    zero: Array | None
    is_variable: bool

    @property
    def dtype(self) -> np.dtype[Any] | None:
        return np.dtype(_DTYPES[self.type]) if self.type in _DTYPES else None

    @property
    def is_real(self) -> bool:
        """Whether it holds real numbers, however they are stored."""
        return self.type.startswith("FLOAT") or self.scale is not None

    @property
    def span(self) -> tuple[float, float] | None:
        if self.scale is None or self.zero is None or self.type not in ("INT8", "UINT8", "INT16"):
            return None
        steps = np.iinfo(_DTYPES[self.type])
        low, high = ((end - self.zero) * self.scale for end in (steps.min, steps.max))
        return float(low.min()), float(high.max())


@dataclass(frozen=True, eq=False)
class Operator:
    name: str  # the built-in operator's, or a custom one's own
    inputs: tuple[int, ...]  # -1 stands for an optional one that is left out
    outputs: tuple[int, ...]
    options: dict[str, Any]  # by the schema's accessor, such as StrideW
    custom_options: bytes


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: tuple[Tensor, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: tuple[Operator, ...]


@dataclass(frozen=True, eq=False)
class File:
    subgraphs: tuple[Subgraph, ...]
    metadata: dict[bytes, bytes]
    signature: dict[str, str]  # its name for each input and output, by the tensor's own


def is_tflite(content: bytes) -> bool:
    return content.startswith(b"TFL3", 4)


@cache
def _names(enum: str) -> dict[int, str]:
    import tflite

    return {code: name for name, code in vars(getattr(tflite, enum)).items() if name[0] != "_"}


def _entries(count: int, entry: Callable[[int], Any], most: int, what: str) -> Iterator[Any]:
    if count > most:
        raise DamagedError(f"it lists {count:,} {what}, and the limit is {most:,}")
    return map(entry, range(count))


def _vector(values: Any, most: int, what: str) -> tuple[int, ...]:
    """The schema's accessors give 0 for a vector that is absent."""
    if isinstance(values, int):
        return ()
    return tuple(_entries(len(values), lambda i: int(values[i]), most, what))


def _text(text: bytes | None) -> str:
    return (text or b"")[:_LONGEST_NAME].decode(errors="replace")


class _Reader:
    def __init__(self, content: bytes) -> None:
        import tflite

        self.content, self.model = content, tflite.Model.GetRootAs(content)
        self.taken: set[str] = set()
        self.elements = self.operator_count = 0

    def buffer(self, number: int) -> memoryview:
        if not 0 <= number < self.model.BuffersLength():
            raise DamagedError(f"buffer {number} does not exist")
        buffer = self.model.Buffers(number)
        if buffer.Offset() > 1:  # it lies after the flatbuffer
            return memoryview(self.content)[buffer.Offset() : buffer.Offset() + buffer.Size()]
        return memoryview(buffer.DataAsNumpy() if buffer.DataLength() else b"")

    def data(self, tensor: Any, name: str, kind: str, shape: tuple[int, ...]) -> Array | None:
        raw, size = self.buffer(tensor.Buffer()), math.prod(shape)
        if not raw or (kind not in _DTYPES and kind != "INT4"):
            return None
        self.elements += size
        if self.elements > MAX_MODEL_ELEMENTS:
            raise DlqError(f"the model's weights pass the limit of {MAX_MODEL_ELEMENTS:,}")
        if tensor.Sparsity():
            return _densified(tensor.Sparsity(), np.frombuffer(raw, _DTYPES.get(kind, "")), shape)
        wanted = (size + 1) // 2 if kind == "INT4" else size * np.dtype(_DTYPES[kind]).itemsize
        if len(raw) != wanted:
            raise DamagedError(f"tensor {name!r} of shape {shape} has {len(raw):,} bytes")
        if kind == "INT4":
            pairs = np.frombuffer(raw, "i1")
            return (np.stack([pairs << 4, pairs], 1) >> 4).ravel()[:size].reshape(shape)
        return np.frombuffer(raw, _DTYPES[kind]).reshape(shape)

    def tensor(self, tensor: Any) -> Tensor:
        name = _text(tensor.Name()) or "tensor"
        if name in self.taken:
            name = unused_name(f"{name} #{len(self.taken)}", self.taken)
        self.taken.add(name)
        if len(self.taken) > _MOST_TENSORS:
            raise DamagedError(f"it lists more than {_MOST_TENSORS:,} tensors")
        shape = _vector(tensor.ShapeAsNumpy(), _MOST_AXES, "axes")
        if min(shape, default=0) < 0:
            raise DamagedError(f"tensor {name!r} has the shape {shape}")
        check_tensor_size(name, [max(length, 1) for length in shape])
        kind = _names("TensorType").get(tensor.Type(), f"type {tensor.Type()}")
        scale, zero = None, None
        if not kind.startswith("FLOAT"):
            scale, zero = _quantization(tensor.Quantization(), name, shape)
        data = self.data(tensor, name, kind, shape)
        return Tensor(name, shape, kind, data, scale, zero, bool(tensor.IsVariable()))

    def operator(self, operator: Any, tensor_count: int) -> Operator:
        self.operator_count += 1
        if self.operator_count > MAX_NODES:
            raise DlqError(f"the model has more operators than the limit of {MAX_NODES:,}")
        if not 0 <= operator.OpcodeIndex() < self.model.OperatorCodesLength():
            raise DamagedError("an operator has no code")
        code = self.model.OperatorCodes(operator.OpcodeIndex())
        number = _builtin_number(code)
        name = _names("BuiltinOperator").get(number, f"operator {number}")
        inputs = _indices(operator.InputsAsNumpy(), -1, tensor_count)
        outputs = _indices(operator.OutputsAsNumpy(), 0, tensor_count)
        custom = operator.CustomOptionsAsNumpy()
        return Operator(
            _text(code.CustomCode()) or name if name == "CUSTOM" else name,
            inputs,
            outputs,
            _options(operator),
            b"" if isinstance(custom, int) else custom[:_LONGEST_NAME].tobytes(),
        )

    def subgraph(self, graph: Any) -> Subgraph:
        listed = _entries(graph.TensorsLength(), graph.Tensors, _MOST_TENSORS, "tensors")
        tensors = tuple(map(self.tensor, listed))
        operators = _entries(graph.OperatorsLength(), graph.Operators, MAX_NODES, "operators")
        return Subgraph(
            tensors,
            _indices(graph.InputsAsNumpy(), 0, len(tensors)),
            _indices(graph.OutputsAsNumpy(), 0, len(tensors)),
            tuple(self.operator(operator, len(tensors)) for operator in operators),
        )

    def file(self) -> File:
        model = self.model
        graphs = _entries(model.SubgraphsLength(), model.Subgraphs, MAX_NODES, "subgraphs")
        subgraphs = tuple(map(self.subgraph, graphs))
        if not subgraphs or not subgraphs[0].inputs or not subgraphs[0].outputs:
            raise DamagedError("it has no inputs or no outputs")
        notes = _entries(model.MetadataLength(), model.Metadata, _MOST_OPERANDS, "notes")
        wanted = (note for note in notes if note.Name() == b"TFLITE_METADATA")
        metadata = {note.Name(): bytes(self.buffer(note.Buffer())) for note in wanted}
        return File(subgraphs, metadata, self.signature(subgraphs[0]))

    def signature(self, main: Subgraph) -> dict[str, str]:
        count, entry = self.model.SignatureDefsLength(), self.model.SignatureDefs
        signatures = _entries(count, entry, _MOST_OPERANDS, "signatures")
        if not (own := next((each for each in signatures if not each.SubgraphIndex()), None)):
            return {}
        sides = (own.InputsLength(), own.Inputs), (own.OutputsLength(), own.Outputs)
        ports = (port for side in sides for port in _entries(*side, _MOST_OPERANDS, "ports"))
        ends = (*main.inputs, *main.outputs)
        return {
            main.tensors[port.TensorIndex()].name: _text(port.Name())
            for port in ports
            if port.TensorIndex() in ends
        }


def _indices(values: Any, lowest: int, count: int) -> tuple[int, ...]:
    indices = _vector(values, _MOST_OPERANDS, "operands")
    if not all(lowest <= index < count for index in indices):
        raise DamagedError("an operator or a graph names a tensor that does not exist")
    return indices


def _quantization(given: Any, name: str, shape: tuple[int, ...]) -> tuple[Array | None, ...]:
    if given is None or not given.ScaleLength():
        return None, None
    with np.errstate(invalid="ignore"):
        scale = given.ScaleAsNumpy().astype(np.float64)
    zero = given.ZeroPointAsNumpy() if given.ZeroPointLength() else np.zeros(1)
    if len(scale) == 1 and scale[0] == 0:
        return None, None  # how old converters mark plain integers
    # Some converters give a bias the quantized axis of its weights.
    axis = given.QuantizedDimension() if len(shape) > 1 else 0
    fits = len(scale) == 1 or (0 <= axis < len(shape) and shape[axis] == len(scale))
    is_sound = np.isfinite(scale).all() and scale.min() >= 0 and np.abs(zero * 1.0).max() < 2**31
    if not fits or not is_sound or len(zero) not in (1, len(scale)):
        raise DamagedError(f"the scales of tensor {name!r} do not suit it")
    layout = [-1, *[1] * (len(shape) - axis - 1)] if len(scale) > 1 else []
    return scale.reshape(layout), np.broadcast_to(zero, scale.shape).astype(float).reshape(layout)


def _builtin_number(code: Any) -> int:
    """The larger of two fields, as a writer may fill only one. The package gives just the old."""
    from flatbuffers.number_types import Int32Flags

    return max(code._tab.GetSlot(_BUILTIN_CODE_SLOT, 0, Int32Flags), code.DeprecatedBuiltinCode())


def _options(operator: Any) -> dict[str, Any]:
    import tflite

    kind, table = _names("BuiltinOptions").get(operator.BuiltinOptionsType()), None
    if kind and hasattr(tflite, kind):
        table = operator.BuiltinOptions()
    if kind is None or table is None:
        return {}
    options, values = getattr(tflite, kind)(), dict[str, Any]()
    options.Init(table.Bytes, table.Pos)
    for name in vars(type(options)):
        if name.endswith("AsNumpy"):
            values[name.removesuffix("AsNumpy")] = _vector(getattr(options, name)(), 64, "values")
        elif not (
            (name.startswith(("_", "GetRootAs", "Init")) and name != "InitSubgraphIndex")
            or name.endswith(("Length", "IsNone", "HasIdentifier"))
            or hasattr(options, f"{name}AsNumpy")
        ):
            values[name] = getattr(options, name)()
    return values


def _sparse_vector(kind: int, table: Any) -> Array:
    import tflite

    vector = getattr(tflite, _names("SparseIndexVector").get(kind, "Int32Vector"), None)
    if vector is None or table is None:
        raise DamagedError("a sparse tensor lacks its indices")
    vector = vector()
    vector.Init(table.Bytes, table.Pos)
    return np.atleast_1d(vector.ValuesAsNumpy()).astype(np.int64)


def _densified(sparsity: Any, values: Array, shape: tuple[int, ...]) -> Array:
    """Each level of the format is dense, or lists the indices that follow each of its parents."""
    order = _vector(sparsity.TraversalOrderAsNumpy(), 2 * _MOST_AXES, "axes")
    blocked = _vector(sparsity.BlockMapAsNumpy(), _MOST_AXES, "axes")
    if sorted(order) != list(range(len(shape) + len(blocked))):
        raise DamagedError("a sparse tensor's axes do not suit its shape")
    levels = list(_entries(sparsity.DimMetadataLength(), sparsity.DimMetadata, len(order), "axes"))
    places, count = dict[int, Array](), 1
    for axis, level in zip(order, levels, strict=True):
        if level.Format() == 0:
            repeats = np.full(count, level.DenseSize())
        else:
            repeats = np.diff(_sparse_vector(level.ArraySegmentsType(), level.ArraySegments()))
        if (count := int(repeats.sum())) > math.prod(shape) or repeats.min(initial=0) < 0:
            raise DamagedError("a sparse tensor has more values than its shape")
        places = {key: place.repeat(repeats) for key, place in places.items()}
        if level.Format() == 0:
            places[axis] = np.arange(count) % max(level.DenseSize(), 1)
        else:
            places[axis] = _sparse_vector(level.ArrayIndicesType(), level.ArrayIndices())
    for inner, axis in enumerate(blocked, len(shape)):
        size = levels[order.index(inner)].DenseSize()
        places[range(len(shape))[axis]] = places[range(len(shape))[axis]] * size + places[inner]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(places[axis] for axis in range(len(shape)))] = values
    return dense


def read_tflite(content: bytes) -> File:
    try:
        return _Reader(content).file()
    except FLATBUFFER_ERRORS:
        raise DamagedError("one of its tables points outside the file") from None
