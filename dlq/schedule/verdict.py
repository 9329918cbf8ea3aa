"""Says whether a planned model fits a board."""

from dlq.core.board import Board
from dlq.core.bundle import Verdict
from dlq.core.partitions import outgrown_defaults
from dlq.core.program import Plan, Program
from dlq.schedule.footprint import flash_bytes


def fits_in_blocks(plan: Plan, board: Board) -> bool:
    blocks = plan.block_bytes
    return max(blocks) <= board.largest_block and sum(blocks) <= board.internal_ram


def judge(program: Program, board: Board, least: Plan) -> Verdict:
    plan, flash = program.plan, flash_bytes(program)
    is_one_piece = plan.arena_bytes <= board.largest_block
    is_internal = is_one_piece or fits_in_blocks(plan, board)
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
    fits_flash = flash <= board.flash
    storage = "fits flash" if fits_flash else f"does NOT fit {board.flash:,} bytes of flash"
    if fits_flash and (outgrown := outgrown_defaults(flash)):
        storage += f", but not the default app partition of {' or '.join(outgrown)}"
    text = f"{ram}; {storage}"
    return Verdict(
        board.name, is_internal, fits_ram, fits_flash, text, board.psram, board.flash_size
    )
