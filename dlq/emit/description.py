"""What a build system must know of a model, where it cannot import dlq. dlq.json holds it."""

from typing import Any

from dlq.chips.boards import BOARDS
from dlq.chips.sdkconfig import memory_lines
from dlq.core.bundle import Bundle
from dlq.emit.sound import listener_layout
from dlq.schedule.footprint import flash_bytes


def _classes(bundle: Bundle) -> list[str]:
    ends = bundle.ends
    if ends.sound:
        return ends.sound.spotting.names(ends.labels) if ends.sound.spotting else []
    if ends.head and not ends.labels:
        return [str(number) for number in range(ends.head.class_count)]
    return list(ends.labels)


def describe(bundle: Bundle) -> dict[str, Any]:
    program, graph, ends, verdict = bundle.program, bundle.graph, bundle.ends, bundle.verdict
    board = BOARDS[verdict.board].with_memory(verdict.psram, verdict.flash_size)
    listener = listener_layout(ends.sound, graph.outputs)["bytes"] if ends.sound else 0
    return {
        "chip": program.chip.name,
        "inputs": {port.name: port.size for port in graph.inputs},
        "outputs": {port.name: port.size for port in graph.outputs},
        "classes": _classes(bundle),
        "picture": [ends.image.width, ends.image.height] if ends.image else None,
        "sample_rate": ends.sound.rate if ends.sound else None,
        "features": ends.table.feature_names if ends.table else [],
        "gives_boxes": bool(ends.head),
        "keeps_state": bool(program.state_layout.bytes),
        "ram_bytes": program.plan.arena_bytes + program.state_layout.bytes + listener,
        "flash_bytes": flash_bytes(program),
        "fits_internal_ram": verdict.fits_internal_ram,
        "fits_ram": verdict.fits_ram,
        "board_internal_ram": board.internal_ram,
        "sdkconfig": memory_lines(program.chip, board.psram),
    }
