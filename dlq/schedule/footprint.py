"""Estimates of the flash and IRAM that a model takes."""

from dataclasses import astuple

from dlq.chips.costs import COSTS
from dlq.core.call import Call, Symbol, Table, leaves
from dlq.core.chip import Chip
from dlq.core.component import Code, Function, layout_of, registry
from dlq.core.program import Program

_RUNTIME_CODE = Code(1200, 1700, idle=2600)
_STAND_IN_CODE = Code(idle=450)
_VECTOR_PATH_CODE = Code(flash=350)  # in a kernel that has one beside its scalar one


def _placed(function: Function, chip: Chip) -> Code:
    is_in_flash = chip.has_vectors and function.kind == "ON_MAC16"
    return Code(flash=function.code.iram) if is_in_flash else function.code


def code_bytes(program: Program) -> Code:
    calls, functions = program.calls, registry()
    symbols = {leaf.name for c in calls for leaf in leaves(c.params) if isinstance(leaf, Symbol)}
    names = {call.kernel for call in calls} | (symbols & functions.keys())
    parts = [_RUNTIME_CODE, *(_placed(functions[name], program.chip) for name in names)]
    stand_ins = {call.stand_in or functions[call.kernel].stand_in for call in calls}
    parts += [_STAND_IN_CODE] * len(stand_ins - {""})
    costs = program.chip.kernel_costs
    parts += [_VECTOR_PATH_CODE for name in names if costs.get(name) is not COSTS.get(name)]
    return Code(*map(sum, zip(*map(astuple, parts), strict=True)))


def table_bytes(call: Call) -> int:
    """A layer's constants, parameters and table entries."""
    operands = len(call.reads) + 1 + bool(call.scratch_bytes)
    entries = [call.struct, "dlq_layer", *["dlq_operand"] * operands]
    return call.constant_bytes + sum(layout_of(entry).itemsize for entry in entries)


def constant_bytes(program: Program) -> int:
    tensors = [tensor for tensor in program.graph.tensors.values() if tensor.data is not None]
    tables = [leaf for c in program.calls for leaf in leaves(c.params) if isinstance(leaf, Table)]
    copies = {table.sharing_key: table.bytes for table in tables}
    return (
        sum(table_bytes(call) - call.constant_bytes for call in program.calls)
        + sum(copies.values())
        + sum(tensor.size * tensor.item_bytes for tensor in tensors)
        + layout_of("dlq_step").itemsize * len(program.plan.steps)
    )


def flash_bytes(program: Program) -> int:
    """Constants and code. IRAM code is stored in flash too."""
    code = code_bytes(program)
    return constant_bytes(program) + code.iram + code.flash + code.idle


def static_ram_bytes(program: Program) -> int:
    return sum(program.calls[layer].constant_bytes for layer in program.plan.layers_in_ram)
