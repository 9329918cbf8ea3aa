"""Estimates of the flash and IRAM that a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlq.core.call import Call, Symbol, leaves
from dlq.core.program import Program

_STEP_BYTES, _LAYER_BYTES, _OPERAND_BYTES = 8, 36, 24


@dataclass(frozen=True)
class CodeBytes:
    iram: int
    flash: int


# Rounded from Xtensa GCC 14 at -O2, with what each name pulls in.
_RUNTIME = CodeBytes(1000, 1500)
_OTHER_KERNEL = CodeBytes(0, 600)
_CODE = {
    "dlq_conv_q16": CodeBytes(1600, 0),
    "dlq_depthwise_q16": CodeBytes(600, 0),
    "dlq_read_image": CodeBytes(2600, 0),
    "dlq_quantize": CodeBytes(700, 150),
    "dlq_max_pool_q16": CodeBytes(1100, 0),
    "dlq_average_pool_q16": CodeBytes(700, 0),
    "dlq_conv_real": CodeBytes(1000, 0),
    "DLQ_DOTS_PACKED": CodeBytes(400, 0),
    "DLQ_DOTS_NARROW": CodeBytes(400, 0),
    "DLQ_DOTS_WIDE": CodeBytes(1100, 0),
    "DLQ_DOTS_LONG": CodeBytes(200, 0),
    "DLQ_TAPS_NARROW": CodeBytes(450, 0),
    "DLQ_TAPS_WIDE": CodeBytes(500, 0),
}


def code_bytes(calls: Sequence[Call]) -> CodeBytes:
    kernels = {call.kernel for call in calls}
    symbols = {leaf.name for c in calls for leaf in leaves(c.params) if isinstance(leaf, Symbol)}
    parts = [_RUNTIME, *(_CODE[name] for name in (kernels | symbols) & _CODE.keys())]
    for name in kernels - _CODE.keys():
        is_in_flash = name.endswith(("_real", "softmax_q16"))
        parts.append(_OTHER_KERNEL if is_in_flash else CodeBytes(450, 0))
    parts += [CodeBytes(0, 900) for name in symbols if name.startswith("dlq_curve_")]
    return CodeBytes(sum(part.iram for part in parts), sum(part.flash for part in parts))


def table_bytes(call: Call) -> int:
    """A layer's constants, parameters and table entries."""
    operands = len(call.reads) + 1 + bool(call.scratch_bytes)
    fields = sum(1 for _ in leaves(call.params))
    return call.constant_bytes + 4 * fields + _LAYER_BYTES + _OPERAND_BYTES * operands


def constant_bytes(program: Program) -> int:
    tensors = [tensor for tensor in program.graph.tensors.values() if tensor.data is not None]
    return (
        sum(map(table_bytes, program.calls))
        + sum(tensor.size * tensor.item_bytes for tensor in tensors)
        + _STEP_BYTES * len(program.plan.steps)
    )


def flash_bytes(program: Program) -> int:
    """Constants and code. IRAM code is stored in flash too."""
    code = code_bytes(program.calls)
    return constant_bytes(program) + code.iram + code.flash
