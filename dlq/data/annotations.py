"""The true boxes of pictures, from YOLO's text files, COCO's JSON, or what box_files reads."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.data import box_files
from dlq.data.cells import plain
from dlq.data.labels import find_class_list, names_in_yaml, read_yaml
from dlq.data.pictures import list_files, picture_size, pictures_among
from dlq.data.sheets import read_lines

_MOST_JSON_BYTES, _PEEK_BYTES = 1 << 30, 1 << 16
_YAML = (".yaml", ".yml")
_BEYOND_EDGE = 0.5  # of the picture: a box may reach outside, but a number in pixels goes further


@dataclass(frozen=True, eq=False)
class Truth:
    """One picture's objects."""

    picture: Path
    boxes: Array  # [object][x, y, width, height], in its pixels
    classes: Array
    is_crowd: Array  # a region of many objects, in which nothing counts for or against a model


def _truth(picture: Path, rows: Sequence[Sequence[float]]) -> Truth:
    """From rows of the class, whether it is a crowd, and the box."""
    table = np.array(rows, float).reshape(-1, 6)
    return Truth(picture, table[:, 2:], table[:, 0].astype(int), table[:, 1] > 0)


def _label_file(picture: Path) -> Path | None:
    """Beside the picture, or under `labels` in place of the last `images` in its path."""
    parts, places = picture.absolute().with_suffix(".txt").parts, [picture.with_suffix(".txt")]
    for at in [i for i, part in enumerate(parts[:-1]) if part.lower() == "images"][-1:]:
        places += [Path(*parts[:at], name, *parts[at + 1 :]) for name in ("labels", "Labels")]
    return next((path for path in reversed(places) if path.is_file()), None)


def _yolo_row(line: str, class_count: int, has_points: bool) -> tuple[int, Array]:
    """The class, and the box in fractions of the picture."""
    words = line.replace(",", ".").split() if " " in line or "\t" in line else line.split(",")
    number, *values = map(float, (word.rstrip(".") or word for word in words))
    if not (number.is_integer() and 0 <= number < class_count):
        raise ValueError(f"its class is {words[0]}, but the classes are 0 to {class_count - 1}")
    if len(values) == 4 or (has_points and len(values) > 4):
        centre, size = np.array(values[:2]), np.array(values[2:4])
        corner = centre - size / 2
    elif len(values) >= 6 and len(values) % 2 == 0:  # an outline
        points = np.reshape(values, (-1, 2))
        corner, size = points.min(0), np.ptp(points, axis=0)
    else:
        raise ValueError("it needs a class, the centre's x and y, a width and a height")
    if not (
        size.min() >= 0
        and corner.min() >= -_BEYOND_EDGE
        and (corner + size).max() <= 1 + _BEYOND_EDGE
    ):
        raise ValueError("its numbers must be fractions of the picture, from 0 to 1")
    return int(number), np.concatenate([corner, size])


def _read_yolo(picture: Path, path: Path | None, class_count: int, has_points: bool) -> Truth:
    rows: dict[tuple[float, ...], None] = {}  # a repeated row is one object
    scale = np.tile(picture_size(picture), 2)
    for number, line in enumerate(map(str.strip, read_lines(path) if path else ()), 1):
        if line and not line.startswith("#"):
            try:
                label, box = _yolo_row(line, class_count, has_points)
            except ValueError as error:
                raise DlqError(f"{path}, line {number}: {error}") from None
            rows[label, 0, *box * scale] = None
    return _truth(picture, list(rows))


def _match_classes(
    categories: dict[Any, str],
    used: set[Any],
    names: Sequence[str],
    count: int,
    has_ids: bool = True,
) -> tuple[dict[Any, int], list[str]]:
    """The model's class for each category that it has, and what the user should know."""
    known = {plain(name): number for number, name in enumerate(names)}
    by_name = {key: known[plain(name)] for key, name in categories.items() if plain(name) in known}
    if by_name:
        others = sorted(categories[key] for key in used - by_name.keys())
        shown = ", ".join(others[:8]) + ", ..." * (len(others) > 8)
        return by_name, [
            f"The model has no class for {shown}, so those boxes are left out."
        ] * bool(others)
    keys = sorted(map(int, categories))
    if len(keys) == count + 1 and not any(int(key) == keys[0] for key in used):
        keys = keys[1:]  # Roboflow begins with a parent of all the others
    if len(keys) == count and (count == 1 or not names):
        order = {key: number for number, key in enumerate(keys)}
        how = "in the order of their ids" if has_ids else "in the order of the alphabet"
    elif len(keys) < count == keys[-1] and keys[0] > 0 and not names:  # COCO's 80 among 90
        order, how = {key: key - 1 for key in keys}, "as their ids less 1"
    else:
        raise DlqError(
            f"its {len(keys)} categories cannot be matched with the model's {count} classes. Give "
            "--labels FILE with the categories' names in the model's order, one on each line"
        )
    notes = [f"No category has the name of a class, so they were taken {how}."] * (count > 1)
    return {key: order[int(key)] for key in categories if int(key) in order}, notes


