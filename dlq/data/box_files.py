"""Pascal VOC's and Edge Impulse's files of boxes, in COCO's form."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from dlq.core.errors import DlqError

EDGE_IMPULSE_FILES = ("bounding_boxes.labels", "info.labels")
_Object = tuple[str, Sequence[Any], bool]  # its class, its x, y, width and height, and "ignore it"
_Picture = tuple[Path, dict[str, float], list[_Object]]  # with any stated width and height


def _as_coco(pictures: Iterable[_Picture]) -> dict[str, Any]:
    images, objects = [], list[tuple[int, _Object]]()
    for number, (path, size, own) in enumerate(pictures):
        images.append({"id": number, "file_name": str(path.absolute()), **size})
        objects += [(number, each) for each in own]
    ids = {name: n for n, name in enumerate(sorted({name for _, (name, *_) in objects}))}
    return {
        "images": images,
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [
            {"image_id": number, "category_id": ids[name], "bbox": box, "iscrowd": is_ignored}
            for number, (name, box, is_ignored) in objects
        ],
    }


def _text(element: ElementTree.Element, path: str) -> str:
    if not (text := element.findtext(path, "").strip()):
        raise ValueError(f"an object has no {path}")
    return text


def _voc_picture(picture: Path, path: Path) -> _Picture:
    try:
        root, objects = ElementTree.parse(path).getroot(), list[_Object]()
        if root.tag != "annotation":
            raise ValueError(f"it holds <{root.tag}>, and not <annotation>")
        for each in root.findall("object"):
            x, y, right, bottom = (
                float(_text(each, f"bndbox/{end}")) for end in ("xmin", "ymin", "xmax", "ymax")
            )
            if not (x <= right and y <= bottom):
                raise ValueError("a box ends before it begins")
            is_difficult = each.findtext("difficult", "").strip().lower() in ("1", "true")
            objects.append((_text(each, "name"), [x, y, right - x, bottom - y], is_difficult))
        size = {side: float(root.findtext(f"size/{side}") or 0) for side in ("width", "height")}
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DlqError(f"cannot read {path} as Pascal VOC: {error}") from None
    return picture, size, objects


def voc_files(pictures: Sequence[Path], listed: Sequence[Path]) -> list[Path | None]:
    """For each picture, the .xml of its name: beside it, or else the only one of those listed."""
    files = [path for path in listed if path.suffix.lower() == ".xml"]
    counts, beside = Counter(path.stem for path in files), {p.with_suffix(""): p for p in files}
    elsewhere = {path.stem: path for path in files if counts[path.stem] == 1}
    found = [beside.get(each.with_suffix("")) or elsewhere.get(each.stem) for each in pictures]
    for picture, path in zip(pictures, found, strict=True):
        if not path and counts[picture.stem]:
            raise DlqError(f"several .xml files are named after {picture}; give one set at a time")
    return found


def read_voc(pictures: Sequence[Path], files: Sequence[Path | None]) -> dict[str, Any]:
    return _as_coco(
        _voc_picture(picture, path) if path else (picture, {}, [])
        for picture, path in zip(pictures, files, strict=True)
    )


def _edge_impulse_pictures(path: Path) -> Iterator[_Picture]:
    try:
        found = json.loads(path.read_bytes())
        listed = found.get("boundingBoxes") or {
            each["path"]: each.get("boundingBoxes", []) for each in found["files"]
        }
        for name, boxes in listed.items():
            sides = ("x", "y", "width", "height")
            objects = [(str(b["label"]), [float(b[side]) for side in sides], False) for b in boxes]
            yield path.parent / name, {}, list(objects)
    except KeyError as error:
        raise DlqError(f"cannot read {path} as Edge Impulse's boxes: {error} is missing") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DlqError(f"cannot read {path} as Edge Impulse's boxes: {error}") from None


def read_edge_impulse(files: Sequence[Path]) -> dict[str, Any]:
    """An export lists a picture both in its own folder and above it. It counts once."""
    pictures = {each[0]: each for path in files for each in _edge_impulse_pictures(path)}
    return _as_coco(pictures.values())
