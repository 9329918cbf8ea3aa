"""Settles what --detect means for one model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.head import KINDS, Head
from dlq.core.image import ImageInput
from dlq.core.scaling import BYTES, SIGNED, UNIT
from dlq.frontend.ultralytics import Export
from dlq.pipeline.evidence import Evidence
from dlq.pipeline.heads import READERS
from dlq.pipeline.importing import Imported
from dlq.pipeline.inputs import Inputs, Usual
from dlq.pipeline.options import QuantizeOptions
from dlq.pipeline.settings import Settings

# How each kind's own trainer prepares pictures. FOMO and SSD have many trainers.
_USUAL = {
    "yolo": Usual(UNIT, fit="letterbox"),
    "yunet": Usual(BYTES, "bgr", "pad"),
    "fastestdet": Usual(UNIT, "bgr"),
    "blazeface": Usual(SIGNED),
    "movenet": Usual(fit="letterbox"),
}
_TRIAL_SAMPLES, _MOST_BOXES = 2, 1000


def detection_settings(imported: Imported, options: QuantizeOptions) -> Settings | None:
    text = options.detect or ("ssd" if imported.post_processing else None)
    return None if text is None else Settings("--detect", text, KINDS)


def usual_picture(settings: Settings | None) -> Usual | None:
    return _USUAL.get(settings.kind, Usual()) if settings else None


def class_labels(head: Head, names: tuple[str, ...], are_given: bool) -> tuple[str, ...]:
    """A list may begin with the background. A file's own list is dropped if it does not fit."""
    if len(names) == head.class_count + 1 and head.kind in ("fomo", "ssd"):
        return names[1:]
    if len(names) != head.class_count and are_given:
        raise DlqError(
            f"--labels gives {len(names)} names, but the model has {head.class_count} classes; "
            "put one name on each line"
        )
    return names if len(names) == head.class_count else ()


def settle_head(
    settings: Settings, imported: Imported, inputs: Inputs, labels: tuple[str, ...]
) -> Head:
    graph, image = inputs.graph, inputs.image
    if image is None or len(graph.inputs) > 1:
        raise DlqError("--detect needs a model whose only input is a picture")
    samples = inputs.samples.spread(_TRIAL_SAMPLES)
    trial = [interpreter.run(graph, batch) for batch in samples.batches(1)]
    outputs = [np.concatenate(each).astype(float) for each in zip(*trial, strict=True)]
    outputs = [y if y.ndim > 1 else y[:, None] for y in outputs]
    head = READERS[settings.kind](
        Evidence(
            outputs,
            image.width,
            image.height,
            image.channels_first,
            len(labels),
            imported.export,
            imported.post_processing,
            settings,
            imported.is_cut,
        )
    )
    head = replace(
        head,
        min_score=settings.number("threshold", 1e-4, 1, head.min_score),
        most_boxes=settings.whole("most", 1, _MOST_BOXES, head.most_boxes),
    )
    if head.drops_repeats:
        across = settings.choice(
            "across_classes", ("yes", "no"), "yes" if head.across_classes else "no"
        )
        overlap = settings.number("iou", 0, 1, head.most_overlap)
        head = replace(head, most_overlap=overlap, across_classes=across == "yes")
    settings.finish()
    return head


def head_of_kind(kind: str, outputs: Sequence[Array], image: ImageInput) -> Head:
    """With that kind's usual settings, from the outputs of one sample."""
    size, settings = (image.width, image.height), Settings("--detect", kind, KINDS)
    return READERS[kind](
        Evidence(outputs, *size, image.channels_first, 0, Export(), None, settings)
    )
