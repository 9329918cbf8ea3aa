"""Places buffers in the arena. It sees only their sizes and lifetimes."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dlq.core.program import Buffer
from dlq.schedule.lifetimes import peak_of

MAX_BLOCKS = 8  # DLQ_MAX_BLOCKS
_SMALLEST_BLOCK_LIMIT = 32 * 1024
_CLOSE_ENOUGH, _MOST_PLACEMENTS = 1.002, 40_000


def find_conflicts(buffers: Sequence[Buffer]) -> list[list[int]]:
    """For each buffer, the others that are live at some same step."""
    lives = [sum((2 << last) - (1 << first) for first, last in b.spans) for b in buffers]
    conflicts: list[list[int]] = [[] for _ in buffers]
    begun: list[int] = []
    for i in sorted(range(len(buffers)), key=lambda i: buffers[i].spans[0][0]):
        begun = [j for j in begun if buffers[j].spans[-1][1] >= buffers[i].spans[0][0]]
        for j in begun:
            if lives[i] & lives[j]:
                conflicts[i].append(j)
                conflicts[j].append(i)
        begun.append(i)
    return conflicts


def _gaps(taken: list[tuple[int, int]], size: int, limit: float) -> Iterator[tuple[int, float]]:
    start = 0
    for offset, end in sorted(taken):
        if offset - start >= size:
            yield start, offset
        start = max(start, end)
    if limit - start >= size:
        yield start, limit


class _Placer:
    def __init__(self, buffers: Sequence[Buffer]) -> None:
        self.buffers, self.conflicts = buffers, find_conflicts(buffers)
        self.sizes = [buffer.bytes for buffer in buffers]
        self.by_size = sorted(range(len(buffers)), key=lambda i: -self.sizes[i])

    def _taken(self, i: int, offsets: dict[int, int]) -> list[tuple[int, int]]:
        return [(offsets[j], offsets[j] + self.sizes[j]) for j in self.conflicts[i] if j in offsets]

    def top(self, offsets: dict[int, int]) -> int:
        return max((offset + self.sizes[i] for i, offset in offsets.items()), default=0)

    def _fill(self, order: Sequence[int], ceiling: int) -> dict[int, int]:
        """Takes the floor, else the `ceiling`, else the lowest gap. The ends suit a chain."""
        offsets: dict[int, int] = {}
        for i in order:
            size = self.sizes[i]
            gaps = list(_gaps(self._taken(i, offsets), size, math.inf))
            fits_under = any(start <= ceiling - size and ceiling <= end for start, end in gaps)
            offsets[i] = ceiling - size if gaps[0][0] and fits_under else gaps[0][0]
        return offsets

    def in_one_piece(self) -> dict[int, int]:
        peak = peak_of(self.buffers)[0]
        by_birth = sorted(self.by_size, key=lambda i: self.buffers[i].spans[0][0])
        by_length = sorted(
            self.by_size, key=lambda i: -sum(b - a + 1 for a, b in self.buffers[i].spans)
        )
        starts = [
            (order, top) for order in (self.by_size, by_birth, by_length) for top in (0, peak)
        ]
        order, ceiling = min(starts, key=lambda start: self.top(self._fill(*start)))
        best = self._fill(order, ceiling)

        # Placing a buffer that sticks out earlier often lets the others fit around it.
        chance = random.Random(0)
        for _ in range(_MOST_PLACEMENTS // max(len(order), 40)):
            if self.top(best) <= peak * _CLOSE_ENOUGH:
                break
            highest = max(order, key=lambda i: best[i] + self.sizes[i])
            moved = chance.choice([highest, chance.choice([highest, *self.conflicts[highest]])])
            tried = [i for i in order if i != moved]
            tried.insert(chance.randrange(len(order)), moved)
            if self.top(offsets := self._fill(tried, ceiling)) <= self.top(best):
                order, best = tried, offsets
        return best

    def in_blocks(self, limit: int) -> list[dict[int, int]]:
        blocks: list[dict[int, int]] = []
        for i in self.by_size:
            for offsets in blocks:
                if gap := next(_gaps(self._taken(i, offsets), self.sizes[i], limit), None):
                    offsets[i] = gap[0]
                    break
            else:
                blocks.append({i: 0})
        return blocks if len(blocks) <= MAX_BLOCKS else self.in_blocks(2 * limit)


def place_apart(
    inside: Sequence[Buffer], outside: Sequence[Buffer], spare: int
) -> tuple[list[Buffer], int, tuple[int, ...]]:
    """As `place`, with one block for each kind. In one piece, the second follows the first."""
    placed, sizes, start = [], [], 0
    for block, buffers in enumerate((inside, outside)):
        placer = _Placer(buffers)
        offsets = placer.in_one_piece() if buffers else {}
        placed += [
            replace(buffers[i], offset=start + at, block=block, block_offset=at)
            for i, at in sorted(offsets.items())
        ]
        start += placer.top(offsets)
        sizes.append(placer.top(offsets) + spare)
    return placed, sum(sizes), tuple(sizes)


def place(
    buffers: Sequence[Buffer], spare: int, largest_block: int, in_all: int
) -> tuple[list[Buffer], int, tuple[int, ...]]:
    """Places each buffer twice: in one piece, and in small blocks for a fragmented heap.

    Returns the buffers, the bytes of the one piece, and those of each block. Each of those ends
    with `spare` bytes. Blocks grow to `largest_block` if small ones would pass `in_all` together.
    """
    placer = _Placer(buffers)
    offsets = placer.in_one_piece()
    blocks = placer.in_blocks(max([_SMALLEST_BLOCK_LIMIT, *placer.sizes]))
    if (
        sum(placer.top(block) + spare for block in blocks) > in_all >= placer.top(offsets)
        and max(placer.sizes) + spare <= largest_block
    ):
        blocks = placer.in_blocks(largest_block - spare)
    blocks = sorted(blocks, key=placer.top, reverse=True) if len(blocks) > 1 else [offsets]
    placed = list(buffers)
    for number, block in enumerate(blocks):
        for i, offset in block.items():
            placed[i] = replace(buffers[i], offset=offsets[i], block=number, block_offset=offset)
    sizes = tuple(placer.top(block) + spare for block in blocks)
    return placed, placer.top(offsets) + spare, sizes
