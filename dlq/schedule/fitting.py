"""Picks the plan for a board or a RAM limit, and what lies in which memory."""

from dataclasses import replace

from dlq.core.board import Board
from dlq.core.bundle import Verdict
from dlq.core.errors import DlqError
from dlq.core.graph import Graph
from dlq.core.program import Plan, Program, StateLayout, lower
from dlq.schedule.estimate import estimate, fetched_bytes
from dlq.schedule.footprint import table_bytes
from dlq.schedule.planner import Planner
from dlq.schedule.pricing import Spilling
from dlq.schedule.verdict import is_internal, judge

# A tensor lies in PSRAM if it is larger than a share of the internal block, or lives longer.
_SPILLED_SHARES, _LONGEST_LIFE = (0.96, 0.5, 0.25), 9
_WORTH_PSRAM = 0.9  # of the time without it
_WORTH_RAM = 0.9  # the same, for constants there


def _in_internal_ram(planner: Planner, board: Board) -> Plan | None:
    """In one piece if it can be, and else in blocks."""
    whole = planner.fastest(board.largest_block)
    return whole or planner.fastest(board.internal_ram, in_blocks=True)


def _fastest(planner: Planner, board: Board, may_stream: bool) -> Plan:
    cycles = planner.price
    plain = planner.unstreamed
    inside = _in_internal_ram(planner, board) if may_stream else plain
    if inside and is_internal(inside, board):
        is_near_the_best = cycles(inside) * _WORTH_PSRAM <= cycles(plain)
        if is_near_the_best or not (board.psram and board.memory_map.is_psram_safe):
            return inside
    elif not board.psram:
        return inside or planner.fastest(board.internal_ram) or planner.smallest
    else:
        inside = None
    spillings = {
        Spilling.of(planner.flows, share * board.largest_block, _LONGEST_LIFE): None
        for share in (*_SPILLED_SHARES, *(() if inside else (0,)))
    }
    tried = (planner.spilled(spilling, may_stream) for spilling in spillings)
    plans = [plan for plan in tried if plan and plan.psram_bytes <= board.psram]
    best = min(plans, key=cycles, default=inside or (planner.smallest if may_stream else plain))
    return inside if inside and cycles(inside) * _WORTH_PSRAM <= cycles(best) else best


def _within(planner: Planner, limit: int, may_stream: bool) -> Plan:
    plan = planner.fastest(limit) if may_stream else planner.unstreamed
    if plan is None or plan.arena_bytes > limit:
        least = plan or planner.smallest
        raise DlqError(
            f"no plan fits {limit:,} bytes{'' if may_stream else ' without streaming'}. "
            f"The least is --ram-limit {least.arena_bytes}, "
            f"set by layer {planner.graph.nodes[least.peak_layer].name!r}"
        )
    return plan


def _with_fast_weights(program: Program, room: int) -> Program:
    """Keeps in RAM the constants that would be fetched most often for their size."""
    sizes, fetched = [call.constant_bytes for call in program.calls], fetched_bytes(program)
    layers = [layer for layer, size in enumerate(sizes) if size]
    fetches = {layer: fetched[layer] // table_bytes(program.calls[layer]) for layer in layers}
    chosen = []
    for layer in sorted(layers, key=lambda layer: (-fetches[layer], -sizes[layer])):
        if sizes[layer] <= room:
            chosen.append(layer)
            room -= sizes[layer]
    return replace(program, plan=replace(program.plan, layers_in_ram=tuple(sorted(chosen))))


def _usual_fast_bytes(program: Program, board: Board, constant_bytes: int) -> int:
    """A stream's model runs many times a second. If it is small, but too large to stay in the
    cache, it gets up to half of the largest block."""
    room = board.largest_block // 2 - program.plan.arena_bytes
    is_small = program.cache.block_bytes < constant_bytes <= 2 * room
    return room if program.graph.keeps_state and is_small else 0


def _refetched_fast_bytes(program: Program, board: Board) -> int:
    """Segments that push their own constants out of the cache get the RAM that the arena leaves."""
    plan, fetched = program.plan, fetched_bytes(program)
    sizes = [table_bytes(call) for call in program.calls]
    excess = sum(
        sum(sizes[begin:end]) - program.cache.block_bytes
        for begin, end in plan.segments
        if end - begin > 1 and sum(fetched[begin:end]) > sum(sizes[begin:end])
    )
    left = board.internal_ram - sum(plan.block_bytes), board.largest_block - max(plan.block_bytes)
    room = min(excess, *left)
    is_worth_it = room > 0 and (
        estimate(_with_fast_weights(program, room)).total < _WORTH_RAM * estimate(program).total
    )
    return room if is_worth_it else 0


def fit(
    graph: Graph,
    board: Board,
    ram_limit: int | None,
    may_stream: bool,
    fast_weights: int | None = None,
) -> tuple[Program, Verdict]:
    """`fast_weights` is the most bytes of constants for what internal RAM the arena leaves."""
    if (state_bytes := StateLayout.of(graph).bytes) > board.largest_block and not board.psram:
        raise DlqError(f"the model's state takes {state_bytes:,} bytes; use a board with PSRAM")
    if state_bytes <= board.largest_block:
        left = board.internal_ram - state_bytes
        board = replace(board, internal_ram=left, largest_block=min(board.largest_block, left))
    cache = board.chip.cache_beside(board.psram)
    constants = sum(map(table_bytes, lower(graph, board.chip)))
    # A copy leaves half of the PSRAM to the arena and the application.
    is_copied = (
        cache.psram_miss < cache.flash_miss and 2 * cache.bytes < constants <= board.psram / 2
    )
    planner = Planner(
        graph, board.chip, board.largest_block, board.internal_ram, board.psram, is_copied
    )
    plan = (
        _fastest(planner, board, may_stream)
        if ram_limit is None
        else _within(planner, ram_limit, may_stream)
    )
    if board.psram and not plan.psram_blocks and not is_internal(plan, board):
        plan = replace(plan, psram_blocks=len(plan.block_bytes))
    program = planner.program(plan)
    if fast_weights is None and not ram_limit:
        usual = _usual_fast_bytes(program, board, constants)
        fast_weights = max(usual, _refetched_fast_bytes(program, board))
    if fast_weights:
        room = board.internal_ram - sum(plan.block_bytes) + plan.psram_bytes
        program = _with_fast_weights(program, min(fast_weights, room))
    needs_least = may_stream and not plan.psram_blocks and not is_internal(plan, board)
    return program, judge(program, board, planner.smallest if needs_least else plan)
