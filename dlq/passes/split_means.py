"""Takes a large map's mean row by row, and then over the rows, so that the map can stream.

It must not fire on small maps, where the second rounding would buy nothing.
"""

from dataclasses import replace

from dlq.core.graph import Graph, helper_node
from dlq.ops.reduce import Reduce

_LARGE_MAP, _FEWEST_IN_A_ROW = 8192, 8
_HUGE_MAP = 48_000  # about one block of internal RAM, which is worth short rows


def split_means(graph: Graph) -> Graph:
    tensors, nodes = dict(graph.tensors), []
    for node in graph.nodes:
        op, source = node.op, graph.tensors[node.inputs[0]]
        rows = source.shape[0]
        is_global = isinstance(op, Reduce) and op.rows == op.columns == 1 and not op.is_index
        if isinstance(op, Reduce) and is_global and source.size >= _LARGE_MAP and rows > 1:
            in_a_row, rest = divmod(op.count, rows)
            if in_a_row >= (2 if source.size > _HUGE_MAP else _FEWEST_IN_A_ROW) and not rest:
                by_rows, shape = replace(op, rows=rows, count=in_a_row), (rows, 1, op.channels)
                nodes.append(
                    helper_node(tensors, f"{node.name} by rows", by_rows, node.inputs[0], shape)
                )
                node = replace(node, op=replace(op, count=rows), inputs=(nodes[-1].output,))
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
