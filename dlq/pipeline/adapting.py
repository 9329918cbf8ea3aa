"""Gives data whose meaning depends on the model, such as a table's columns, the model's shape."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dlq.core.fixed import Array
from dlq.core.graph import Graph, port_offsets
from dlq.core.sound import SoundInput
from dlq.core.table import TableInput, TableOptions
from dlq.data.needs import Needs
from dlq.data.recordings import Recordings, stated_layout
from dlq.data.sources import Data, Feed, Source, Targets, open_source
from dlq.measure.classes import find_classifier
from dlq.pipeline.hearing import compute_features
from dlq.quantizer import states


def _needs(graph: Graph, class_names: Sequence[str], known: TableInput | None = None) -> Needs:
    inputs = tuple(port for port in states.mark_pairs(graph).inputs if not port.is_state)
    if known and len(known.features) * known.window == port_offsets(graph.inputs)[-1]:
        inputs = graph.inputs  # its table also gave what calibration then took for a state
    classifier = find_classifier(graph)
    is_classifier = bool(class_names or (classifier and classifier.gives_probabilities))
    count = classifier.count if classifier else 0
    return Needs(inputs, graph.outputs, count, tuple(class_names), is_classifier)


def adapt_source(
    source: Source,
    graph: Graph,
    class_names: Sequence[str],
    known: TableInput | None,
    sound: SoundInput | None = None,
) -> Source:
    """The source with a feed for each input. One that needs no adapter stays as it is."""
    if source.sounds and not source.feeds:
        return compute_features(source, graph, sound)
    if not source.tables or source.feeds:
        return source
    needs = _needs(graph, class_names, known)
    recordings = Recordings(source.tables, source.file_labels, needs, source.options, known)

    def reader(start: int, size: int) -> Callable[[Sequence[int]], Array]:
        return lambda at: recordings.read(at)[:, start : start + size]

    feeds = {
        port.name: Feed(recordings.count, reader(start, port.size))
        for port, start in zip(needs.inputs, port_offsets(needs.inputs), strict=False)
    }
    names = tuple(map(str, recordings.layout.targets))
    labels = Targets(recordings.targets, tuple(recordings.words), names)
    return replace(source, feeds=feeds, labels=labels, recordings=recordings)


def calibration_source(
    data: Data | None,
    graph: Graph,
    class_names: Sequence[str],
    options: TableOptions,
    sound: SoundInput | None = None,
) -> tuple[Source | None, TableInput | None]:
    """The data, and what the model is to remember about tables."""
    source = None if data is None else open_source(data, options, insists=False)
    source = source and adapt_source(source, graph, class_names, None, sound)
    if source and source.recordings:
        return source, source.recordings.layout
    if source and source.pictures:
        options = replace(options, target=None)  # it named the labels' column
    return source, stated_layout(_needs(graph, class_names), options)
