"""Lets layers write straight into the output of the Concat that reads them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.program import Buffer, Part, Parts
from dlq.schedule.dataflow import Flow
from dlq.schedule.lifetimes import live_bytes


def _whole(buffers: Sequence[Buffer]) -> dict[int, Buffer]:
    return {b.layer: b for b in buffers if not (b.is_scratch or b.ring_rows)}


def possible_parts(
    buffers: Sequence[Buffer], flows: Sequence[Flow], calls: Sequence[Call], chip: Chip
) -> dict[int, Parts]:
    """For each Concat, in the order in which they are begun."""
    whole = _whole(buffers)

    def fits(concat: Call, position: int, layer: int) -> bool:
        part, call = Part.of(concat, position), calls[layer]
        box = *concat.box[:2], concat.reads[position].row_size // concat.box[1]
        is_alone = (
            layer in whole and not whole[layer].overwriters and len(flows[layer].readers) == 1
        )
        can_write = not part.pixel_step or bool(call.pixel_step and call.box == box)
        is_aligned = not 2 * (part.start | part.pixel_step) % chip.alignment
        return is_alone and can_write and is_aligned and not call.parts

    return {
        layer: tuple(
            (edge.position, edge.writer)
            for edge in sorted(flows[layer].inputs, key=lambda edge: edge.writer)
            if fits(calls[layer], edge.position, edge.writer)
        )
        for layer in whole
        if calls[layer].parts
    }


def _joined(concat: Buffer, parts: Parts, whole: dict[int, Buffer]) -> Buffer:
    first = min(whole[layer].spans[0][0] for _, layer in parts)
    return replace(concat, spans=((first, concat.spans[0][1]),), parts=parts)


def with_parts(buffers: Sequence[Buffer], chosen: dict[int, Parts]) -> list[Buffer]:
    whole, gone = _whole(buffers), {layer for parts in chosen.values() for _, layer in parts}
    return [
        _joined(b, chosen[b.layer], whole) if chosen.get(b.layer) and not b.is_scratch else b
        for b in buffers
        if b.is_scratch or b.layer not in gone
    ]


def choose_parts(
    buffers: Sequence[Buffer], possible: dict[int, Parts], is_spilled: Callable[[Buffer], bool]
) -> dict[int, Parts]:
    """A Concat's output then takes its room early, which must not raise the peak of its memory."""
    whole, chosen = _whole(buffers), {}
    for memory in (False, True):
        live = live_bytes([buffer for buffer in buffers if is_spilled(buffer) == memory])
        peak = live.max()
        for concat in (whole[layer] for layer in possible if is_spilled(whole[layer]) == memory):
            parts = tuple(p for p in possible[concat.layer] if is_spilled(whole[p[1]]) == memory)
            while parts:
                first, last = _joined(concat, parts, whole).spans[0]
                tried = live[first : last + 1].copy()
                tried[: concat.spans[0][0] - first] += concat.bytes
                for part in (whole[layer] for _, layer in parts):
                    tried[part.spans[0][0] - first : part.spans[0][1] + 1 - first] -= part.bytes
                if tried.max() <= peak:
                    live[first : last + 1], chosen[concat.layer] = tried, parts
                    break
                parts = parts[1:]
    return chosen
