"""The component's own C for boxes, on this machine, for the float outputs of any engine."""

from collections.abc import Sequence

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.head import Box, Head
from dlq.core.image import Placement
from dlq.core.resources import COMPONENT
from dlq.emit.c_head import float_head_definition
from dlq.engines.host import load_with_component

_SOURCES = [COMPONENT / "src" / "detect" / name for name in ("dlq_decode.c", "dlq_heat_map.c")]
_DECLARATIONS = """
extern const char host_head[];
int dlq_decode(const void *head, const void *const *parts, const void *offsets,
               const int32_t *placed, float min_score, void *boxes, int capacity);
"""


class Decoder:
    def __init__(self, head: Head, graph: Graph, labels: Sequence[str] = ()) -> None:
        self._head, self.names = head, labels or [str(n) for n in range(head.class_count)]
        definition = float_head_definition("host_head", head, graph)
        self._ffi, self._library = load_with_component(definition, _SOURCES, _DECLARATIONS)

    def boxes(self, outputs: Sequence[Array], placed: Placement, min_score: float) -> list[Box]:
        """From one sample's outputs, best first."""
        ffi, capacity = self._ffi, self._head.most_boxes
        parts = [ffi.from_buffer(np.ascontiguousarray(values, np.float32)) for values in outputs]
        rows = np.zeros((capacity, 6 + 2 * self._head.point_count), np.float32)
        count = self._library.dlq_decode(
            self._library.host_head,
            ffi.new("void *[]", parts),
            ffi.NULL,
            list(vars(placed).values()),
            min_score,
            ffi.from_buffer(rows),
            capacity,
        )
        found, numbers = rows[:count].astype(float), rows[:count].view(np.int32)[:, -1].tolist()
        return [
            Box(float(row[0]), row[1:5], row[5:-1].reshape(-1, 2), number, self.names[number])
            for row, number in zip(found, numbers, strict=True)
        ]
