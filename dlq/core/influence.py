"""How far the rounding of each channel carries to the outputs, as the weights after it tell."""

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph

_MOST = 1e100  # a deep graph's gains may multiply past float64


def influences(graph: Graph) -> dict[str, Array]:
    """By tensor: what noise of power 1 in each channel grows to, were no Relu or gate shut."""
    found = {name: np.zeros(tensor.shape[2]) for name, tensor in graph.tensors.items()}
    for node in reversed(graph.nodes):
        after = found[node.output] + (node.output in graph.port_tensors)
        for position, name in enumerate(node.inputs):
            own = node.op.input_influence(position, after)
            own = own if len(own) == len(found[name]) else own.mean()
            found[name] = np.clip(found[name] + own, 1 / _MOST, _MOST)
    return found
