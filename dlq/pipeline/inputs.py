"""Settles what a model's inputs mean: whether one is a picture, and which samples calibrate it."""

from dataclasses import dataclass, replace

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Interval
from dlq.core.graph import Graph, Node, Port
from dlq.core.image import LETTERBOX_FILL, ImageInput
from dlq.core.samples import Samples
from dlq.core.scaling import Scaling, list_usual_scalings, recognise_scaling, scaling_of_range
from dlq.data.datasets import bind
from dlq.data.sources import Source, open_source
from dlq.ops.affine import Affine
from dlq.ops.boundary import Read
from dlq.pipeline.guessing import is_likely_picture, likely_range, picture_shape
from dlq.pipeline.options import Numbers, QuantizeOptions
from dlq.pipeline.rewrites import fuse
from dlq.quantizer import states
from dlq.quantizer.formats import token_count
from dlq.quantizer.quantizing import has_stated_ranges
from dlq.quantizer.synthetic import STATE_RANGE, Span, synthetic_samples

_SYNTHETIC_COUNT, _SAMPLES_FOR_RANGE = 32, 64


@dataclass(frozen=True)
class Inputs:
    graph: Graph  # with what its first layers must know
    image: ImageInput | None
    samples: Samples
    ranges: tuple[Interval, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Usual:
    """How a kind of model takes pictures, unless options, its file or its data say otherwise."""

    scaling: Scaling | None = None
    color: str = "rgb"
    fit: str = "stretch"


def _per_channel(values: Numbers, channels: int, name: str) -> tuple[float, ...]:
    array = np.atleast_1d(np.asarray(values, float))
    if len(array) not in (1, channels) or not np.isfinite(array).all():
        raise DlqError(f"--{name} takes one finite number, or one for each of {channels} channels")
    if name == "std" and (array <= 0).any():
        raise DlqError("--std must be above 0")
    return tuple(np.broadcast_to(array, channels).tolist())


def _given_scaling(options: QuantizeOptions, channels: int) -> Scaling:
    mean = _per_channel(0 if options.mean is None else options.mean, channels, "mean")
    std = _per_channel(1 if options.std is None else options.std, channels, "std")
    if max(std) < 1:
        raise DlqError(
            "--mean and --std are in 0..255 pixel units, and these look like fractions; "
            f"try {Scaling(*(tuple(255 * v for v in each) for each in (mean, std)))}"
        )
    return Scaling(mean, std)


def _scaling_of_data(graph: Graph, number: int, source: Source) -> Scaling | None:
    port, values = graph.inputs[number], bind(source, graph.inputs, None).spread(8)
    pictures = values.read(values.indices)[number]
    if port.channels_first:
        return recognise_scaling(np.moveaxis(pictures, 1, -1))
    return recognise_scaling(pictures if pictures.ndim == 4 else pictures[..., None])


def _find_image(
    graph: Graph, options: QuantizeOptions, source: Source | None, usual: Usual | None
) -> ImageInput | Port | None:
    """A port is one that may be a picture, but whose scaling nothing settles."""
    has_scaling = options.mean is not None or options.std is not None
    is_asked = has_scaling or bool(options.color or options.fit) or bool(source and source.pictures)
    is_asked, usual = is_asked or usual is not None, usual or Usual()
    candidates = [
        (number, port, shape)
        for number, port in enumerate(graph.inputs)
        if (shape := picture_shape(port)) and (is_asked or is_likely_picture(port))
    ]
    if not candidates and is_asked:
        shapes = ", ".join(f"{port.name!r} is {port.shape}" for port in graph.inputs)
        raise DlqError(
            f"pictures and image options need an input with 1 or 3 channels, but {shapes}"
        )
    if not candidates:
        return None
    number, port, (height, width, channels) = max(candidates, key=lambda c: c[1].size)
    color = options.color or ("gray" if channels == 1 else usual.color)
    if (color == "gray") != (channels == 1):
        raise DlqError(
            f"--color {color} does not suit {port.name!r}, which has {channels} channel(s)"
        )

    scaling = Scaling(port.pixel_mean, port.pixel_std) if port.pixel_std else None
    if has_scaling:
        scaling = _given_scaling(options, channels)
    if not scaling and source and not source.has_pixels:
        scaling = _scaling_of_data(graph, number, source)
    if not scaling and (span := _stated_range(graph, port)):
        scaling = scaling_of_range(span)
    if (scaling := scaling or usual.scaling) is None:
        choices = list_usual_scalings(channels, _stated_range(graph, port))
        if is_asked or (source and source.has_pixels):
            raise DlqError(
                f"nothing says how input {port.name!r} wants its pixels scaled, and a wrong guess "
                "would give wrong answers. Give --mean and --std as in training: a value is "
                f"(pixel - mean) / std. The usual ones are {choices}"
            )
        return replace(port, usual_scalings=choices)
    mean, std = (
        _per_channel(v, channels, n) for v, n in ((scaling.mean, "mean"), (scaling.std, "std"))
    )
    fit = options.fit or usual.fit
    if options.fill is not None and fit not in ("pad", "letterbox"):
        raise DlqError("--fill is for the margins of --fit letterbox and --fit pad")
    fill = LETTERBOX_FILL * (fit == "letterbox") if options.fill is None else int(options.fill)
    return ImageInput(number, height, width, port.channels_first, color, fit, mean, std, fill)


def _stated_range(graph: Graph, port: Port) -> Interval | None:
    return graph.tensors[graph.readers[port.tensor][0].output].span


def _known_range(
    graph: Graph, port: Port, image: ImageInput | None, options: QuantizeOptions
) -> Interval | None:
    if port.is_state:
        return STATE_RANGE
    if image and graph.inputs[image.port] is port:
        return Scaling(image.mean, image.std).limits
    if tokens := token_count(graph, graph.readers[port.tensor][0].output):
        return 0.0, tokens - 1.0
    return options.input_range or _stated_range(graph, port)


def _synthetic_range(graph: Graph, port: Port, known: Interval | None, is_loose: bool) -> Span:
    """A range that the user gave must fit. But ordinary values may lie in a small part of it."""
    if known and not is_loose:
        return known
    guess = likely_range(fuse(graph), port)
    if known and (np.ndim(guess[0]) == 0 or np.min(np.subtract(*guess[::-1])) > np.ptp(known) / 16):
        return known
    return (np.clip(guess[0], *known), np.clip(guess[1], *known)) if known else guess


def _with_image(graph: Graph, image: ImageInput) -> Graph:
    """The file's clamp on its input goes, if no pixel can pass it by more than a level."""
    (read,) = graph.readers[graph.inputs[image.port].tensor]
    assert isinstance(read.op, Read)
    (low, high), level = Scaling(image.mean, image.std).limits, 1 / min(image.std)
    idle = {
        node.output: read.output
        for node in graph.readers[read.output]
        if isinstance(op := node.op, Affine) and op.only_clamps and graph.tensors[node.output].span
        if op.limits[0] - level <= low and high <= op.limits[1] + level
    }
    nodes = [
        replace(node, op=read.op.with_image(image))
        if node is read
        else replace(node, inputs=tuple(idle.get(name, name) for name in node.inputs))
        for node in graph.nodes
    ]
    return graph.with_nodes(nodes)


def _with_input_facts(graph: Graph, options: QuantizeOptions) -> Graph:
    def informed(node: Node) -> Node:
        is_state = any(port.fed_by and port.tensor == node.inputs[0] for port in graph.inputs)
        if not isinstance(op := node.op, Read) or is_state:
            return node
        stated = max(map(abs, options.input_range or (0.0,)))
        return replace(node, op=replace(op, must_hold=max(op.must_hold, stated)))

    return replace(graph, nodes=tuple(map(informed, graph.nodes)))


def _measured_ranges(samples: Samples) -> list[Interval]:
    batches = samples.spread(_SAMPLES_FOR_RANGE).batches(8)
    ends = [[(x.min(), x.max()) for x in batch] for batch in batches]
    return [(float(each.min()), float(each.max())) for each in np.swapaxes(ends, 0, 1)]


def _uncalibrated_note(graph: Graph, ranges: list[Interval], is_given: bool) -> str:
    spans = " and ".join(
        f"{low:.3g}..{high:.3g}"
        for port, (low, high) in zip(graph.inputs, ranges, strict=True)
        if not port.is_state
    )
    return (
        f"Uncalibrated: ranges come from synthetic inputs over {spans}"
        f"{'' if is_given else ', which is assumed (set it with --input-range LO,HI)'}. "
        "Accuracy on real data is unchecked. To do better, pass --calibrate with 32 or more real "
        "samples."
    )


def _lacking(graph: Graph, source: Source) -> set[str]:
    """The inputs that the data plainly leaves out."""
    if source.is_positional:
        return {port.name for port in graph.inputs[len(source.arrays) :]}
    unnamed = [
        port.name for port in graph.inputs if port.name not in (*source.arrays, *source.feeds)
    ]
    return set(unnamed[len(unnamed) == len(graph.inputs) :])


def settle_inputs(
    graph: Graph, options: QuantizeOptions, sound: Source | None = None, usual: Usual | None = None
) -> Inputs:
    """`sound` is given for a model that hears, and stands in for calibration data."""
    source = None if options.calibrate is None else open_source(options.calibrate)
    graph = states.mark_pairs(graph, _lacking(graph, source) if source else set())
    found, notes = None if sound else _find_image(graph, options, source, usual), []
    image = found if isinstance(found, ImageInput) else None
    if isinstance(found, Port):
        ports = (found if port.name == found.name else port for port in graph.inputs)
        graph = replace(graph, inputs=tuple(ports))
        notes.append(
            f"If {found.name!r} is a picture, give --mean and --std to get an entry point for "
            f"frames. The usual ones are {found.usual_scalings}."
        )
    if image:
        graph = _with_image(graph, image)
    if source:
        samples = bind(source, graph.inputs, image)
    else:
        known = [_known_range(graph, port, image, options) for port in graph.inputs]
        spans = [
            _synthetic_range(graph, port, own, is_loose=own is options.input_range and not sound)
            for own, port in zip(known, graph.inputs, strict=True)
        ]
        samples = synthetic_samples(graph, spans, _SYNTHETIC_COUNT)
        ranges = [(float(np.min(low)), float(np.max(high))) for low, high in spans]
        samples = bind(sound, graph.inputs, None) if sound else samples
        if not has_stated_ranges(graph):
            notes.append(_uncalibrated_note(graph, ranges, all(known)))
    graph = states.mark_settling_pairs(graph, samples)
    samples = states.with_states_fed_back(graph, samples, is_synthetic=not source)
    if source or sound:
        ranges = _measured_ranges(samples)
    elif any(port.is_state and port.fed_by for port in graph.inputs):
        both = zip(graph.inputs, _measured_ranges(samples), ranges, strict=True)
        ranges = [measured if port.is_state else assumed for port, measured, assumed in both]
    return Inputs(_with_input_facts(graph, options), image, samples, tuple(ranges), tuple(notes))
