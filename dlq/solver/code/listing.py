"""A planned float graph as routines and constants, in no language yet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dlq.chips.family import ESP32
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph, port_offsets
from dlq.emit.text import comment
from dlq.schedule.planner import Planner
from dlq.solver.code import elementwise, moving, products, recurrent, windows
from dlq.solver.code.routine import Constants, Place, Routine

# Safe on a thread's stack, a GPU's included. A larger workspace is the caller's.
MOST_STACK_BYTES = 32 * 1024
_PLANNED_BYTES = 4  # the planner's size of a float
_LONGEST_NAME = 60

_KERNELS: dict[str, Callable[[Routine], None]] = {
    "dlq_unary_real": elementwise.unary,
    "dlq_affine_real": elementwise.affine,
    "dlq_binary_real": elementwise.binary,
    "dlq_softmax_real": elementwise.softmax,
    "dlq_standardize_real": elementwise.standardize,
    "dlq_reduce_real": elementwise.reduce,
    "dlq_gather_real": moving.gather,
    "dlq_scatter_real": moving.scatter,
    "dlq_concat_real": moving.concat,
    "dlq_interpolate_real": moving.interpolate,
    "dlq_conv_real": windows.conv,
    "dlq_max_pool_real": windows.pool,
    "dlq_average_pool_real": windows.pool,
    "dlq_matmul_real": products.matmul,
    "dlq_lstm_real": recurrent.lstm,
    "dlq_gru_real": recurrent.gru,
    "dlq_rnn_real": recurrent.rnn,
    "dlq_embed": moving.embed,
}


@dataclass(frozen=True, eq=False)
class Listing:
    graph: Graph
    routines: list[Routine]  # one for each node
    weights: Array
    indices: Array
    work_size: int

    @property
    def is_large(self) -> bool:
        """Whether the caller owns the workspace."""
        return self.work_size * self.weights.itemsize > MOST_STACK_BYTES

    @property
    def caller_work_size(self) -> int:
        return self.work_size * self.is_large

    def summary(self, layer: int) -> str:
        node = self.graph.nodes[layer]
        shape = "x".join(map(str, self.graph.tensors[node.output].shape))
        return f"{short_comment(node.name)}: {node.op.kind} to {shape}"


def short_comment(name: str) -> str:
    """Fortran limits a line's length. Exporters put what tells layers apart at the end."""
    text = comment(name)
    return text if len(text) <= _LONGEST_NAME else "..." + text[3 - _LONGEST_NAME :]


def list_graph(graph: Graph, dtype: np.dtype[np.generic]) -> Listing:
    planner = Planner(graph, ESP32)  # any chip would do: float layers lower alike
    homes = planner.program(planner.unstreamed).homes
    weights, indices = Constants("weights", dtype), Constants("indices", np.dtype(np.int32))
    places = {name: Place("work", home.offset // _PLANNED_BYTES) for name, home in homes.items()}
    for array, ports in (("x", graph.inputs), ("y", graph.outputs)):
        offsets = port_offsets(ports)
        places |= {port.tensor: Place(array, offsets[i]) for i, port in enumerate(ports)}
    places |= {n: weights.add(t.data) for n, t in graph.tensors.items() if t.data is not None}
    top = max(home.offset + home.bytes for home in homes.values()) // _PLANNED_BYTES

    routines = []
    for node, call in zip(graph.nodes, planner.calls, strict=True):
        if call.kernel not in _KERNELS:
            raise DlqError(f"layer {node.name!r} is a {node.op.kind}, which generate cannot write")
        inputs = [places[name] for name in node.inputs]
        routine = Routine(call, inputs, places[node.output], Place("work", top), weights, indices)
        _KERNELS[call.kernel](routine)
        routines.append(routine)
    work_size = top + max(routine.scratch_size for routine in routines)
    return Listing(graph, routines, weights.joined(), indices.joined(), work_size)
