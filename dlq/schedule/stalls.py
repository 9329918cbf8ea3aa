"""The time that a plan waits for flash and PSRAM."""

from collections.abc import Sequence
from operator import truediv

from dlq.core.cache import Cache
from dlq.core.call import Call
from dlq.core.fixed import ceil_div
from dlq.schedule.cost import Box


def fetches(
    constant_bytes: int, spilled: Sequence[int], steps: Sequence[int], cache: Cache
) -> Sequence[int]:
    """How often each layer of a segment fetches its constants: once if all stay in the cache,
    beside what passes through it in one round, and else for each of its `steps`."""
    stays = constant_bytes + sum(map(truediv, spilled, steps)) <= cache.resident_bytes
    return [1] * len(steps) if stays or len(steps) == 1 else steps


def spill_cycles(call: Call, tile: Box, steps: int, read: int, written: int, cache: Cache) -> int:
    """For a layer that reads and writes that many bytes in PSRAM. A store fetches its line too."""
    if tile[2] < call.box[2] and (read + written) / steps > cache.spill_bytes:
        # Each block of channels reads all inputs again, and touches whole lines of the outputs.
        passes = ceil_div(call.box[2], tile[2])
        read, written = (
            read * passes,
            round(written * min(1 + cache.line_bytes / 2.5 / tile[2], passes)),
        )
    lines = (read + written) / cache.line_bytes
    return cache.stall_cycles(0, lines, written / cache.line_bytes)
