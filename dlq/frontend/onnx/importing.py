"""Turns a prepared ONNX model into a graph, or names everything that stands in the way."""

import math
import shlex
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper

from dlq.core.errors import DlqError, UnsupportedError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.sizes import MAX_MODEL_ELEMENTS, MAX_NODES
from dlq.frontend import advice
from dlq.frontend.onnx import ports
from dlq.frontend.onnx.editing import names_read
from dlq.frontend.onnx.evaluating import evaluate, find_problem
from dlq.frontend.onnx.hints import REFUSED_DOMAIN, Hints
from dlq.frontend.onnx.loops import as_recurrent_layer
from dlq.frontend.onnx.preparing import true_inputs
from dlq.frontend.onnx.reading import to_array
from dlq.frontend.onnx.rolling import roll_steps
from dlq.ops.builder import Builder, Value, View
from dlq.ops.concat import joined
from dlq.ops.registry import IMPORTERS, OnnxNode

OLDEST_OPSET = 7
_STANDARD_DOMAINS = ("", "ai.onnx")
_SHAPE_OPS = ("Shape", "Size")
_NEVER_CONSTANT = ("Random", "Bernoulli", "Multinomial", "If", "Loop", "Scan")
_LEARNED_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN", "Loop")
_PASSING_ON = ("DequantizeLinear", "QuantizeLinear", "Cast", "Transpose", "Reshape", "Identity")
_MOST_LOST = 0.01  # of the weights: a cut may leave decoding out, but not what was learned
_MOST_LISTED_NODES = 5
_LARGE_CONSTANT = 1 << 16


@dataclass(frozen=True)
class Refusal:
    op_type: str
    node: str
    reason: str


class RefusedModelError(DlqError):
    def __init__(self, refusals: list[Refusal], cut: list[str]) -> None:
        self.refusals = refusals
        groups: dict[tuple[str, str], list[str]] = {}
        for refusal in refusals:
            groups.setdefault((refusal.op_type, refusal.reason), []).append(repr(refusal.node))
        lines = ["dlq cannot run this model:"]
        for (op_type, reason), nodes in groups.items():
            more = len(nodes) - _MOST_LISTED_NODES
            listed = ", ".join(nodes[:_MOST_LISTED_NODES]) + f" and {more} more" * (more > 0)
            lines.append(f"  {op_type} at node {listed}: {reason}")
        if cut:
            option = shlex.quote(",".join(cut))
            lines.append(f"To keep the part before that, pass --outputs {option}")
        super().__init__("\n".join(lines))


class ImporterFaultError(DlqError):
    def __init__(self, node: onnx.NodeProto, inputs: list[Value | None], error: Exception) -> None:
        shapes = [value.shape for value in inputs if value is not None]
        super().__init__(
            f"dlq has a bug: it failed on the valid {node.op_type} node "
            f"{node.name or node.output[0]!r}, whose inputs have the shapes {shapes} "
            f"({type(error).__name__}: {error}). Please report it"
        )


def _stand_in(value: Value | None) -> Array | None:
    if isinstance(value, View):
        return np.zeros(value.shape, np.int64 if value.is_integer else np.float32)
    return value.astype(np.float32) if value is not None and value.dtype.kind == "f" else value


def import_graph(model: onnx.ModelProto, builder: Builder | None = None) -> Graph:
    return _Importer(model, builder).run()


