"""A program's modelled time, without a toolchain."""

from collections import Counter
from dataclasses import dataclass

from dlq.core.program import Program
from dlq.schedule.cost import step_cycles
from dlq.schedule.footprint import code_bytes, table_bytes
from dlq.schedule.stalls import fetches, spill_cycles


@dataclass(frozen=True)
class Timing:
    """Modelled, for each layer. Cycles are the pipeline's, without the stalls."""

    cycles: list[int]
    two_core_cycles: list[int]
    flash_misses: list[int]
    stalls: list[int]  # cycles, for flash and PSRAM

    @property
    def total(self) -> int:
        return sum(self.cycles) + sum(self.stalls)


def _spilled(program: Program) -> list[tuple[int, int]]:
    """The bytes that each layer reads and writes in PSRAM."""
    tensors = program.graph.tensors
    sizes = {
        name: tensors[name].size * tensors[name].item_bytes
        for name, buffer in program.homes.items()
        if program.plan.is_in_psram(buffer) and buffer.bytes > program.cache.spill_bytes
    }
    parts = {program.graph.nodes[layer].output for layer in program.parts}
    return [
        (
            sum(sizes.get(name, 0) for name in set(node.inputs) - parts),
            sizes.get(node.output, 0) - sum(sizes.get(n, 0) for n in set(node.inputs) & parts),
        )
        for node in program.graph.nodes
    ]


def fetched_bytes(program: Program) -> list[int]:
    """Of each layer's constants, in one inference."""
    calls, plan, cache = program.calls, program.plan, program.cache
    steps, spilled = Counter(step.layer for step in plan.steps), _spilled(program)
    sizes = [table_bytes(call) for call in calls]
    for layer in plan.layers_in_ram:
        sizes[layer] -= calls[layer].constant_bytes
    counts: list[int] = []
    for begin, end in plan.segments:
        own = [steps[layer] for layer in range(begin, end)]
        counts += fetches(sum(sizes[begin:end]), list(map(sum, spilled[begin:end])), own, cache)
    for layer, call in enumerate(calls):  # a recurrent layer reads its weights at every step
        if call.is_sequential and sizes[layer] > cache.resident_bytes:
            counts[layer] = call.params["steps"]
    return [size * count for size, count in zip(sizes, counts, strict=True)]


def estimate(program: Program) -> Timing:
    calls, plan, chip, cache = program.calls, program.plan, program.chip, program.cache
    one, two = [0.0] * len(calls), [0.0] * len(calls)
    one[0] = two[0] = chip.overheads.inference
    for step in plan.steps:
        call, tile = calls[step.layer], plan.tiles[step.layer]
        one[step.layer] += step_cycles(call, chip, tile, step.row_count)
        two[step.layer] += step_cycles(call, chip, tile, step.row_count, step.split)
    lines = [size / cache.line_bytes for size in fetched_bytes(program)]
    misses = [0.0 if plan.is_copied else count for count in lines]
    misses[0] += code_bytes(program).flash / (cache.code or cache).line_bytes
    steps = Counter(step.layer for step in plan.steps)
    stalls = [
        cache.stall_cycles(misses[layer], lines[layer] * plan.is_copied)
        + spill_cycles(calls[layer], plan.tiles[layer], steps[layer], *spilled, cache)
        for layer, spilled in enumerate(_spilled(program))
    ]
    return Timing(list(map(round, one)), list(map(round, two)), list(map(round, misses)), stalls)
