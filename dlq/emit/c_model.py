"""A quantized model as C: its header, its coefficients, and the tables that dlq_run follows."""

from dataclasses import dataclass

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.call import Table
from dlq.core.fixed import Array, ceil_div
from dlq.core.graph import Graph, Tensor
from dlq.core.offsets import can_shift, leeways, writers
from dlq.core.program import Program, Split
from dlq.emit.c_values import array_definition, initializer, literal
from dlq.emit.self_test import expected_self_test
from dlq.emit.text import c_string, comment, identifiers, render, words
from dlq.ops.boundary import Read
from dlq.schedule.checking import holds

_NO_LAYER = "DLQ_NO_LAYER"
_PLAIN_HOMES = ("DLQ_ARENA(", "DLQ_INPUT(0,", "DLQ_OUTPUT(0,")
_LONGEST_NAME = 40
ABI = 3  # DLQ_ABI


@dataclass(frozen=True)
class _Layer:
    identifier: str
    summary: str
    kernel: str
    params_type: str
    params: str
    operands: list[str]
    tables: list[str]
    leeway: str
    entry: str


def _describe(tensor: Tensor) -> str:
    number_format = "float" if tensor.exponent is None else f"* 2^{tensor.exponent}"
    return f"{'x'.join(map(str, tensor.shape))} {number_format}"


def _can_saturate_shifted(graph: Graph, number: int) -> bool:
    leeway = leeways(graph)[number]
    return can_shift(graph, number) and bool(leeway.watch(leeway.least))


def _leeway(program: Program, number: int) -> str:
    graph, kernel = program.graph, program.chip.kernels[program.calls[number].kernel]
    leeway, shifts = leeways(graph)[number], can_shift(graph, number)
    shifted = kernel.shifted if shifts else ""
    measure = kernel.measure if shifts and graph.nodes[number].op.is_measured else ""
    numbers = (*leeway.limits, leeway.least, leeway.most, leeway.low_until, leeway.high_until)
    fields = [shifted or "NULL", measure or "NULL", *numbers, f"DLQ_GROWS_{leeway.growth.name}"]
    return ", ".join(map(str, fields))


def quiet_levels(graph: Graph) -> list[float]:
    reads = (graph.readers[port.tensor][0].op for port in graph.inputs)
    return [op.quiet_below if isinstance(op, Read) else 0.0 for op in reads]


def _layer(program: Program, number: int, shared: dict[object, str]) -> _Layer:
    graph, node, call = program.graph, program.graph.nodes[number], program.calls[number]
    identifier = f"layer{number}_{words(node.name).lower()}".rstrip("_")
    tables: list[str] = []

    def name_table(field: str, table: Table) -> str:
        name, in_ram = f"{identifier}_{field}", number in program.plan.layers_in_ram
        if not in_ram and shared.setdefault(table.sharing_key, name) != name:
            return shared[table.sharing_key]
        tables.append(array_definition(name, table, in_ram))
        return name

    def operand(position: int, name: str, row_size: int) -> str:
        tensor = graph.tensors[name]
        rows = ceil_div(tensor.size, row_size)
        writer = [*writers(graph)[number], number][position]
        source = _NO_LAYER if writer < 0 else writer
        if tensor.data is not None:
            table = Table(tensor.data, alignment=program.chip.alignment)
            place = f"DLQ_CONSTANT({name_table(f'operand{position}', table)}"
        elif ring := graph.ring_tensors.get(name):
            place = f"DLQ_STATE({source}, {program.state_layout.offsets[ring]}"
        elif buffer := program.homes.get(name):
            rows = buffer.ring_rows or rows
            place = f"DLQ_ARENA({source}, {buffer.offset}, {buffer.block}, {buffer.block_offset}"
        else:
            side, ports = (
                ("OUTPUT", graph.outputs) if name == node.output else ("INPUT", graph.inputs)
            )
            place = f"DLQ_{side}({[port.tensor for port in ports].index(name)}"
        return f"{place}, {row_size * tensor.item_bytes}, {rows})"

    row_sizes = [*(reads.row_size for reads in call.reads), call.row_size]
    operands = list(map(operand, range(len(row_sizes)), (*node.inputs, node.output), row_sizes))
    if scratch := program.scratch.get(number):
        cores = program.chip.cores
        where = f"{scratch.offset}, {scratch.block}, {scratch.block_offset}"
        operands.append(f"DLQ_ARENA({_NO_LAYER}, {where}, {scratch.bytes // cores}, {cores})")

    site = graph.site(node)
    shapes = f"{', '.join(map(_describe, site.inputs))} -> {_describe(site.output)}"
    watches = (call.watch * call.watches_itself, call.watch * (not call.watches_itself))
    name = (
        c_string(node.name[-_LONGEST_NAME:])
        if call.watch or _can_saturate_shifted(graph, number)
        else "NULL"
    )
    counts: tuple[object, ...] = (name, len(node.inputs), int(bool(scratch)), *map(int, watches))
    is_one_tile = program.plan.tiles[number] == call.box
    is_plain = is_one_tile and len(operands) == 2 and not watches[1]
    is_plain &= all(each.startswith(_PLAIN_HOMES) for each in operands)
    counts += (2 * is_one_tile + is_plain, call.channel_step)
    return _Layer(
        identifier,
        f"{comment(node.name)}: {node.op.kind}, {shapes}",
        call.kernel,
        call.struct,
        initializer(call.params, name_table),
        operands,
        tables,
        _leeway(program, number),
        ", ".join(map(str, (*counts, *program.plan.tiles[number], *call.box[1:]))),
    )