def _in_model_order(
    truths: list[Truth], notes: list[str], own: Sequence[str], names: Sequence[str]
) -> tuple[list[Truth], list[str]]:
    """`own` is the data's list of classes, which counts for more than its numbers."""
    if not {*map(plain, own)} & {*map(plain, names)} and len(own) == len(names):
        return truths, [
            *notes,
            "The data names its classes otherwise, so they were taken in order.",
        ]
    used = {number for truth in truths for number in truth.classes.tolist()}
    classes, more = _match_classes(dict(enumerate(own)), used, names, len(names))
    order = np.array([classes.get(number, -1) for number in range(len(own))])

    def renumber(truth: Truth) -> Truth:
        kept = (numbers := order[truth.classes]) >= 0
        return Truth(truth.picture, truth.boxes[kept], numbers[kept], truth.is_crowd[kept])

    return list(map(renumber, truths)), notes + more


def _find_picture(name: str, path: Path, folder: Path) -> Path:
    """COCO itself keeps annotations/instances_val2017.json beside val2017/."""
    given, above = PureWindowsPath(name), path.absolute().parent.parent
    subset = path.stem.rpartition("_")[2]
    homes = [
        folder,
        path.parent,
        *(above / each for each in (subset, f"images/{subset}", "data", "")),
    ]
    for home in homes:
        for place in (home / given.as_posix(), home / given.name, home / "images" / given.name):
            if place.is_file():
                return place
    raise DlqError(f"it names the picture {name!r}, which is not in {folder}")


def _coco_truths(
    found: Any, path: Path, folder: Path, names: Sequence[str], count: int, has_ids: bool = True
) -> tuple[list[Truth], list[str]]:
    categories = {str(each["id"]): str(each["name"]) for each in found["categories"]}
    pictures = {str(each["id"]): each for each in found["images"]}
    if len(pictures) < len(found["images"]) or not pictures:
        raise DlqError("it needs pictures, each with an id of its own")
    used = {str(each["category_id"]) for each in found["annotations"]}
    if strange := used - categories.keys():
        raise DlqError(f"an annotation has the category {min(strange)}, which is not listed")
    classes, notes = _match_classes(categories, used, names, count, has_ids)
    rows = defaultdict(list)
    for each in found["annotations"]:
        box = list(map(float, each["bbox"]))
        if len(box) != 4 or not all(map(math.isfinite, box)) or min(box[2:]) < 0:
            raise DlqError(f"the bbox {each['bbox']} is not an x, a y, a width and a height")
        if str(each["image_id"]) not in pictures:
            raise DlqError(f"an annotation is for picture {each['image_id']}, which is not listed")
        if (number := classes.get(str(each["category_id"]))) is not None:
            rows[str(each["image_id"])].append([number, float(each.get("iscrowd") or 0), *box])

    truths = []
    for key, each in pictures.items():
        truth = _truth(picture := _find_picture(each["file_name"], path, folder), rows[key])
        size = picture_size(picture)
        stated = [
            float(each.get(side) or own)
            for side, own in zip(("width", "height"), size, strict=True)
        ]
        scale = np.divide(size, stated)  # the pictures may have been resized since
        if not abs(scale[0] / scale[1] - 1) < 0.02:
            raise DlqError(
                f"{picture} is {size[0]}x{size[1]} when upright, not {stated[0]:g}x{stated[1]:g}"
            )
        truths.append(
            Truth(picture, truth.boxes * np.tile(scale, 2), truth.classes, truth.is_crowd)
        )
    return truths, notes


