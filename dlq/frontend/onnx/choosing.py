"""Finds where a detector begins to choose among its cells, so that the model can end there."""

from collections.abc import Collection, Mapping

import onnx

# A value passes through these as it is. The last three are the ways in which files round.
_MOVES = {"Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Cast"}
_MOVES |= {"Range", "QuantizeLinear", "DequantizeLinear"}
_PARTS_OF_A_TABLE = _MOVES | {"Split", "Slice", "ReduceMax", "ArgMax"}
_LEARNED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


class Tail:
    """The nodes that follow an operator of one of those `kinds`."""

    def __init__(self, graph: onnx.GraphProto, origins: Mapping[str, str], *kinds: str) -> None:
        self._makers = {name: node for node in graph.node for name in node.output}
        self._computed = {value.name for value in graph.input}
        self._computed -= {tensor.name for tensor in graph.initializer}
        chosen, read = set[str](), list[str]()
        for node in graph.node:
            kind = origins.get(node.name or "".join(node.output[:1]), node.op_type)
            if kind in kinds or chosen.intersection(node.input):
                if node.op_type in _LEARNED:  # then it chooses within the network
                    read.clear()
                    break
                read += [name for name in node.input if name in self._computed]
                chosen.update(node.output)
            elif node.op_type != "Shape" and self._computed.intersection(node.input):
                self._computed.update(node.output)
        self.read = list(dict.fromkeys(read))  # from the network, in the order of their first use

    def way_back(self, name: str, through: Collection[str]) -> list[str]:
        """The tensor, and each before it that reaches it by those operators alone."""
        way = [name]
        while (node := self._makers.get(way[-1])) and node.op_type in through:
            sources = [each for each in node.input if each in self._computed]
            if len(sources) != 1 or sources[0] in way:
                break
            way += sources
        return way

    def maker_of(self, name: str) -> str:
        return self._makers[name].op_type if name in self._makers else ""


def table_before_top_k(graph: onnx.GraphProto, origins: Mapping[str, str]) -> list[str]:
    """The one tensor from which YOLO26 and YOLOv10 take their best boxes, if there is one."""
    tail = Tail(graph, origins, "TopK", "TOPK_V2")
    ways = [tail.way_back(name, _PARTS_OF_A_TABLE) for name in tail.read]
    if len(ways) < 2:
        return []
    return [name for name in ways[0] if all(name in way for way in ways)][:1]


def maps_before_arg_max(
    graph: onnx.GraphProto, origins: Mapping[str, str], is_shown: Collection[str] | None
) -> list[str]:
    """MoveNet's maps, in the order in which it reads them. Each is among `is_shown`, if given."""
    tail, maps = Tail(graph, origins, "ArgMax", "ARG_MAX"), list[str]()
    for name in tail.read:
        way = tail.way_back(name, _MOVES | {"Mul"})  # the centres come weighted
        way = way if tail.maker_of(way[-1]) == "Sigmoid" else tail.way_back(name, _MOVES)
        maps += [each for each in way if is_shown is None or each in is_shown][-1:]
    return list(dict.fromkeys(maps))
