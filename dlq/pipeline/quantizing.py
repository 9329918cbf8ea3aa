"""From an ONNX file to a planned int16 model."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.chip import Chip
from dlq.core.errors import DlqError
from dlq.core.graph import Graph, Node
from dlq.core.program import Program
from dlq.core.sound import SoundInput
from dlq.data.labels import read_class_names
from dlq.data.made_up_sounds import extreme_sound, ordinary_sound
from dlq.data.manifests import find_manifest
from dlq.data.sources import Source
from dlq.measure.classes import find_classifier
from dlq.ops.conv import Conv
from dlq.passes.join_layers import join_slopes
from dlq.pipeline.adapting import calibration_source
from dlq.pipeline.detecting import (
    class_labels,
    detection_settings,
    keep_outputs,
    settle_head,
    usual_picture,
)
from dlq.pipeline.hearing import feature_range, heard
from dlq.pipeline.importing import import_model
from dlq.pipeline.inputs import Inputs, Usual, settle_inputs
from dlq.pipeline.options import QuantizeOptions
from dlq.pipeline.scaling_check import check_scaling
from dlq.pipeline.sound_input import settle_sound
from dlq.pipeline.streams import as_stream, folded_to_fit, kept_pairs
from dlq.pipeline.tuning import choose_weights, tune, weight_notes
from dlq.quantizer.quantizing import Goal, quantize_graph
from dlq.quantizer.sampling import split
from dlq.schedule.cost import estimate
from dlq.schedule.fitting import fit
from dlq.schedule.planner import Planner


def class_names(graph: Graph, given: str | os.PathLike[str] | Sequence[str]) -> tuple[str, ...]:
    is_file = isinstance(given, str | os.PathLike)
    names = read_class_names(Path(given)) if is_file else tuple(given)  # type: ignore[arg-type]
    classifier = find_classifier(graph)
    if not names or (classifier and len(graph.outputs) == 1 and len(names) != classifier.count):
        expected = f", but the model has {classifier.count} classes" if classifier else ""
        raise DlqError(f"--labels gives {len(names)} names{expected}; put one name on each line")
    return names


def _in_single_precision(graph: Graph) -> Graph:
    """Folding is done, and float32 halves what the weights take from here on."""

    def narrowed(node: Node) -> Node:
        if not isinstance(node.op, Conv):
            return node
        return replace(node, op=replace(node.op, weights=node.op.weights.astype(np.float32)))

    return replace(graph, nodes=tuple(map(narrowed, graph.nodes)))


def _unstreamed_cost(graph: Graph, chip: Chip) -> tuple[int, int]:
    plan = Planner(graph, chip).unstreamed
    return sum(estimate(Program(graph, plan, chip)).cycles), plan.arena_bytes


def _settle(
    graph: Graph, options: QuantizeOptions, sound: SoundInput | None, usual: Usual | None
) -> Inputs:
    if not sound:
        return settle_inputs(graph, options, usual=usual)
    if options.mean is not None or options.std is not None or options.color or options.fit:
        raise DlqError(
            "--mean, --std, --color and --fit are for pictures. For sound, add mean= and std= to "
            "--audio"
        )
    ordinary, extreme = (
        heard(Source("a made-up sound", sounds=[make(sound.rate)]), graph, sound)
        for make in (ordinary_sound, extreme_sound)
    )
    options = replace(options, input_range=options.input_range or feature_range(sound, extreme))
    return settle_inputs(graph, options, ordinary)


def quantize_model(path: Path, options: QuantizeOptions, progress: Callable[[str], None]) -> Bundle:
    ram_limit, board = options.ram_limit_bytes, options.described_board
    imported = import_model(path, options)
    hears = bool(options.audio or find_manifest(path))
    pairs = kept_pairs(imported.graph, options.state_pairs, keeps_all=hears)
    imported = replace(imported, graph=as_stream(_in_single_precision(imported.graph), pairs))
    labels = (
        imported.labels if options.labels is None else class_names(imported.graph, options.labels)
    )
    if detection := detection_settings(imported, options):
        labels = labels or imported.export.names
    sound, sound_notes = settle_sound(path, imported.graph, options.audio, labels)
    source, table = calibration_source(
        options.calibrate, imported.graph, labels, options.table, sound
    )
    if detection and pairs:
        raise DlqError("--detect takes one frame at a time, so the model cannot keep state")
    inputs = _settle(
        imported.graph.opened, replace(options, calibrate=source), sound, usual_picture(detection)
    )
    head = settle_head(detection, imported, inputs, labels) if detection else None
    if head:
        labels = class_labels(head, labels, are_given=options.labels is not None)

    graph, label_notes = inputs.graph, () if head else check_scaling(inputs, source, labels)
    if options.stream:
        graph = folded_to_fit(graph, board.chip, ram_limit or board.largest_block)
    graph, tuning_notes = tune(graph, board.chip, options)
    samples = split(graph, inputs.samples, is_synthetic=options.calibrate is None)
    goal = Goal(
        board.chip,
        head,
        options.min_snr if options.weights == 8 else options.least_db,
        lambda source: choose_weights(source, board, options.weights, samples.steering),
        progress,
    )
    quantized = quantize_graph(graph, samples, goal)
    accuracy, notes = quantized.accuracy, sound_notes + inputs.notes + label_notes + tuning_notes
    notes += weight_notes(quantized, is_minimum_given=options.min_snr is not None)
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
            "accuracy on real data is unchecked. Calibrate with more samples: 32 or more.",
        )

    graph, reference = quantized.best.graph, quantized.best.reference
    if options.fuse:
        graph, reference = join_slopes(graph, reference, board.chip)
    if head:
        graph, reference = map(keep_outputs, (graph, reference))
    program, verdict = fit(
        graph.closed(),
        board,
        ram_limit,
        options.stream,
        options.fast_weights_bytes or 0,
    )
    return Bundle(
        imported.name,
        imported.onnx,
        reference.closed(),
        program,
        inputs.image,
        inputs.ranges[: len(program.graph.inputs)],
        labels,
        accuracy,
        verdict,
        notes,
        original=imported.original,
        table=table,
        sound=sound,
        head=head,
    )
