"""Says whether a planned model fits a board."""

from dlq.core.board import Board
from dlq.core.bundle import Verdict
from dlq.core.partitions import outgrown_defaults
from dlq.core.program import Plan, Program
from dlq.schedule.footprint import flash_bytes


def is_internal(plan: Plan, board: Board) -> bool:
    blocks = plan.block_bytes
    fits_in_blocks = max(blocks) <= board.largest_block and sum(blocks) <= board.internal_ram
    return not plan.psram_blocks and (plan.arena_bytes <= board.largest_block or fits_in_blocks)


def judge(program: Program, board: Board, least: Plan) -> Verdict:
    plan, flash, fits_inside = program.plan, flash_bytes(program), is_internal(program.plan, board)
    fits_ram = fits_inside or 0 < plan.psram_bytes <= board.psram
    if fits_inside and plan.arena_bytes <= board.largest_block:
        ram = "fits internal RAM"
    elif fits_inside:
        ram = f"fits internal RAM in {len(plan.block_bytes)} blocks, with dlq_arena_alloc"
    elif fits_ram:
        ram = f"needs its PSRAM for {plan.psram_bytes:,} of those bytes, with dlq_arena_alloc"
    else:
        layer = program.graph.nodes[least.peak_layer].name
        ram = "does NOT fit its RAM; use a board with enough PSRAM"
        ram += f" (it takes at least {least.arena_bytes:,} bytes, set by layer {layer!r})"
    if plan.is_copied:
        ram += "; dlq_arena_alloc copies its weights to PSRAM, which is faster than flash"
    fits_flash = flash <= board.flash
    storage = "fits flash" if fits_flash else f"does NOT fit {board.flash:,} bytes of flash"
    if fits_flash and (outgrown := outgrown_defaults(flash)):
        storage += f", but not the default app partition of {' or '.join(outgrown)}"
    text = f"{ram}; {storage}"
    return Verdict(
        board.name, fits_inside, fits_ram, fits_flash, text, board.psram, board.flash_size
    )
