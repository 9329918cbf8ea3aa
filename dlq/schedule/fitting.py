"""Picks the plan for a board or a RAM limit, and says whether the model fits."""

from dlq.core.board import Board
from dlq.core.bundle import Verdict
from dlq.core.errors import DlqError
from dlq.core.graph import Graph
from dlq.core.program import Plan, Program
from dlq.schedule.footprint import flash_bytes
from dlq.schedule.planner import Planner


def _fits_in_blocks(plan: Plan, board: Board) -> bool:
    blocks = plan.block_bytes
    return max(blocks) <= board.largest_block and sum(blocks) <= board.internal_ram


def fit(
    graph: Graph, board: Board, ram_limit: int | None, may_stream: bool
) -> tuple[Program, Verdict]:
    planner = Planner(graph, board.chip)
    plan: Plan | None = planner.unstreamed
    if may_stream and ram_limit is not None:
        plan = planner.fastest(ram_limit)
    elif may_stream:
        plan = planner.fastest(board.largest_block) or planner.fastest(
            board.internal_ram, lambda plan: _fits_in_blocks(plan, board)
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
    return program, _verdict(program, board, least)


def _verdict(program: Program, board: Board, least: Plan) -> Verdict:
    plan, flash = program.plan, flash_bytes(program)
    is_one_piece = plan.arena_bytes <= board.largest_block
    is_internal = is_one_piece or _fits_in_blocks(plan, board)
    fits_ram = is_internal or sum(plan.block_bytes) <= board.psram
    if is_one_piece:
        ram = "fits internal RAM"
    elif is_internal:
        ram = f"fits internal RAM in {len(plan.block_bytes)} blocks, with dlq_arena_alloc"
    else:
        layer = program.graph.nodes[least.peak_layer].name
        ram = (
            "needs its PSRAM" if fits_ram else "does NOT fit its RAM; use a board with enough PSRAM"
        )
        ram += f" (it takes at least {least.arena_bytes:,} bytes, set by layer {layer!r})"
    storage = (
        "fits flash" if flash <= board.flash else f"does NOT fit {board.flash:,} bytes of flash"
    )
    return Verdict(board.name, is_internal, fits_ram, flash <= board.flash, f"{ram}; {storage}")
