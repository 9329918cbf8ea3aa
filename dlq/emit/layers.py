"""A program's layers, as dlq_file.h has them."""

from dlq.core.call import Params, Pointer, Records, Symbol, Table
from dlq.core.component import constants, registry
from dlq.core.fixed import ceil_div
from dlq.core.graph import Graph, Tensor
from dlq.core.offsets import can_shift, leeways, writers
from dlq.core.program import Buffer, Program
from dlq.emit.text import comment, words

_LONGEST_NAME = 40


def _describe(tensor: Tensor) -> str:
    number_format = "float" if tensor.exponent is None else f"* 2^{tensor.exponent}"
    return f"{'x'.join(map(str, tensor.shape))} {number_format}"


def _can_saturate_shifted(graph: Graph, number: int) -> bool:
    leeway = leeways(graph)[number]
    return can_shift(graph, number) and bool(leeway.watch(leeway.least))


def _leeway(program: Program, number: int) -> Params:
    graph, call = program.graph, program.calls[number]
    kernel, leeway = registry()[call.kernel], leeways(graph)[number]
    fields: Params = dict(zip(("low", "high"), leeway.limits, strict=True))
    if can_shift(graph, number) and kernel.stand_in:
        fields["shifted"] = Symbol(call.stand_in or kernel.stand_in)
        fields["least_shift"] = call.least_shift
    if can_shift(graph, number) and kernel.measure and graph.nodes[number].op.is_measured:
        fields["measure"] = Symbol(kernel.measure)
    fields |= {name: getattr(leeway, name) for name in ("least", "most", "low_until", "high_until")}
    return fields | {"growth": Symbol(f"DLQ_GROWS_{leeway.growth.name}")}


def _in_arena(buffer: Buffer, start: int = 0) -> Params:
    place = {"offset": buffer.offset + start, "block_offset": buffer.block_offset + start}
    return {"home": Symbol("DLQ_IN_ARENA"), "block": buffer.block} | place


def _operands(program: Program, number: int, identifier: str) -> list[Params]:
    graph, node, call = program.graph, program.graph.nodes[number], program.calls[number]
    names, no_layer = (*node.inputs, node.output), constants()["DLQ_NO_LAYER"]
    row_sizes, operands = [*(reads.row_size for reads in call.reads), call.row_size], []
    for name, row_size, writer in zip(
        names, row_sizes, [*writers(graph)[number], number], strict=True
    ):
        tensor, index = graph.tensors[name], no_layer if writer < 0 else writer
        rows = ceil_div(tensor.size, row_size)
        if tensor.data is not None:
            table = Table(
                tensor.data,
                "",
                _describe(tensor),
                program.chip.alignment,
                name=f"{identifier}_input",
            )
            place, index = {"home": Symbol("DLQ_IN_FILE"), "offset": table}, no_layer
        elif ring := graph.ring_tensors.get(name):
            place = {"home": Symbol("DLQ_IN_STATE"), "offset": program.state_layout.offsets[ring]}
        elif name == node.output and (part := program.parts.get(number)):
            place = _in_arena(program.homes[name], part.start * tensor.item_bytes)
            row_size = part.pixel_step * call.box[1] or row_size
        elif buffer := program.homes.get(name):
            place, rows = _in_arena(buffer), buffer.ring_rows or rows
        else:
            side, ports = (
                ("OUTPUT", graph.outputs) if name == node.output else ("INPUT", graph.inputs)
            )
            place, index = {"home": Symbol(f"DLQ_IN_{side}")}, [p.tensor for p in ports].index(name)
        operands.append(
            place | {"index": index, "row_bytes": row_size * tensor.item_bytes, "row_count": rows}
        )
    if scratch := program.scratch.get(number):
        cores = program.chip.cores
        rest = {"index": no_layer, "row_bytes": scratch.bytes // cores, "row_count": cores}
        operands.append(_in_arena(scratch) | rest)
    return operands


def _is_plain(operand: Params) -> bool:
    home = operand["home"].name
    return home == "DLQ_IN_ARENA" or (
        home in ("DLQ_IN_INPUT", "DLQ_IN_OUTPUT") and not operand["index"]
    )


def _layer(program: Program, number: int, leeway: Pointer, listed: list[Params]) -> Params:
    graph, node, call = program.graph, program.graph.nodes[number], program.calls[number]
    identifier, site = f"layer{number}_{words(node.name).lower()}".rstrip("_"), graph.site(node)
    shapes = f"{', '.join(map(_describe, site.inputs))} -> {_describe(site.output)}"
    note = f"{comment(node.name)}: {node.op.kind}, {shapes}"
    operands, is_fast = _operands(program, number, identifier), number in program.plan.layers_in_ram
    tile, runtime_watch = program.plan.tiles[number], 0 if call.watches_itself else call.watch
    is_plain = tile == call.box and len(operands) == 2 and all(map(_is_plain, operands))
    flags = {
        "DLQ_PLAIN": is_plain and not (runtime_watch or is_fast or program.plan.is_copied),
        "DLQ_ONE_TILE": tile == call.box,
        "DLQ_HAS_SCRATCH": number in program.scratch,
        "DLQ_FAST": is_fast,
        "DLQ_AMONG_OTHERS": program.is_among_others(number),
    }
    # A layer often reads what the one before it wrote, and the two then share that entry.
    listed += operands[1:] if listed[-1:] == operands[:1] else operands
    can_saturate = call.watch or _can_saturate_shifted(graph, number)
    return {
        "kernel": Symbol(call.kernel),
        "name": node.name[-_LONGEST_NAME:] if can_saturate else "",
        "leeway": leeway,
        "operands": Records("dlq_operand", listed, "operands", len(listed) - len(operands)),
        "params": Pointer(call.struct, call.params, identifier, note, is_fast),
        "input_count": len(node.inputs),
        "kernel_watch": call.watch if call.watches_itself else 0,
        "runtime_watch": runtime_watch,
        "flags": sum(constants()[name] for name, is_set in flags.items() if is_set),
        "channel_step": call.channel_step,
        **dict(zip(("tile_rows", "tile_columns", "tile_channels"), tile, strict=True)),
        "columns": call.box[1],
        "channels": call.box[2],
    }


def layer_records(program: Program) -> Records:
    shared: dict[str, Pointer] = {}
    entries: list[Params] = []
    operands: list[Params] = []
    for number in range(len(program.calls)):
        leeway = Pointer("dlq_leeway", _leeway(program, number), f"leeway{len(shared)}")
        entries.append(_layer(program, number, shared.setdefault(repr(leeway), leeway), operands))
    return Records("dlq_layer", entries, "layers")
