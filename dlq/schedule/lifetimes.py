"""When each buffer holds something that is still needed."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import Array, round_up
from dlq.core.program import Buffer
from dlq.schedule.dataflow import Flow, Segment


def find_buffers(
    flows: Sequence[Flow], calls: Sequence[Call], segments: Sequence[Segment], chip: Chip
) -> list[Buffer]:
    """The buffers of consecutive segments, with those that are live when they begin."""
    begin, end = segments[0].begin, segments[-1].end
    steps = [step for segment in segments for step in segment.steps]
    rings = {layer: rows for segment in segments for layer, rows in segment.rings.items()}
    opened = {layer: 0 for layer in range(begin) if flows[layer].last_reader >= begin}
    spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
    scratch_spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
    done: dict[int, int] = defaultdict(int)

    def is_spent(layer: int) -> bool:
        readers = [edge for edge in flows[layer].readers if edge.reader >= begin]
        if layer in rings:
            return all(edge.first[done[edge.reader]] >= done[layer] for edge in readers)
        is_complete = layer < begin or done[layer] == flows[layer].rows
        return is_complete and all(done[e.reader] == flows[e.reader].rows for e in readers)

    for time, step in enumerate(steps):
        done[step.layer] += step.row_count
        opened.setdefault(step.layer, time)
        if calls[step.layer].scratch_bytes:
            scratch_spans[step.layer].append((time, time))
        for layer in {step.layer, *(edge.writer for edge in flows[step.layer].inputs)}:
            if layer in opened and is_spent(layer):
                spans[layer].append((opened.pop(layer), time))
    for layer, start in opened.items():
        assert flows[layer].last_reader >= end
        spans[layer].append((start, len(steps) - 1))

    owners: dict[int, int] = {}
    overwriters: dict[int, list[int]] = defaultdict(list)
    for layer, source in (item for segment in segments for item in segment.overwrites.items()):
        owner = owners[layer] = owners.get(source, source)
        overwriters[owner].append(layer)
        spans[owner] = [(spans[owner][0][0], spans.pop(layer)[0][1])]

    def size(layer: int) -> int:
        return round_up(
            flows[layer].ring_bytes(rings.get(layer, flows[layer].rows)), chip.alignment
        )

    def scratch(layer: int) -> int:
        rows, small = calls[layer].small_scratch
        is_small = rows and all(steps[time].row_count < rows for time, _ in scratch_spans[layer])
        return chip.cores * round_up(
            small if is_small else calls[layer].scratch_bytes, chip.alignment
        )

    tensors = [
        Buffer(
            layer, False, size(layer), rings.get(layer, 0), tuple(life), tuple(overwriters[layer])
        )
        for layer, life in sorted(spans.items())
        if flows[layer].bytes
    ]
    return tensors + [
        Buffer(layer, True, scratch(layer), 0, tuple(life))
        for layer, life in sorted(scratch_spans.items())
    ]


def live_bytes(buffers: Sequence[Buffer]) -> Array:
    """At each step."""
    changes = [0] * (max((buffer.spans[-1][1] for buffer in buffers), default=0) + 2)
    for buffer in buffers:
        for first, last in buffer.spans:
            changes[first] += buffer.bytes
            changes[last + 1] -= buffer.bytes
    return np.cumsum(changes)


def peak_of(buffers: Sequence[Buffer]) -> tuple[int, int]:
    """The most bytes that are live at once, and the step at which they are."""
    live = live_bytes(buffers)
    return int(live.max()), int(live.argmax())
