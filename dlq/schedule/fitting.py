"""Picks the plan for a board or a RAM limit."""

from dlq.core.board import Board
from dlq.core.bundle import Verdict
from dlq.core.errors import DlqError
from dlq.core.graph import Graph
from dlq.core.program import Plan, Program
from dlq.schedule.planner import Planner
from dlq.schedule.verdict import fits_in_blocks, judge


def fit(
    graph: Graph, board: Board, ram_limit: int | None, may_stream: bool
) -> tuple[Program, Verdict]:
    planner = Planner(graph, board.chip)
    plan: Plan | None = planner.unstreamed
    if may_stream and ram_limit is not None:
        plan = planner.fastest(ram_limit)
    elif may_stream:
        plan = planner.fastest(board.largest_block) or planner.fastest(
            board.internal_ram, lambda plan: fits_in_blocks(plan, board)
        )
    if ram_limit is not None and (plan is None or plan.arena_bytes > ram_limit):
        least = plan or planner.smallest
        raise DlqError(
            f"no plan fits {ram_limit:,} bytes{'' if may_stream else ' without streaming'}. "
            f"The least is --ram-limit {least.arena_bytes}, "
            f"set by layer {graph.nodes[least.peak_layer].name!r}"
        )
    least = plan or planner.smallest
    plan = plan or (planner.unstreamed if planner.unstreamed.arena_bytes <= board.psram else least)
    program = planner.program(plan)
    return program, judge(program, board, least)
