"""One HTML page on a quantized model: each layer's figures, and the arena over time."""

from dataclasses import dataclass
from itertools import accumulate

from dlq.core.bundle import Bundle
from dlq.core.program import Program
from dlq.emit.text import render
from dlq.schedule.cost import step_cycles
from dlq.schedule.estimate import estimate
from dlq.schedule.footprint import flash_bytes

_WIDTH, _HEIGHT = 1000, 360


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


def render_report(bundle: Bundle) -> str:
    program, timing = bundle.program, estimate(bundle.program)
    chip = program.chip
    cycles, stalls = sum(timing.cycles), sum(timing.stalls)
    layers = [
        {
            "name": node.name,
            "kind": node.op.kind,
            "tensor": bundle.graph.tensors[node.output],
            "snr": bundle.accuracy.layer_snr_db.get(node.output),
            "cycles": timing.cycles[number],
            "share": 100 * timing.cycles[number] / max(timing.cycles),
            "stalls": timing.stalls[number],
            "call": call,
            "home": program.homes.get(node.output),
        }
        for number, (node, call) in enumerate(zip(bundle.graph.nodes, program.calls, strict=True))
    ]
    return render(
        "report.html",
        bundle=bundle,
        plan=program.plan,
        layers=layers,
        cycles=cycles,
        pipeline_ms=chip.milliseconds(cycles),
        stall_ms=chip.milliseconds(stalls),
        flash=flash_bytes(program),
        patches=_arena_picture(program),
        width=_WIDTH,
        height=_HEIGHT,
    )
