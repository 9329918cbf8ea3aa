"""Picks the plan for a board or a RAM limit."""

from dataclasses import replace

from dlq.core.board import Board
from dlq.core.bundle import Verdict
from dlq.core.errors import DlqError
from dlq.core.graph import Graph
from dlq.core.program import Plan, Program, StateLayout
from dlq.schedule.cost import estimate
from dlq.schedule.footprint import table_bytes
from dlq.schedule.planner import Planner
from dlq.schedule.verdict import fits_in_blocks, judge


def _in_internal_ram(planner: Planner, board: Board) -> Plan | None:
    """In one piece if it can be, and else in blocks. Failing that, few blocks go to PSRAM."""
    return (
        planner.fastest(board.largest_block)
        or planner.fastest(board.internal_ram, in_blocks=True)
        or planner.fastest(board.internal_ram)
    )


def _with_fast_weights(program: Program, room: int) -> Program:
    """Keeps in RAM the constants that would be fetched most often for their size."""
    sizes, misses = [call.constant_bytes for call in program.calls], estimate(program).flash_misses
    layers = [layer for layer, size in enumerate(sizes) if size]
    fetches = {
        layer: round(misses[layer] / table_bytes(program.calls[layer]), 3) for layer in layers
    }
    chosen = []
    for layer in sorted(layers, key=lambda layer: (-fetches[layer], -sizes[layer])):
        if sizes[layer] <= room:
            chosen.append(layer)
            room -= sizes[layer]
    return replace(program, plan=replace(program.plan, layers_in_ram=tuple(sorted(chosen))))


def fit(
    graph: Graph, board: Board, ram_limit: int | None, may_stream: bool, fast_weights: int = 0
) -> tuple[Program, Verdict]:
    """`fast_weights` is the most bytes of constants for what internal RAM the arena leaves."""
    if (state_bytes := StateLayout.of(graph).bytes) > board.largest_block and not board.psram:
        raise DlqError(f"the model's state takes {state_bytes:,} bytes; use a board with PSRAM")
    if state_bytes <= board.largest_block:
        left = board.internal_ram - state_bytes
        board = replace(board, internal_ram=left, largest_block=min(board.largest_block, left))
    planner = Planner(graph, board.chip, board.largest_block, board.internal_ram)
    plan: Plan | None = planner.unstreamed
    if may_stream:
        plan = _in_internal_ram(planner, board) if ram_limit is None else planner.fastest(ram_limit)
    if ram_limit is not None and (plan is None or plan.arena_bytes > ram_limit):
        least = plan or planner.smallest
        raise DlqError(
            f"no plan fits {ram_limit:,} bytes{'' if may_stream else ' without streaming'}. "
            f"The least is --ram-limit {least.arena_bytes}, "
            f"set by layer {graph.nodes[least.peak_layer].name!r}"
        )
    plan = plan or (
        planner.unstreamed if planner.unstreamed.arena_bytes <= board.psram else planner.smallest
    )
    program = planner.program(plan)
    if fast_weights:
        program = _with_fast_weights(
            program, min(fast_weights, board.internal_ram - sum(plan.block_bytes))
        )
    is_internal = plan.arena_bytes <= board.largest_block or fits_in_blocks(plan, board)
    return program, judge(
        program, board, planner.smallest if may_stream and not is_internal else plan
    )
