"""The component's own C for boxes, on this machine, for the float outputs of any engine."""

from collections.abc import Sequence

import numpy as np

from dlq.core.component import layout_of
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.head import Box, Head
from dlq.core.image import Placement
from dlq.emit.head import float_head_params
from dlq.emit.linking import link
from dlq.engines.host_library import host_runtime


def boxes_of(boxes: Array, landmarks: Array, labels: Sequence[str]) -> list[Box]:
    """From an array of dlq_box, and the landmarks of each in turn."""
    points = (
        landmarks.astype(float).reshape(len(boxes), -1, 2)
        if landmarks.size
        else np.zeros((len(boxes), 0, 2))
    )
    return [
        Box(score, np.array(box), own, number, labels[number] if labels else str(number))
        for (score, *box, number), own in zip(boxes.tolist(), points, strict=True)
    ]


class Decoder:
    def __init__(self, head: Head, graph: Graph, labels: Sequence[str] = ()) -> None:
        self._head, self.names = head, labels or [str(n) for n in range(head.class_count)]
        self._linked = np.frombuffer(link(float_head_params(head, graph)), np.uint8).copy()
        self._ffi, self._library = host_runtime()

    def boxes(self, outputs: Sequence[Array], placed: Placement, min_score: float) -> list[Box]:
        """From one sample's outputs, best first."""
        ffi, capacity = self._ffi, self._head.most_boxes
        parts = [ffi.from_buffer(np.ascontiguousarray(values, np.float32)) for values in outputs]
        boxes = np.zeros(capacity, layout_of("dlq_box"))
        points = np.zeros((capacity, 2 * self._head.point_count), np.float32)
        room = (*map(ffi.from_buffer, (boxes, points)), boxes.itemsize, points.strides[0], capacity)
        count = self._library.dlq_decode(
            ffi.from_buffer(self._linked),
            ffi.new("void *[]", parts),
            ffi.NULL,
            list(vars(placed).values()),
            min_score,
            ffi.new("room *", room),
        )
        return boxes_of(boxes[:count], points[:count], self.names)
