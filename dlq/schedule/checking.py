"""Checks a plan against the calls that this version lowers, since folders store only the plan."""

from dataclasses import replace

from dlq.core.call import Call
from dlq.core.program import Buffer, Program, Split, Step, spare_bytes
from dlq.schedule.dataflow import run_segment, trace_flows
from dlq.schedule.lifetimes import find_buffers
from dlq.schedule.parts import possible_parts, with_parts
from dlq.schedule.planner import Planner


def _can_split(call: Call, step: Step) -> bool:
    halves = {
        Split.SPLIT_ROWS: step.row_count > 1 and not call.is_sequential,
        Split.SPLIT_COLUMNS: call.box[1] > 1,
        Split.SPLIT_CHANNELS: call.box[2] >= 2 * call.channel_step,
    }
    return halves.get(Split(step.split), True)


def _serves(stored: Buffer | None, needed: Buffer) -> bool:
    """A kernel may have come to need less scratch, or none."""
    if stored is None:
        return False
    size = min(stored.bytes, needed.bytes) if stored.is_scratch else stored.bytes
    return replace(stored, bytes=size, offset=0, block=0, block_offset=0) == needed


def is_plan_valid(program: Program) -> bool:
    plan, calls, chip = program.plan, program.lowered, program.chip
    spare = spare_bytes(program.graph, chip)
    flows = trace_flows(program.graph, calls)
    segments = [run_segment(flows, *cut) for cut in plan.cuts]
    steps = [step for segment in segments for step in segment.steps]
    needed = find_buffers(flows, calls, segments, chip)
    possible = possible_parts(needed, flows, calls, chip)
    chosen = {buffer.layer: buffer.parts for buffer in plan.buffers if buffer.parts}
    if not all(set(parts) <= set(possible.get(layer, ())) for layer, parts in chosen.items()):
        return False
    needed = with_parts(needed, chosen)
    stored = {(buffer.layer, buffer.is_scratch): buffer for buffer in plan.buffers}
    return (
        steps == [replace(step, split=Split.ONE_CORE) for step in plan.steps]
        and all(_serves(stored.pop((b.layer, b.is_scratch), None), b) for b in needed)
        and all(buffer.is_scratch for buffer in stored.values())
        and all(_can_split(calls[step.layer], step) for step in plan.steps)
        and all(
            channels >= call.box[2] or channels % call.channel_step == 0
            for (_, _, channels), call in zip(plan.tiles, calls, strict=True)
        )
        and all(
            not (b.offset | b.block_offset) % chip.alignment
            and b.offset + b.bytes + spare <= plan.arena_bytes
            and b.block_offset + b.bytes + spare <= plan.block_bytes[b.block]
            for b in plan.buffers
        )
    )


def with_valid_plan(program: Program) -> Program:
    """The program itself, or with a new plan: in about as much RAM, or else in the least."""
    if is_plan_valid(program):
        return program
    old = program.plan
    planner = Planner(program.graph, program.chip, psram=old.psram, is_copied=old.is_copied)
    limit = program.plan.arena_bytes + spare_bytes(program.graph, program.chip)
    plan = planner.fastest(limit) or planner.smallest
    return planner.program(replace(plan, layers_in_ram=program.plan.layers_in_ram))
