"""Translates a .tflite file to a float ONNX model, in the file's own names, layout and units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper

from dlq.core.errors import DlqError, UnsupportedError
from dlq.core.fixed import Array
from dlq.core.scaling import scaling_of_range
from dlq.core.sizes import MAX_NODES
from dlq.frontend import advice
from dlq.frontend.onnx.editing import Operand, Writer
from dlq.frontend.onnx.hints import REFUSED_DOMAIN, Hints
from dlq.frontend.tflite import arithmetic, layers, movement, spectra, stateful  # noqa: F401  (the rules)
from dlq.frontend.tflite.metadata import Metadata, read_metadata
from dlq.frontend.tflite.naming import plain_names, renamed
from dlq.frontend.tflite.operation import RULES, Operation
from dlq.frontend.tflite.reading import (
    FLATBUFFER_ERRORS,
    DamagedError,
    File,
    Operator,
    Tensor,
    read_tflite,
)
from dlq.frontend.tflite.scope import Scope, onnx_type

_OPSET, _IR_VERSION = 20, 9
_POST_PROCESSING = "TFLite_Detection_PostProcess"
_MOST_NAMES = 20 * MAX_NODES  # subgraphs that call one another could otherwise grow without end


@dataclass(frozen=True, eq=False)
class PostProcessing:
    """The TFLite_Detection_PostProcess that a detector ends in. The model stops before it."""

    boxes: str  # the outputs that it would read
    scores: str
    anchors: Array  # [anchor][y centre, x centre, height, width], in real units
    options: dict[str, float]  # by the operator's own names, such as nms_iou_threshold


@dataclass(frozen=True, eq=False)
class Translated:
    model: onnx.ModelProto
    hints: Hints
    labels: tuple[str, ...]
    post_processing: PostProcessing | None
    tensors: frozenset[str]  # the names that are the file's, and not only the translation's
    renamed: dict[str, str]  # by the file's own name of a tensor


def _apply(scope: Scope, operator: Operator) -> list[Operand]:
    writer = scope.writer
    try:
        if operator.name not in RULES:
            raise UnsupportedError(advice.about_operator(operator.name))
        given = RULES[operator.name](Operation(scope, operator))
        results = [given] if isinstance(given, str | float | np.ndarray) else list(given)
        if len(results) != len(operator.outputs) and operator.name != "VAR_HANDLE":
            raise UnsupportedError(f"it has {len(operator.outputs)} outputs")
        return results
    except UnsupportedError as error:
        if not operator.outputs:
            raise DlqError(f"dlq cannot run this model: {operator.name}: {error}") from None
        # The importer names it together with all the others, unless --outputs leaves it out.
        known = (scope.values.get(index) for index in operator.inputs)
        inputs = [value for value in known if isinstance(value, str)]
        outputs = [writer.fresh(writer.layer_name) for _ in operator.outputs]
        writer.add_with_outputs(
            "Refused", inputs, outputs, domain=REFUSED_DOMAIN, reason=str(error)
        )
        return list(outputs)
    except (*FLATBUFFER_ERRORS, KeyError, ZeroDivisionError):
        raise DamagedError(
            f"{operator.name} {writer.layer_name!r} does not suit its tensors"
        ) from None


def _run(scope: Scope) -> None:
    writer, tensors = scope.writer, scope.graph.tensors
    for operator in scope.graph.operators:
        if len(writer.taken) > _MOST_NAMES:
            raise DlqError(f"the model has more operators than the limit of {MAX_NODES:,}")
        writer.layer_name = tensors[operator.outputs[0]].name if operator.outputs else operator.name
        first = len(writer.nodes)
        for index, result in zip(operator.outputs, _apply(scope, operator), strict=False):
            if index in scope.values:
                raise DamagedError(f"the tensor {tensors[index].name!r} is computed twice")
            name = "" if scope.callers else tensors[index].name
            is_constant = not isinstance(result, str) and index not in scope.graph.outputs
            scope.values[index] = (
                result if is_constant else scope.marked(tensors[index], result, name)
            )
        for node in writer.nodes[first:]:
            scope.origins.setdefault(node.name or node.output[0], operator.name)


def _add_input(scope: Scope, index: int) -> onnx.ValueInfoProto:
    tensor = scope.graph.tensors[index]
    if tensor.dtype is None:
        raise DlqError(f"input {tensor.name!r} is of type {tensor.type}, which dlq cannot take")
    scope.writer.layer_name, kind = tensor.name, onnx_type(tensor)
    if tensor.is_real:
        scope.values[index] = scope.marked(tensor, tensor.name, clamps=False)  # integers already
    else:
        scope.values[index] = scope.writer.add("Cast", tensor.name, to=kind)
        kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(tensor.name, kind, tensor.shape)


def _pixel_scaling(
    tensor: Tensor, embedded: tuple[list[float], list[float]] | None
) -> tuple[list[float], list[float]] | None:
    """An 8-bit input with a usual range takes one of its levels for each level of a pixel."""
    span = tensor.span
    if not span or tensor.type == "INT16" or not scaling_of_range(span):
        return embedded
    std = 255 / (span[1] - span[0])
    own = [round(-span[0] * std, 3) + 0.0], [float(f"{std:.6g}")]
    if embedded:  # the two may differ by the input's rounding alone
        ends = [(np.array([[0], [255]]) - mean) / np.array(by) for mean, by in (own, embedded)]
        return own if np.abs(ends[0] - ends[1]).max() * std < 2 else embedded
    return own


def _post_processing(scope: Scope, operator: Operator) -> PostProcessing:
    from flatbuffers import flexbuffers

    tensors = scope.graph.tensors
    try:
        boxes, scores, anchors = operator.inputs
        given = flexbuffers.GetRoot(operator.custom_options).AsMap
        keys = (given.Keys[i].AsKey for i in range(min(len(given), 64)))
        options = {
            key: given[key].AsFloat for key in keys if given[key].IsNumeric or given[key].IsBool
        }
        values = np.asarray(scope.value(anchors), np.float32).reshape(-1, 4)
    except (*FLATBUFFER_ERRORS, KeyError):
        raise DamagedError(f"the options of {_POST_PROCESSING} cannot be read") from None
    return PostProcessing(tensors[boxes].name, tensors[scores].name, values, options)


def _state_ports(scope: Scope) -> tuple[list[onnx.ValueInfoProto], dict[str, str]]:
    writer, inputs, pairs = scope.writer, [], {}
    for variable in scope.variables.values():
        if (port := variable.port) is None or variable.current is None:
            continue
        writer.layer_name, shape = port.name, [d.dim_value for d in port.type.tensor_type.shape.dim]
        if not variable.is_written:  # it keeps its first value
            writer.nodes.insert(
                0, helper.make_node("Identity", [writer.operand(np.zeros(shape))], [port.name])
            )
            continue
        value = variable.current
        if variable.initial is not None and variable.initial.any():
            value = writer.add("Sub", value, variable.initial)
        pairs[port.name] = writer.add("Identity", value, output=writer.fresh(f"{port.name}_next"))
        inputs.append(port)
    return inputs, pairs


def _class_names(metadata: Metadata, outputs: Sequence[Tensor]) -> tuple[str, ...]:
    counts = {tensor.shape[-1] for tensor in outputs if tensor.shape}
    return metadata.labels if len(metadata.labels) in counts else ()


def _refuse_tensor_lists(file: File) -> None:
    if any(each.name.startswith("FlexTensorList") for each in file.subgraphs[0].operators):
        raise DlqError(
            "dlq cannot run this model: its recurrent layers were converted with an open batch "
            "size, and so use TensorFlow's own Flex operators. "
            + advice.CONVERT_KERAS.format(file="model.keras")
        )


def translate(content: bytes) -> Translated:
    file = read_tflite(content)
    _refuse_tensor_lists(file)
    file = renamed(file, new_names := plain_names(file))
    main, metadata = file.subgraphs[0], read_metadata(content, file)
    last = next((each for each in main.operators if each.name == _POST_PROCESSING), None)
    if last and len(last.inputs) == 3 and min(last.inputs) >= 0:
        if any(set(each.inputs) & set(last.outputs) for each in main.operators):
            raise DlqError(f"dlq cannot run this model: operators follow {_POST_PROCESSING}")
        others = [index for index in main.outputs if index not in last.outputs]
        operators = tuple(each for each in main.operators if each is not last)
        main = replace(main, outputs=(*last.inputs[:2], *others), operators=operators)
    writer = Writer(tensor.name for tensor in main.tensors)
    scope = Scope(file, main, writer, _run)
    inputs = [_add_input(scope, index) for index in dict.fromkeys(main.inputs)]
    _run(scope)
    state_inputs, states = _state_ports(scope)

    results = [main.tensors[index] for index in dict.fromkeys(main.outputs)]
    for index in main.outputs:
        if index in main.inputs:
            raise DlqError(f"the model passes {main.tensors[index].name!r} through no layer")
        if index not in scope.values:
            raise DamagedError(f"nothing computes the output {main.tensors[index].name!r}")
    names = [*(tensor.name for tensor in results), *states.values()]
    outputs = [helper.make_value_info(name, onnx.TypeProto()) for name in names]
    graph = helper.make_graph(
        writer.nodes, "tflite", inputs + state_inputs, outputs, writer.constants
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    scalings = {
        main.tensors[index].name: _pixel_scaling(
            main.tensors[index], metadata.normalizations.get(at)
        )
        for at, index in enumerate(main.inputs)
    }
    pixels = {name: scaling for name, scaling in scalings.items() if scaling}
    hints = Hints(pixels=dict(pixels), origins=scope.origins, states=states)
    labels = metadata.labels if last else _class_names(metadata, results)
    ending = _post_processing(scope, last) if last else None
    own = frozenset(tensor.name for tensor in main.tensors)
    return Translated(model, hints, labels, ending, own, new_names)