def _importer_name(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def _reason_against(node: onnx.NodeProto) -> str:
    if node.domain == REFUSED_DOMAIN:
        return _plain(node.attribute[0])
    if node.op_type.startswith(("TreeEnsemble", "SVM")):
        return (
            "dlq runs neural networks and linear models. For trees, forests and kernel machines, "
            "use a tool that is made for them, such as emlearn"
        )
    if "Random" in node.op_type or node.op_type in ("Bernoulli", "Multinomial"):
        return (
            "its result is random. If it belongs to an augmentation or noise layer, export the "
            "model without that layer, or with training=False"
        )
    return advice.about_operator(node.op_type)


def _before_softmax(graph: onnx.GraphProto) -> set[str]:
    names: set[str] = set()
    for node in reversed(graph.node):
        is_move = node.op_type in _PASSING_ON and not names.isdisjoint(node.output)
        if node.op_type == "Softmax" or is_move:
            names.update(node.input[:1])
    return names


def _plain(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if attribute.type == onnx.AttributeProto.STRINGS:
        return [item.decode(errors="replace") for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class _Importer:
    def __init__(self, model: onnx.ModelProto, builder: Builder | None = None) -> None:
        self.graph = model.graph
        versions = [o.version for o in model.opset_import if o.domain in _STANDARD_DOMAINS]
        self.opset = max(versions, default=onnx.defs.onnx_opset_version())
        self.builder, self.hints = builder or Builder(), Hints.stored_in(model)
        self.values: dict[str, Value] = {t.name: to_array(t) for t in self.graph.initializer}
        self.uses = Counter(name for node in self.graph.node for name in names_read(node))
        self.uses.update(value.name for value in self.graph.output)
        self.refusals: list[Refusal] = []
        self.cut: list[str] = []
        self.unrolled_nodes, self.before_softmax = 0, _before_softmax(self.graph)
        # What follows a refused node has no value. Whether it would be constant is still known.
        self.unknown: dict[str, bool] = {}

    def run(self) -> Graph:
        newest = onnx.defs.onnx_opset_version()
        if not OLDEST_OPSET <= self.opset <= newest:
            raise DlqError(
                f"the model has opset {self.opset}; dlq reads {OLDEST_OPSET} to {newest}"
            )
        inputs = []
        for value in true_inputs(self.graph):
            port, view = ports.add_input(self.builder, self.graph, value)
            if span := self.hints.spans.get(value.name):
                self.builder.set_span(view, span)
            self.values[value.name] = view
            if pixels := self.hints.pixels.get(value.name):
                port = replace(port, pixel_mean=tuple(pixels[0]), pixel_std=tuple(pixels[1]))
            if fed_by := self.hints.states.get(value.name):
                port = replace(port, is_state=True, fed_by=fed_by)
            inputs.append(port)
        for node in self.graph.node:
            self._visit(node)
        names = [value.name for value in self.graph.output]
        if self.refusals:
            raise RefusedModelError(self.refusals, self._useful_cut(names))
        outputs = [ports.add_output(self.builder, name, self._value(name)) for name in names]
        graph = Graph(tuple(inputs), tuple(outputs), (), self.builder.tensors)
        return ports.mark_states(roll_steps(graph.with_nodes(self.builder.nodes)))

    def _useful_cut(self, outputs: list[str]) -> list[str]:
        """The tensors before what is refused, if most of the model's weights come before them."""
        sizes = {tensor.name: math.prod(tensor.dims) for tensor in self.graph.initializer}
        kept = lost = 0
        for node in self.graph.node:
            weights = sum(sizes.get(name, 0) for name in names_read(node))
            if node.op_type == "Constant":
                sizes[node.output[0]] = math.prod(node.attribute[0].t.dims)
            elif node.op_type in _PASSING_ON:
                sizes[node.output[0]] = weights
            elif node.op_type in _LEARNED_OPS or node.domain == "ai.onnx.ml":
                weights += sum(len(each.floats) for each in node.attribute)
                is_lost = any(name in self.unknown for name in node.output)
                kept, lost = kept + weights * (not is_lost), lost + weights * is_lost
        if not kept or lost > _MOST_LOST * (kept + lost):
            return []
        whole = [name for name in outputs if isinstance(self.values.get(name), View)]
        given = {value.name for value in self.graph.input}
        return [name for name in dict.fromkeys(whole + self.cut) if name not in given]

    def _value(self, name: str) -> Value:
        if name not in self.values:
            raise DlqError(f"the model is damaged: nothing computes the tensor {name!r}")
        return self.values[name]

    def _take_branch(self, node: onnx.NodeProto, condition: bool) -> None:
        """Exporters branch on shapes, which are known by now."""
        wanted = "then_branch" if condition else "else_branch"
        branch = next(attribute.g for attribute in node.attribute if attribute.name == wanted)
        self.values |= {tensor.name: to_array(tensor) for tensor in branch.initializer}
        for inner in branch.node:
            self._visit(inner)
        for value, name in zip(branch.output, node.output, strict=True):
            self._visit(helper.make_node("Identity", [value.name], [name], node.name))

    def _import_loop(self, node: onnx.NodeProto) -> None:
        """As a recurrent layer if it is one, and else step by step."""
        body = next(attribute.g for attribute in node.attribute if attribute.name == "body")
        count, condition, *carried = (self._value(name) if name else None for name in node.input)
        values = [value for value in carried if value is not None]
        if isinstance(count, View) or isinstance(condition, View):
            raise UnsupportedError("its number of steps must be constant")
        if not len(values) + 2 == len(body.input) <= len(body.output) + 1:
            raise UnsupportedError("its body does not suit its inputs")
        if condition is not None and not condition.all():
            raise UnsupportedError("it never runs")
        most = None if count is None else int(count.item())
        outer = {name: self.values[name] for name in names_read(node) if name in self.values}
        results = as_recurrent_layer(self.builder, body, self.opset, outer, values, most) or []
        found = {name: v for name, v in zip(node.output, results, strict=False) if v is not None}
        if not results or any(self.uses[name] for name in set(node.output) - found.keys()):
            found = dict(zip(node.output, self._unrolled(node, body, values, most), strict=False))
        self.values |= found

    def _unrolled(
        self, node: onnx.NodeProto, body: onnx.GraphProto, carried: list[Value], most: int | None
    ) -> list[Value]:
        scanned, refused = list[list[Value]](), len(self.refusals)
        self.values |= {tensor.name: to_array(tensor) for tensor in body.initializer}
        while most is None or len(scanned) < most:
            self.unrolled_nodes += len(body.node) + 1
            if self.unrolled_nodes > MAX_NODES:
                raise UnsupportedError(f"its steps have more than {MAX_NODES:,} nodes together")
            self.uses.update(names_read(node))  # later steps need what this one reads
            given = [np.array(len(scanned)), np.array(True), *carried]
            self.values.update(zip((value.name for value in body.input), given, strict=True))
            for inner in body.node:
                self._visit(inner)
            if len(self.refusals) > refused:
                raise UnsupportedError("a node in its body is refused")
            goes_on, *results = (self._value(value.name) for value in body.output)
            carried, collected = results[: len(carried)], results[len(carried) :]
            scanned.append([value.reshape([1, *value.shape]) for value in collected])
            if isinstance(goes_on, View):
                raise UnsupportedError("its number of steps must be constant")
            if not goes_on.all():
                break
        return [*carried, *(joined(self.builder, parts, 0) for parts in zip(*scanned, strict=True))]

    def _visit(self, node: onnx.NodeProto) -> None:
        if node.op_type == "If" and isinstance(known := self.values.get(node.input[0]), np.ndarray):
            self._take_branch(node, bool(known.all()))
            return
        names = [name for name in node.input if name]
        computed = [name for name in names if isinstance(self.values.get(name), View)]
        is_standard = node.domain in _STANDARD_DOMAINS
        is_constant = is_standard and not node.op_type.startswith(_NEVER_CONSTANT)
        is_constant &= node.op_type in _SHAPE_OPS or (
            not computed and all(self.unknown.get(name, True) for name in names)
        )
        name = node.name or next(iter(node.output), "")
        try:
            if node.op_type == "Loop" and is_standard:
                if not any(name in self.unknown for name in names_read(node)):
                    self.builder.layer_name = name
                    self._import_loop(node)
                    return
            elif not is_constant and _importer_name(node) not in IMPORTERS:
                raise UnsupportedError(_reason_against(node))
            elif not any(name in self.unknown for name in names):
                self.builder.layer_name = name
                self._import(node, is_constant)
                return
        except UnsupportedError as error:
            op_type = self.hints.origins.get(name, _importer_name(node))
            self.refusals.append(Refusal(op_type, name, str(error)))
        self.cut += computed if node.op_type not in _SHAPE_OPS else []
        self.unknown |= dict.fromkeys(node.output, is_constant)

    def _import(self, node: onnx.NodeProto, is_constant: bool) -> None:
        inputs = [self._value(name) if name else None for name in node.input]
        results = self._fold(node, inputs) if is_constant else self._add_layers(node, inputs)
        if any(name and self.uses[name] for name in node.output[len(results) :]):
            raise UnsupportedError(f"its output {len(results)} and later ones are not supported")
        self.values.update(zip(node.output, results, strict=False))
        for name, result in zip(node.output, results, strict=False):
            if isinstance(result, View) and name in self.hints.spans:
                self.builder.set_span(result, self.hints.spans[name])
        for name in filter(None, node.input):
            self.uses[name] -= 1
            if not self.uses[name]:
                del self.values[name]
        if is_constant and any(math.prod(result.shape) > _LARGE_CONSTANT for result in results):
            held = sum(v.size for v in self.values.values() if not isinstance(v, View))
            if held > MAX_MODEL_ELEMENTS:
                raise DlqError(f"the model's constants pass the limit of {MAX_MODEL_ELEMENTS:,}")

    def _fold(self, node: onnx.NodeProto, inputs: list[Value | None]) -> list[Array]:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            return [to_array(node.attribute[0].t)]
        arrays = [value.index if isinstance(value, View) else value for value in inputs]
        return evaluate(node, self.opset, arrays)

    def _add_layers(self, node: onnx.NodeProto, inputs: list[Value | None]) -> list[Value]:
        importer = IMPORTERS[_importer_name(node)]
        views = [value for value in inputs if isinstance(value, View)]
        if not importer.takes_integers and any(view.is_integer for view in views):
            raise UnsupportedError("it computes on integers")
        if not all(view.index.size for view in views) and node.op_type != "Concat":
            raise UnsupportedError("it has an empty tensor")
        attributes = {attribute.name: _plain(attribute) for attribute in node.attribute}
        source = OnnxNode(
            node.op_type,
            self.opset,
            inputs,
            attributes,
            partial(evaluate, node, self.opset),
            lambda at: at < len(node.output) and self.uses[node.output[at]] > 0,
            node.output[0] in self.before_softmax,
        )
        try:
            results = importer.function(self.builder, source)
        except (ValueError, IndexError, KeyError, TypeError, ZeroDivisionError) as error:
            # An importer takes a valid node for granted. If this one is valid, the fault is ours.
            arrays = [_stand_in(value) for value in inputs]
            if problem := find_problem(node, self.opset, arrays):
                raise UnsupportedError(f"it is not a valid node: {problem}") from error
            raise ImporterFaultError(node, inputs, error) from error
        self._check_unread(source)
        values = [results] if isinstance(results, View | np.ndarray) else list(results)
        if not all(math.prod(value.shape) for value in values) and node.op_type != "Slice":
            raise UnsupportedError("it has an empty tensor")
        return values

    def _check_unread(self, source: OnnxNode) -> None:
        """An attribute that the importer ignored could change the answer."""
        for name in sorted(source.attributes.keys() - source.read_attributes):
            known = onnx.defs.has(source.op_type, self.opset)
            declared = onnx.defs.get_schema(source.op_type, self.opset).attributes if known else {}
            default = declared[name].default_value if name in declared else None
            if default is None or not default.name or _plain(default) != source.attributes[name]:
                raise UnsupportedError(f"its attribute {name} is {source.attributes[name]!r}")
