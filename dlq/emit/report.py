"""One HTML page on a quantized model: each layer's figures, and the arena over time."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from dlq.chips.boards import BOARDS
from dlq.core.bundle import Bundle
from dlq.core.program import Program
from dlq.core.snr import EXACT_DB
from dlq.emit.text import render
from dlq.schedule.cost import step_cycles
from dlq.schedule.estimate import Timing, estimate
from dlq.schedule.footprint import flash_bytes

_WIDTH, _HEIGHT = 1000, 360
_MOST_NAMED, _LONGEST_NAME = 5, 40


@dataclass(frozen=True)
class _Patch:
    """One buffer in the picture."""

    path: str
    style: str
    title: str


def _arena_picture(program: Program) -> list[_Patch]:
    plan = program.plan
    durations = (
        step_cycles(program.calls[s.layer], program.chip, plan.tiles[s.layer], s.row_count)
        for s in plan.steps
    )
    times = [0.0, *accumulate(durations)]
    x_scale, y_scale = _WIDTH / times[-1], _HEIGHT / plan.arena_bytes
    patches = []
    for buffer in plan.buffers:
        height = max(buffer.bytes * y_scale, 1)
        top = _HEIGHT - buffer.offset * y_scale - height
        path = "".join(
            f"M{times[first] * x_scale:.1f} {top:.1f}"
            f"h{max((times[last + 1] - times[first]) * x_scale, 0.5):.1f}v{height:.1f}"
            f"H{times[first] * x_scale:.1f}z"
            for first, last in buffer.spans
        )
        style = "scratch" if buffer.is_scratch else "ring" if buffer.ring_rows else "whole"
        held = f"{buffer.ring_rows} rows, " * bool(buffer.ring_rows)
        name = program.graph.nodes[buffer.layer].name
        patches.append(_Patch(path, style, f"{name}: {style}, {held}{buffer.bytes:,} bytes"))
    return patches


def _errors(bundle: Bundle) -> list[tuple[float, float | None]]:
    """For each layer, the error against float in percent: of its worst input, and of its output."""
    so_far: dict[str, float] = {}
    errors = []
    for node in bundle.graph.nodes:
        before = max((so_far.get(name, 0.0) for name in node.inputs), default=0.0)
        db = bundle.accuracy.layer_snr_db.get(node.output)
        after = None if db is None else 0.0 if db >= EXACT_DB else 100 * 10 ** (-db / 20)
        so_far[node.output] = before if after is None else after
        errors.append((before, after))
    return errors


def _shortened(name: str) -> str:
    """A .tflite file joins the names of all that was fused, with semicolons."""
    name = name.split(";")[0] if len(name) > _LONGEST_NAME else name
    return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"


def _layers(bundle: Bundle, timing: Timing) -> list[dict[str, Any]]:
    program, layers = bundle.program, []
    for number, (before, after) in enumerate(_errors(bundle)):
        node, cycles = bundle.graph.nodes[number], timing.cycles[number] + timing.stalls[number]
        layers.append(
            {
                "number": number,
                "name": node.name,
                "short_name": _shortened(node.name),
                "kind": node.op.kind,
                "tensor": bundle.graph.tensors[node.output],
                "ms": program.chip.milliseconds(cycles),
                "share": 100 * cycles / timing.total,
                "cycles": timing.cycles[number],
                "stalls": timing.stalls[number],
                "snr": bundle.accuracy.layer_snr_db.get(node.output),
                "error_before": before,
                "error": after,
                "added_error": max((after or 0) - before, 0),
                "call": program.calls[number],
                "home": program.homes.get(node.output),
            }
        )
    return layers


def _room(bundle: Bundle) -> list[tuple[str, int, int]]:
    """Each memory, the bytes that the model takes there, and those that the board has for one."""
    program, verdict = bundle.program, bundle.verdict
    board = BOARDS[verdict.board].with_memory(verdict.psram, verdict.flash_size)
    plan, state = program.plan, program.state_layout.bytes
    return [
        ("RAM", plan.arena_bytes - plan.psram_bytes + state, board.internal_ram),
        *[("PSRAM", plan.psram_bytes, board.psram)] * bool(plan.psram_bytes),
        ("Flash", flash_bytes(program), board.flash),
    ]


def _two_digits(value: float) -> str:
    """At least two, and never an exponent."""
    return f"{value:,.{max(1 - math.floor(math.log10(value)), 0)}f}" if value > 0 else "0"


def render_report(bundle: Bundle) -> str:
    program, timing = bundle.program, estimate(bundle.program)
    chip, layers = program.chip, _layers(bundle, timing)

    def worst(key: str) -> list[dict[str, Any]]:
        ranked = sorted(layers, key=lambda layer: -layer[key])[:_MOST_NAMED]
        return [layer for layer in ranked if layer[key] > 0]

    basis = bundle.accuracy.basis
    return render(
        "report.html",
        bundle=bundle,
        plan=program.plan,
        layers=layers,
        slowest=worst("ms"),
        noisiest=worst("added_error"),
        samples="synthetic" if basis == "file" else basis,
        ms=chip.milliseconds(timing.total),
        pipeline_ms=chip.milliseconds(sum(timing.cycles)),
        megahertz=chip.clock_hz // 1_000_000,
        settings=program.cache.settings(bool(program.plan.psram_blocks or program.plan.is_copied)),
        room=_room(bundle),
        patches=_arena_picture(program),
        width=_WIDTH,
        height=_HEIGHT,
        short=_two_digits,
    )
