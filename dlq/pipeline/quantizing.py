"""From an ONNX file to a planned int16 model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dlq.core.bundle import Bundle, Verdict
from dlq.core.chip import Chip
from dlq.core.errors import DlqError
from dlq.core.graph import Graph
from dlq.core.program import Program
from dlq.data.manifests import find_manifest
from dlq.passes.pair_rows import without_pairs
from dlq.pipeline import rewrites
from dlq.pipeline.ends import settle_ends
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import QuantizeOptions
from dlq.pipeline.streams import kept_pairs
from dlq.pipeline.weights import choose_weights, weight_notes
from dlq.quantizer.quantizing import Goal, quantize_graph
from dlq.quantizer.sampling import split
from dlq.schedule.estimate import estimate
from dlq.schedule.fitting import fit
from dlq.schedule.planner import Planner


def _unstreamed_cost(graph: Graph, chip: Chip) -> tuple[int, int]:
    plan = Planner(graph, chip).unstreamed
    return sum(estimate(Program(graph, plan, chip)).cycles), plan.arena_bytes


def _fit(graph: Graph, options: QuantizeOptions) -> tuple[Program, Verdict]:
    """Winograd's method needs more memory, and gains nothing where a layer makes one row a step."""
    fitted = partial(
        fit,
        board=options.described_board,
        ram_limit=options.ram_limit_bytes,
        may_stream=options.stream,
        fast_weights=options.fast_weights_bytes,
    )
    if (plain := without_pairs(graph)).nodes == graph.nodes:
        return fitted(graph)
    found = [fitted(plain)]
    with suppress(DlqError):
        found.append(fitted(graph))
        program = found[-1][0]
        if singles := {graph.nodes[s.layer].output for s in program.plan.steps if s.row_count == 1}:
            found.append(fitted(without_pairs(graph, singles)))
    return max(
        found,
        key=lambda f: (
            f[1].fits_flash,
            f[1].fits_ram,
            f[1].fits_internal_ram,
            -estimate(f[0]).total,
        ),
    )


def _lowered_minimum(minimum: float, options: QuantizeOptions) -> str:
    lowered = f"the minimum was lowered from {options.least_db:g} dB to {minimum:g}"
    if options.weights == 8:
        return (
            f"8-bit weights cost accuracy: {lowered}. An ordinary int8 conversion reaches about "
            "that here, or less. --min-snr sets it."
        )
    return (
        f"This model amplifies noise: {lowered}. Changing each pixel by one level moves the float "
        f"model's results about that much, or more. --min-snr {options.least_db:g} insists, and "
        "may be several times slower."
    )


def quantize_model(path: Path, options: QuantizeOptions, progress: Callable[[str], None]) -> Bundle:
    ram_limit, board = options.ram_limit_bytes, options.described_board
    imported = import_model(path, options)
    hears = bool(options.audio or find_manifest(path))
    known = imported.renamed
    named = {known.get(a, a): known.get(b, b) for a, b in options.state_pairs.items()}
    pairs = kept_pairs(imported.graph, named, keeps_all=hears)
    imported = replace(imported, graph=rewrites.prepare_streams(imported.graph, pairs))
    settled = settle_ends(path, imported, options)
    inputs, head = settled.inputs, settled.ends.head
    graph, tuning_notes = rewrites.tune(
        inputs.graph, board.chip, ram_limit or board.largest_block, options
    )
    samples = split(graph, inputs.samples, is_synthetic=options.calibrate is None)
    goal = Goal(
        board.chip,
        head,
        options.min_snr,
        options.weights == 8,
        lambda source: choose_weights(source, board, options.weights, samples.steering),
        progress,
    )
    quantized = quantize_graph(graph, samples, goal)
    accuracy, notes = quantized.accuracy, (*settled.notes, *tuning_notes)
    notes += weight_notes(quantized)
    if accuracy.min_snr_db < options.least_db:
        notes += (_lowered_minimum(accuracy.min_snr_db, options),)
    if accuracy.kept_in_float:
        after, before = (
            _unstreamed_cost(graph, board.chip)
            for graph in (quantized.best.graph, quantized.first.graph)
        )
        cycles, ram = np.subtract(after, before)
        accuracy = replace(accuracy, extra_cycles=int(cycles), extra_ram_bytes=int(ram))
    if accuracy.basis == "calibration":
        notes += (
            "The SNR is from samples that also calibrated "
            f"({accuracy.calibration_count} in all), so "
            "accuracy on real data is unchecked. Calibrate with more samples"
            + (": 32 or more." if accuracy.calibration_count < 32 else "."),
        )

    best = quantized.best.graph, quantized.best.reference
    graph, reference = rewrites.finish(best, board.chip, options.fuse, bool(head))
    program, verdict = _fit(graph, options)
    return Bundle(
        imported.name,
        imported.onnx,
        reference,
        program,
        settled.ends,
        inputs.ranges[: len(program.graph.inputs)],
        accuracy,
        verdict,
        notes,
        original=imported.original,
    )
