"""Estimates of the flash and IRAM that a model takes."""

from dataclasses import astuple

from dlq.chips.kernels import (
    CURVE_CODE,
    LAYER_BYTES,
    LOOP_CODE,
    OPERAND_BYTES,
    RUNTIME_CODE,
    SHIFTED_CODE,
    STEP_BYTES,
)
from dlq.core.call import Call, Symbol, Table, leaves
from dlq.core.chip import Code
from dlq.core.program import Program


def code_bytes(program: Program) -> Code:
    calls = program.calls
    symbols = {leaf.name for c in calls for leaf in leaves(c.params) if isinstance(leaf, Symbol)}
    kernels = {call.kernel for call in calls} | (symbols & program.chip.kernels.keys())
    parts = [RUNTIME_CODE, *(program.chip.kernels[name].code for name in kernels)]
    parts += [
        next((LOOP_CODE[part] for part in LOOP_CODE if part in name), Code()) for name in symbols
    ]
    parts += [CURVE_CODE for name in symbols if name.startswith("dlq_curve_")]
    shifted = {program.chip.kernels[call.kernel].shifted for call in calls} - {""}
    parts += [SHIFTED_CODE] * len(shifted)
    return Code(*map(sum, zip(*map(astuple, parts), strict=True)))


def table_bytes(call: Call) -> int:
    """A layer's constants, parameters and table entries."""
    operands = len(call.reads) + 1 + bool(call.scratch_bytes)
    fields = sum(1 for _ in leaves(call.params))
    return call.constant_bytes + 4 * fields + LAYER_BYTES + OPERAND_BYTES * operands


def constant_bytes(program: Program) -> int:
    tensors = [tensor for tensor in program.graph.tensors.values() if tensor.data is not None]
    tables = [leaf for c in program.calls for leaf in leaves(c.params) if isinstance(leaf, Table)]
    copies = {table.sharing_key: table.bytes for table in tables}
    return (
        sum(table_bytes(call) - call.constant_bytes for call in program.calls)
        + sum(copies.values())
        + sum(tensor.size * tensor.item_bytes for tensor in tensors)
        + STEP_BYTES * len(program.plan.steps)
    )


def flash_bytes(program: Program) -> int:
    """Constants and code. IRAM code is stored in flash too."""
    code = code_bytes(program)
    return constant_bytes(program) + code.iram + code.flash + code.idle


def static_ram_bytes(program: Program) -> int:
    return sum(program.calls[layer].constant_bytes for layer in program.plan.layers_in_ram)
