"""A quantized model as the bytes of NAME.bin. dlq_file.h has the layout."""

import zlib
from dataclasses import dataclass

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.call import Params, Pointer, Records, Symbol, Table
from dlq.core.component import constants, layout_of, registry
from dlq.core.graph import Port
from dlq.core.program import Program
from dlq.core.table import TableInput
from dlq.emit.head import head_params
from dlq.emit.layers import layer_records
from dlq.emit.linking import Linker
from dlq.emit.reading import SUMMED_FROM
from dlq.emit.self_test import SelfTest, expected_self_test
from dlq.emit.sound import sound_params, text_records
from dlq.ops.boundary import Read
from dlq.schedule.checking import is_plan_valid


@dataclass(frozen=True)
class ModelFile:
    content: bytes
    header: Pointer
    linker: Linker


def _port(port: Port) -> Params:
    shape = Table(np.array(port.shape, np.int32), is_shared=True)
    return {"name": port.name, "size": port.size, "shape": shape, "rank": len(port.shape)}


def _ports(bundle: Bundle, test: SelfTest) -> Records:
    graph, entries = bundle.graph, []
    for port, (low, high), pattern in zip(
        graph.inputs, test.input_ranges, test.patterns, strict=True
    ):
        read = graph.readers[port.tensor][0].op
        entries.append(_port(port) | {"low": float(low), "high": float(high)})
        if isinstance(read, Read):
            entries[-1]["quiet_below"] = float(read.quiet_below)
        if pattern is not None:
            entries[-1] |= {"pattern": Table(pattern), "pattern_count": len(pattern)}
    return Records("dlq_port", [*entries, *map(_port, graph.outputs)], "ports")


def _expectation(program: Program, test: SelfTest) -> Params:
    memory = program.plan.arena_bytes + program.state_layout.bytes + test.input_bytes
    fields: Params = {"bytes": memory + 4 * sum(port.size for port in program.graph.outputs)}
    for name in (
        "watched_layer",
        "watched_checksum",
        "checksum",
        "sample_step",
        "tolerance",
        "pixel_mask",
    ):
        fields[name] = getattr(test, name)
    return fields if test.samples is None else fields | {"samples": Table(test.samples)}


def _readings(table: TableInput) -> Params:
    count = len(table.features)
    steps = (1, table.window) if table.is_by_feature else (count, 1)
    fields = {"names": text_records(table.feature_names), "feature_count": count}
    fields |= {"window": table.window, "hop": table.hop}
    return fields | dict(zip(("time_step", "feature_step"), steps, strict=True))


def _ends(bundle: Bundle) -> Params:
    ends = bundle.ends
    fields: Params = {
        "image_input": -1,
        "labels": text_records(ends.labels),
        "label_count": len(ends.labels),
    }
    if image := ends.image:
        fields |= {"image_input": image.port, "image_channels": image.channels}
        fields |= {"image_width": image.width, "image_height": image.height}
    if ends.sound:
        fields["sound"] = sound_params(ends.sound, bundle.graph.outputs, ends.labels)
    if ends.table:
        fields["readings"] = _readings(ends.table)
    if ends.head:
        fields["head"] = head_params(bundle, ends.head)
    return fields


def _state(program: Program) -> Params:
    if not (layout := program.state_layout).bytes:
        return {}
    rings = [
        {"offset": offset, "slots": ring.past.size // ring.newest.size + 1}
        for ring, offset in layout.offsets.items()
    ]
    steps = program.graph.memory_steps
    return {
        "state_bytes": layout.bytes,
        "rings": Records("dlq_ring_place", rings),
        "ring_count": len(rings),
        "memory_steps": Symbol("DLQ_FOR_EVER") if steps > 1 << 31 else steps,
        "with_state": Symbol("dlq_run_with_state"),
    }


def link_model(bundle: Bundle, model_id: int = 0) -> ModelFile:
    """The id is that of the model's stored record."""
    program, graph, plan = bundle.program, bundle.graph, bundle.program.plan
    assert is_plan_valid(program)
    test = expected_self_test(program, bundle.ends.image, bundle.input_ranges)
    steps = np.array([tuple(vars(step).values()) for step in plan.steps], layout_of("dlq_step"))
    fields: Params = {
        "magic": Symbol("DLQ_MAGIC"),
        "layout": constants()["DLQ_LAYOUT"],
        "id": model_id,
        "name": bundle.name,
        "chip": program.chip.name,
        "ports": _ports(bundle, test),
        "input_count": len(graph.inputs),
        "output_count": len(graph.outputs),
        "arena_bytes": plan.arena_bytes,
        "alignment": program.chip.alignment,
        "block_bytes": Table(np.array(plan.block_bytes, np.uint32)),
        "block_count": len(plan.block_bytes),
        "internal_blocks": len(plan.block_bytes) - plan.psram_blocks,
        "is_copied": plan.is_copied,
        "has_lane_shifts": program.chip.lanes > program.chip.arithmetic.lanes,
        **_state(program),
        "steps": Table(steps, "dlq_step", "layer, first row, rows, and how two cores share them"),
        "step_count": len(steps),
        "layers": layer_records(program),
        "layer_count": len(graph.nodes),
        **_ends(bundle),
        "self_test": _expectation(program, test),
    }
    header, linker = Pointer("dlq_file", fields, "file"), Linker()
    linker.place(header, "")
    places = [[registry()[n].place if n else 0 for n in (s.name, s.twin)] for s in linker.imports]
    imports = Table(np.array(list(map(tuple, places)), layout_of("dlq_import")), "dlq_import")
    linker.place(imports, "file_imports")
    linker.finish()
    main, fast = (section.size for section in linker.sections)
    header |= {
        "imports": imports,
        "import_count": len(places),
        "fast_at": main,
        "bytes": main + fast,
    }
    unsummed = linker.to_bytes()
    header["checksum"] = checksum = zlib.crc32(unsummed[SUMMED_FROM:])
    return ModelFile(unsummed[:4] + checksum.to_bytes(4, "little") + unsummed[8:], header, linker)