def _read_coco(
    path: Path, folder: Path, names: Sequence[str], count: int
) -> tuple[list[Truth], list[str]]:
    try:
        if path.stat().st_size > _MOST_JSON_BYTES:
            raise DlqError("it is larger than the limit of 1 GB")
        return _coco_truths(json.loads(path.read_bytes()), path, folder, names, count)
    except KeyError as error:
        raise DlqError(f"cannot read {path} as COCO annotations: {error} is missing") from None
    except (
        DlqError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise DlqError(f"cannot read {path} as COCO annotations: {error}") from None


def _looks_like_coco(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_PEEK_BYTES).replace(b"\0", b"")
    return b'"images"' in start or b'"annotations"' in start


def _converted(
    found: dict[str, Any], data: Path, names: Sequence[str], count: int
) -> tuple[list[Truth], list[str]]:
    try:
        return _coco_truths(found, data, data, names, count, has_ids=False)
    except DlqError as error:
        raise DlqError(f"cannot use the boxes of {data}: {error}") from None


def _check_label_files(labels: Sequence[Path | None]) -> list[str]:
    """One for each picture. Returns what the user should know."""
    if (most := Counter(filter(None, labels)).most_common(1)[0])[1] > 1:
        raise DlqError(f"{most[0]} would label {most[1]} pictures; rename all but one")
    bare = labels.count(None)
    return [f"{bare:,} pictures have no label file, and count as empty."] if bare else []


def _yolo_truths(
    labelled: dict[Path, Path | None],
    own: Sequence[str],
    names: Sequence[str],
    count: int,
    has_points: bool,
) -> tuple[list[Truth], list[str]]:
    """`own` is the data's list of classes."""
    notes = _check_label_files(list(labelled.values()))
    truths = [_read_yolo(*pair, len(own) or count, has_points) for pair in labelled.items()]
    return _in_model_order(truths, notes, own, names) if own else (truths, notes)


def _validation_pictures(path: Path) -> list[Path]:
    """Those under `val` in Ultralytics' data.yaml: folders, or text files that list pictures."""
    found, pictures = read_yaml(path), list[Path]()
    given, root = found.get("val"), PureWindowsPath(str(found.get("path") or ".")).as_posix()
    entries = given if isinstance(given, list) else [given]
    if not entries or not all(entry and isinstance(entry, str) for entry in entries):
        raise DlqError(f"{path} needs `val`, with the folder of the pictures to judge on")
    for entry in (PureWindowsPath(str(each)).as_posix() for each in entries):
        # `path` is often from another machine, and Roboflow writes ../ before its own folders.
        places = [path.parent / root / entry, path.parent / entry.removeprefix("../")]
        if not (place := next(filter(Path.exists, [*places, path.parent / entry]), None)):
            raise DlqError(f"{path} names {places[0]} under `val`, which does not exist")
        if place.is_dir():
            pictures += pictures_among(list_files(place))
        else:
            lines = filter(None, map(str.strip, read_lines(place)))
            pictures += [_find_picture_of(line, place) for line in lines]
    return pictures


def _find_picture_of(line: str, listing: Path) -> Path:
    if not (picture := listing.parent / PureWindowsPath(line).as_posix()).is_file():
        raise DlqError(f"{listing} names the picture {line!r}, which does not exist")
    return picture


def _read_file(
    path: Path, folder: Path, names: Sequence[str], count: int, has_points: bool
) -> tuple[list[Truth], list[str]]:
    if path.suffix.lower() == ".labels":
        return _converted(box_files.read_edge_impulse([path]), path, names, count)
    if path.suffix.lower() not in _YAML:
        return _read_coco(path, folder, names, count)
    labelled = {picture: _label_file(picture) for picture in _validation_pictures(path)}
    if not any(labelled.values()):
        raise DlqError(f"{path} has no pictures with YOLO's .txt files under `val`")
    return _yolo_truths(labelled, names_in_yaml(path) if names else (), names, count, has_points)


def read_annotations(
    data: Path, annotations: Path | None, names: Sequence[str], count: int, has_points: bool
) -> tuple[list[Truth], list[str]]:
    """For a model with `count` classes. Also returns what the user should know."""
    if not data.exists():
        raise DlqError(f"{data}: no such file or folder")
    if data.suffix.lower() in (".json", ".labels", *_YAML) and data.is_file():
        return _read_file(data, data.parent, names, count, has_points)
    if not data.is_dir():
        raise DlqError(
            f"{data}: a detector is judged on a folder of pictures, a COCO .json or a data.yaml"
        )
    if annotations and not annotations.is_dir():
        if annotations.suffix.lower() in _YAML:
            raise DlqError(f"{annotations} names its own pictures; give it in place of {data}")
        return _read_file(annotations, data, names, count, has_points)

    files = list_files(data)
    pictures = pictures_among(files)
    labels = list(map(_label_file, pictures))
    if annotations:
        texts = (
            annotations / picture.relative_to(data).with_suffix(".txt") for picture in pictures
        )
        labels = [path if path.is_file() else None for path in texts]
    if first := next(filter(None, labels), None):
        own = find_class_list(first.parent, data) if names else ()
        return _yolo_truths(dict(zip(pictures, labels, strict=True)), own, names, count, has_points)
    listed = [file for file in files if file.suffix.lower() == ".json" and _looks_like_coco(file)]
    if len(listed) == 1 and not annotations:
        return _read_coco(listed[0], data, names, count)
    # Pascal VOC itself keeps Annotations beside JPEGImages.
    others = annotations or data.absolute().parent / "Annotations"
    has_own = not annotations and any(file.suffix.lower() == ".xml" for file in files)
    xml = box_files.voc_files(
        pictures, files if has_own or not others.is_dir() else list_files(others)
    )
    if any(xml):
        notes = _check_label_files(xml)
        truths, more = _converted(box_files.read_voc(pictures, xml), data, names, count)
        return truths, notes + more
    if exported := [file for file in files if file.name in box_files.EDGE_IMPULSE_FILES]:
        return _converted(box_files.read_edge_impulse(exported), data, names, count)
    raise DlqError(
        f"{data} has {'several COCO files' if listed else 'no annotations'}. Give pictures with "
        "YOLO's .txt files, Pascal VOC's .xml files or Edge Impulse's bounding_boxes.labels; or "
        "name a COCO .json or a folder of such files with --annotations"
    )
