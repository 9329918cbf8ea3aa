"""What Keras 3 leaves in an exported model that has no place in inference."""

import re

import onnx
from onnx import helper

from dlq.core.errors import DlqError
from dlq.frontend.onnx.editing import Writer, names_read

# These layers pass their input on unchanged once training is over.
_AUGMENTATION = re.compile(
    r"(?:^|.*?/)(?:random_(?:flip|rotation|zoom|translation|contrast|brightness|shear|hue|"
    r"saturation|sharpness|grayscale|color_jitter|erasing)|gaussian_noise)(?:_\d+)*/"
)
_STATISTIC = re.compile(r"normalization[^/]*/(Sub/y|Sqrt/x)")


def refuse_stray_statistics(graph: onnx.GraphProto) -> None:
    weights = {tensor.name for tensor in graph.initializer}
    for value in graph.input:
        if value.name not in weights and _STATISTIC.search(value.name):
            raise DlqError(
                f"input {value.name!r} is the mean or variance of a Keras Normalization layer. "
                "Keras left its value out of the file, and made it an input. Give dlq a .tflite "
                "file of the model instead, or replace that layer with "
                "Rescaling(1 / std, -mean / std), from lists of numbers, and export again"
            )


def _bypass(graph: onnx.GraphProto, scope: str) -> None:
    weights = {tensor.name for tensor in graph.initializer}
    data = {value.name for value in graph.input} - weights
    inside, entries, last = set[str](), [], None
    for node in graph.node:
        sources = [name for name in names_read(node) if name in data]
        if not sources or node.op_type == "Shape":
            continue
        data.update(node.output)
        if node.name.startswith(scope):
            entries += [name for name in sources if name not in inside]
            inside.update(node.output)
            last = node
        elif node.op_type != "Transpose" and not inside.isdisjoint(sources):
            inside.update(node.output)
    # After a Transpose the layer would have a second entry, and its result another layout.
    if last and len(set(entries)) == 1:
        last.CopyFrom(helper.make_node("Identity", entries[:1], last.output[:1], last.name))


def drop_augmentation(graph: onnx.GraphProto) -> None:
    """The nodes must be in running order. Only a layer that draws random numbers goes."""
    drawing = (node.name for node in graph.node if "Random" in node.op_type)
    for scope in dict.fromkeys(
        found[0] for name in drawing if (found := _AUGMENTATION.match(name))
    ):
        _bypass(graph, scope)


def rewrite_erfc(graph: onnx.GraphProto) -> None:
    """Keras writes Erfc for GELU, although ONNX has no such operator."""
    if any(node.op_type == "Erfc" for node in graph.node):
        writer = Writer.within(graph)
        for node in graph.node:
            if node.op_type == "Erfc":
                writer.layer_name = node.name or node.output[0]
                writer.add("Sub", 1.0, writer.add("Erf", *node.input), output=node.output[0])
            else:
                writer.nodes.append(node)
        writer.replace_nodes(graph)