def _patterns(patterns: list[Array | None]) -> str:
    """The definition of self_test_patterns, if any input has one."""
    tables, entries = [], []
    for number, values in enumerate(patterns):
        name = f"self_test_pattern{number}"
        tables += [] if values is None else [array_definition(name, Table(values))]
        entries.append("{NULL, 0}" if values is None else f"{{{name}, {len(values)}}}")
    listed = f"static const dlq_pattern self_test_patterns[] = {{{', '.join(entries)}}};\n"
    return "".join([*tables, listed]) if tables else ""


def parameter_names(bundle: Bundle) -> tuple[list[str], list[str]]:
    """The C names of the model's inputs and outputs."""
    return (
        identifiers("input", (port.name for port in bundle.graph.inputs)),
        identifiers("output", (port.name for port in bundle.graph.outputs)),
    )


def model_sources(bundle: Bundle, model_id: int = 0) -> dict[str, str]:
    """File name to text. Only a model that is stored in a folder has an id."""
    assert holds(bundle.program)
    graph, plan = bundle.graph, bundle.program.plan
    test = expected_self_test(bundle.program, bundle.image, bundle.input_ranges)
    state = bundle.program.state_layout
    inputs, outputs = parameter_names(bundle)
    shared: dict[object, str] = {}
    samples = None if test.samples is None else Table(test.samples)
    values = {
        "name": bundle.name,
        "NAME": bundle.name.upper(),
        "id": model_id,
        "abi": ABI,
        "bundle": bundle,
        "plan": plan,
        "state": state,
        "image": bundle.image,
        "inputs": list(zip(inputs, graph.inputs, strict=True)),
        "outputs": list(zip(outputs, graph.outputs, strict=True)),
        "layers": [_layer(bundle.program, number, shared) for number in range(len(graph.nodes))],
        "quiet": quiet_levels(graph),
        "memory_steps": "DLQ_FOR_EVER" if graph.memory_steps > 1 << 31 else graph.memory_steps,
        "splits": [f"DLQ_{split.name}" for split in Split],
        "test": test,
        "test_samples": samples and array_definition("self_test_samples", samples),
        "test_ranges": literal(np.ravel(test.input_ranges)),
        "test_patterns": _patterns(test.patterns),
        "test_bytes": plan.arena_bytes
        + state.bytes
        + test.input_bytes
        + 4 * sum(p.size for p in graph.outputs),
        "literal": literal,
    }
    parts = {".h": "model.h", ".c": "model.c", "_coefficients.h": "coefficients.h"}
    return {bundle.name + ending: render(template, **values) for ending, template in parts.items()}
