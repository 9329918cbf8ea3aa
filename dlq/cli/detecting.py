"""What `dlq run` and `dlq eval` print for a detector."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from dlq.cli.common import say, table
from dlq.core.errors import DlqError
from dlq.core.files import check_destination, replacing
from dlq.core.head import Box
from dlq.data.drawing import draw_boxes
from dlq.data.pictures import picture_size, read_picture
from dlq.data.results import results_table
from dlq.data.sources import Source
from dlq.measure.box_tally import DetectionEvaluation

Found = Sequence[Sequence[Box]]  # for each picture

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
_MOST_CLASSES_SHOWN = 20


def box_facts(found: Found) -> list[list[dict[str, Any]]]:
    return [
        [
            {"box": each.box, "score": each.score, "class": each.number, "label": each.label}
            | ({"landmarks": each.landmarks} if each.landmarks.size else {})
            for each in boxes
        ]
        for boxes in found
    ]


def show_boxes(found: Found, source: Source, engine: str) -> None:
    for number, boxes in enumerate(found):
        count = f"{len(boxes) or 'no'} box{'es' * (len(boxes) != 1)}"
        say("\n" * bool(number) + f"{source.place_of(number)}: {count} on the {engine} engine")
        if boxes:
            rows = ([each.label, f"{each.score:.2f}", *map(round, each.box)] for each in boxes)
            table(["Class", "Score", "X", "Y", "Width", "Height"], rows, 1)


def write_boxes(path: Path, found: Found, source: Source) -> None:
    with results_table(path) as write:
        write([["sample", "class", "label", "score", "x", "y", "width", "height"]])
        write(
            [source.name_of(number), each.number, each.label, each.score, *each.box]
            for number, boxes in enumerate(found)
            for each in boxes
        )


def drawing_places(draw: Path, source: Source) -> list[Path]:
    """Where each picture is to be drawn."""
    if not source.pictures:
        raise DlqError(f"--draw needs picture files, and {source.name} has none")
    if draw.suffix.lower() in _PICTURE_SUFFIXES:
        if len(source.pictures) > 1:
            raise DlqError(f"{source.name} has several pictures, so --draw takes a folder")
        check_destination(draw, draw.suffix.lower(), *source.pictures)
        return [draw]
    root = Path(source.name)
    names = [p.relative_to(root) if root in p.parents else Path(p.name) for p in source.pictures]
    if draw.is_file() or (root.is_dir() and draw.resolve().is_relative_to(root.resolve())):
        raise DlqError(f"--draw takes a .jpg, a .png, or a folder outside {source.name}")
    return [draw / f"{name}.boxes.jpg" for name in names]


def draw_all(places: Sequence[Path], found: Found, source: Source) -> None:
    for place, boxes, path in zip(places, found, source.pictures, strict=False):
        picture = Image.fromarray(read_picture(path))
        scale = picture.width / picture_size(path)[0]  # a huge picture was reduced
        with replacing(place) as staged:
            draw_boxes(picture, boxes, scale).save(staged, quality=90)


def show_precision(result: DetectionEvaluation) -> None:
    def shares(*values: float) -> list[str]:
        return [f"{value:.1%}".replace("nan%", "-") for value in values]

    floats = shares(result.float_precision, result.float_recall, result.float_map50)
    rows = [
        [f"int16, on {result.engine}", *shares(result.precision, result.recall, result.map50)],
        ["float, on onnxruntime", *floats],
    ]
    table(["Model", "Precision", "Recall", "mAP"], rows, 1)
    say(
        f"{result.objects:,} objects in {result.samples:,} pictures, matched by "
        f"{result.matched_by}. Precision and recall are at a score of {result.min_score:g}."
    )
    if len(result.classes) > 1:
        say()
        most = sorted(result.classes, key=lambda each: -each.objects)[:_MOST_CLASSES_SHOWN]
        table(
            ["Class", "Objects", "AP", "Float AP"],
            ([each.name, each.objects, *shares(each.ap50, each.float_ap50)] for each in most),
            1,
        )
    if len(result.classes) > _MOST_CLASSES_SHOWN:
        say("... use --json for all classes")
