"""Settles what a model's inputs and outputs mean: from options, from its file, or from the data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dlq.core.ends import Ends
from dlq.core.errors import DlqError
from dlq.core.graph import Graph
from dlq.core.sound import SoundInput
from dlq.data.labels import read_class_names
from dlq.data.made_up_sounds import extreme_sound, ordinary_sound
from dlq.data.sources import Source
from dlq.measure.classes import find_classifier
from dlq.pipeline.adapting import calibration_source
from dlq.pipeline.detecting import class_labels, detection_settings, settle_head, usual_picture
from dlq.pipeline.hearing import compute_features, feature_range
from dlq.pipeline.importing import Imported
from dlq.pipeline.inputs import Inputs, Usual, settle_inputs
from dlq.pipeline.options import QuantizeOptions
from dlq.pipeline.scaling_check import check_scaling, names_of_folders
from dlq.pipeline.sound_input import settle_sound


@dataclass(frozen=True)
class Settled:
    ends: Ends
    inputs: Inputs
    notes: tuple[str, ...]


def class_names(graph: Graph, given: str | os.PathLike[str] | Sequence[str]) -> tuple[str, ...]:
    is_file = isinstance(given, str | os.PathLike)
    names = read_class_names(Path(given)) if is_file else tuple(given)  # type: ignore[arg-type]
    classifier = find_classifier(graph)
    if not names or (classifier and len(graph.outputs) == 1 and len(names) != classifier.count):
        expected = f", but the model has {classifier.count} classes" if classifier else ""
        raise DlqError(f"--labels gives {len(names)} names{expected}; put one name on each line")
    return names


def _settle_inputs(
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
        compute_features(Source("a made-up sound", sounds=[make(sound.rate)]), graph, sound)
        for make in (ordinary_sound, extreme_sound)
    )
    options = replace(options, input_range=options.input_range or feature_range(sound, extreme))
    return settle_inputs(graph, options, ordinary)


def settle_ends(path: Path, imported: Imported, options: QuantizeOptions) -> Settled:
    graph = imported.graph
    labels = imported.labels if options.labels is None else class_names(graph, options.labels)
    if detection := detection_settings(imported, options):
        labels = labels or imported.export.names
    sound, notes = settle_sound(path, graph, options.audio, labels)
    source, table = calibration_source(options.calibrate, graph, labels, options.table, sound)
    if detection and graph.keeps_state:
        raise DlqError("--detect takes one frame at a time, so the model cannot keep state")
    with_data = replace(options, calibrate=source)
    inputs = _settle_inputs(graph.opened, with_data, sound, usual_picture(detection))
    head, notes = None, notes + inputs.notes
    if detection:
        head = settle_head(detection, imported, inputs, labels)
        labels = class_labels(head, labels, are_given=options.labels is not None)
    else:
        notes += check_scaling(inputs, source, labels)
        if not labels:
            labels, more = names_of_folders(inputs, source)
            notes += more
    return Settled(Ends(inputs.image, sound, table, head, labels), inputs, notes)
