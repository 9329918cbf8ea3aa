"""Imports a model for hand-written code, which does its own channel shuffles.

The usual import folds any reordering of channels into the next weights. This folds only a
flattening.
"""

import numpy as np
import onnx

from dlq.core.fixed import Array, Shape
from dlq.core.graph import Graph
from dlq.frontend.onnx.importing import import_graph
from dlq.ops.builder import Builder, View, positions


class _PlainOrderBuilder(Builder):
    def packed_for_weights(self, view: View, shape: Shape) -> tuple[str, Array]:
        source = self.tensors[view.tensor]
        planes = positions(source.size).reshape(source.shape).transpose(2, 0, 1)
        if shape[2] == source.size and np.array_equal(view.index.ravel(), planes.ravel()):
            return super().packed_for_weights(view, shape)
        return self.packed(view, shape), positions(shape[2])


def import_in_plain_order(model: onnx.ModelProto) -> Graph:
    return import_graph(model, _PlainOrderBuilder())
