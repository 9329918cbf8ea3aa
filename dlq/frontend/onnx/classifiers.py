"""Leaves skl2onnx's scores as a classifier's one output. Its label is their largest."""

import onnx
from onnx import helper

from dlq.frontend.onnx.editing import attributes_of, constants_of
from dlq.frontend.onnx.reading import to_array

_PASSING_ON = ("Reshape", "Cast", "Identity", "Concat", "ArrayFeatureExtractor")


def _class_names(node: onnx.NodeProto) -> list[object]:
    named = (v for key, v in attributes_of(node).items() if key.startswith("classlabels_"))
    return next(named, [])


def drop_classifier_tail(graph: onnx.GraphProto) -> tuple[str, ...]:
    """Returns the class names."""
    constants, labels, of_label = constants_of(graph), list[object](), set()
    for node in graph.node:
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in constants:
            labels = to_array(constants[node.input[0]]).ravel().tolist()
            of_label.update(node.output)
        elif node.op_type.endswith("Classifier"):
            labels = _class_names(node)
            of_label.add(node.output[0])
        elif node.op_type in _PASSING_ON and node.input[0] in of_label:
            of_label.update(node.output)
        elif node.op_type == "ZipMap":
            labels = _class_names(node)
            node.CopyFrom(helper.make_node("Identity", node.input, node.output, node.name))
            for output in graph.output:
                if output.name == node.output[0]:
                    output.ClearField("type")
    # skl2onnx can also give the list of classes as a constant output.
    of_label |= constants.keys() if labels else set()
    kept = [output for output in graph.output if output.name not in of_label]
    if not kept:
        return ()
    del graph.output[:]
    graph.output.extend(kept)
    return tuple(x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in labels)
