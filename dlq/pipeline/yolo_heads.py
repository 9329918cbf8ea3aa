"""Reads the heads of the YOLO family."""

from collections import defaultdict
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from dlq.core.fixed import Array
from dlq.core.head import Grid, Head
from dlq.pipeline.evidence import Cells, Evidence

_YOLO_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32), (8, 16))
_BINS = (1, 16)  # in which a distance is given
_PERCENT = 100.0


def _yolo_table(model: Evidence, expected: str) -> tuple[Cells, int]:
    """Also returns the anchors on each square, if the number of cells tells."""
    lists = [number for number, seen in enumerate(model.outputs) if seen.ndim == 3]
    # Old exports of YOLOv5 also give each level's raw values.
    if len(lists) != 1 or any(seen.ndim not in (3, 5) for seen in model.outputs):
        raise model.refusal(expected)
    tables = [model.table(lists[0], is_cells_last) for is_cells_last in (True, False)]
    for table, strides, anchors in product(tables, _YOLO_STRIDES, (1, 3)):
        squares = sum(rows * columns for rows, columns in map(model.squares, strides))
        if table.cells == anchors * squares and table.width > 4:
            return table, anchors
    return max(tables, key=lambda table: table.cells), 0


def _looks_like_points(table: Cells, per_point: int) -> bool:
    """Most cells show nothing, so their scores are low. Their keypoints still lie somewhere."""
    is_high = np.median(table.seen[..., 4:], axis=(0, 1)) > 0.05
    rest = is_high[int(is_high.argmax()) :]
    is_whole = not is_high[0] and is_high.any() and len(rest) % per_point == 0
    return bool(is_whole and rest.reshape(-1, per_point)[:, :2].mean() > 0.9)


def _yolo_points(model: Evidence, table: Cells, anchors: int) -> tuple[int, int]:
    """The number of keypoints, and of the values in each."""
    settings, (points, per_point) = model.settings, model.export.points
    is_explained = (
        model.export.task in ("detect", "segment") or model.class_count + 4 == table.width
    )
    is_doubtful = not (points or is_explained or anchors == 3) and (
        model.export.task == "pose" or any(_looks_like_points(table, n) for n in (3, 2))
    )
    if is_doubtful and not settings.text("keypoints"):
        raise settings.refusal(
            "keypoints", "their number, such as 17, or 0 if every value after a box is a class"
        )
    points = settings.whole("keypoints", 0, table.width, points)
    return points, settings.whole("keypoint_values", 2, 3, per_point or 3)


def _is_end_to_end(model: Evidence) -> bool:
    """YOLO26 and YOLOv10 learn to give each object once, by its corners."""
    return model.is_cut or model.export.is_end_to_end


def _yolo_form(model: Evidence, boxes: Array) -> str:
    """Far corners lie beyond near ones in every cell, as sizes cannot lie beyond centres."""
    are_corners = bool(np.mean((boxes[..., 2:] > 1.01 * boxes[..., :2]).all(-1)) > 0.9)
    usual = "corners" if are_corners else "centres"
    is_clear = are_corners == _is_end_to_end(model)
    return model.settings.choice("boxes", ("centres", "corners"), usual if is_clear else "")


def _unit_of(model: Evidence, places: Array) -> tuple[float, float]:
    """A place is in pixels, or in fractions of the picture."""
    return (model.width, model.height) if np.median(np.abs(places)) < 1.5 else (1, 1)


def _full_score(table: Cells, anchors: int, count: int) -> float | None:
    """Swift-YOLO has YOLOv5's table, with its scores in percent."""
    if table.has_probabilities(4, 4 + count):
        return 1.0
    is_swift = anchors == 3 and table.has_probabilities(4, 4 + count, 1.02 * _PERCENT)
    return _PERCENT if is_swift else None


def _decoded(model: Evidence) -> Head:
    expected = (
        "one output of 1 x (4 + classes) x cells as in YOLOv8 and YOLO11, or of 1 x cells x "
        "(5 + classes) as in YOLOv5: boxes, and then probabilities"
    )
    table, anchors = _yolo_table(model, expected)
    if table.width < 5:
        raise model.refusal(expected)
    points, per_point = _yolo_points(model, table, anchors)
    scores = table.width - 4 - points * per_point
    if model.export.task == "segment":
        scores -= model.settings.whole("masks", 0, 1024, model.export.masks)
    if scores < 1:
        raise model.refusal(expected)
    if not (full_score := _full_score(table, anchors, scores)):
        seen = table.seen[..., 4 : 4 + scores]
        raise model.refusal(f"{expected}, not values of {seen.min():.3g} to {seen.max():.3g}")
    is_cells_last = table.cell_step == 1
    if model.class_count and scores - model.class_count in (0, 1):
        usual = "yes" if scores > model.class_count else "no"
    elif scores == 1 or _is_end_to_end(model) or (is_cells_last and anchors != 3):
        usual = "no"
    else:
        usual = "yes" if anchors != 1 else ""  # a transposed YOLOv8 and YOLOX look alike
    has_object = model.settings.choice("objectness", ("yes", "no")[scores == 1 :], usual) == "yes"

    boxes = table.seen[..., :4]
    unit, point_unit = _unit_of(model, boxes[..., :2]), None
    if unit != (1, 1) and np.quantile(boxes, 0.05) < -0.2:
        raise model.refusal(f"{expected}. Its boxes must be decoded within the model")
    fields = table.box() | {"classes": table.field(4 + has_object)}
    fields |= {"object": table.field(4)} if has_object else {}
    if points:
        fields |= table.points(4 + scores, per_point)
        across = table.seen[..., 4 + scores :: per_point]
        are_pixels = np.median(across) > model.width / 8
        point_unit = (1, 1) if are_pixels else unit if unit != (1, 1) else _unit_of(model, across)
    grids = (Grid(table.cells, 1, 1, unit, fields, point_unit),)
    form, overlap = _yolo_form(model, boxes), 0.45 if has_object else 0.7
    head = Head("yolo", form, grids, scores - has_object, 0.25, overlap, point_count=points)
    return replace(head, full_score=full_score)


class _Level(NamedTuple):
    """The outputs for one stride."""

    boxes: Cells
    bins: int
    scores: Cells
    first_score: int
    others: list[Cells]


def _are_scores(table: Cells, first: int = 0) -> bool:
    """Most cells show nothing, so even their best logit is below 0."""
    return table.has_probabilities(first) or bool(np.median(table.seen[..., first:].max(2)) < 0)


def _joined_level(model: Evidence, table: Cells) -> _Level | None:
    """One output with the distances, and then the classes. Only their number shows where."""
    known = (table.width - model.class_count) / 4 if model.class_count else None
    if known is not None and known not in _BINS:
        return None
    bins = int(model.settings.choice("bins", list(map(str, _BINS)), f"{known:g}" if known else ""))
    is_sound = table.width > 4 * bins and _are_scores(table, 4 * bins)
    return _Level(table, bins, table, 4 * bins, []) if is_sound else None


def _level(model: Evidence, tables: list[Cells]) -> _Level | None:
    if len(tables) == 1:
        return _joined_level(model, tables[0])
    ways = [
        _Level(boxes, boxes.width // 4, scores, 0, [t for t in tables if t not in (boxes, scores)])
        for boxes, scores in permutations(tables, 2)
        if boxes.width / 4 in _BINS and not _are_scores(boxes) and _are_scores(scores)
    ]
    return ways[0] if len(ways) == 1 else None


def _by_stride(model: Evidence) -> Head:
    expected = (
        "for each stride, maps of 4 or 64 distances and of the classes' scores, as ESP-DL's "
        "exports of YOLOv8 and later have them"
    )
    levels: dict[int, list[tuple[Cells, Grid]]] = defaultdict(list)
    for table, grid in sorted(model.maps(expected), key=lambda each: -each[0].cells):
        levels[table.cells].append((table, grid))
    grids, forms, are_probabilities, points = [], set(), True, 0
    for maps in levels.values():
        if len(levels) < 2 or not (level := _level(model, [table for table, _ in maps])):
            raise model.refusal(expected)
        (boxes, bins, scores, first, others), grid = level, maps[0][1]
        fields = boxes.box(bins=bins) | {"classes": scores.field(first)}
        if others:
            points, per_point = model.export.points
            points = model.settings.whole("keypoints", 1, 1024, points or None)
            per_point = model.settings.whole("keypoint_values", 2, 3, per_point or 3)
            # YOLO26, which has no bins, measures its keypoints from another place.
            if [table.width for table in others] != [points * per_point] or bins == 1:
                raise model.refusal(f"{expected}, and beside 64 distances perhaps of keypoints")
            fields |= others[0].points(0, per_point)
        grids.append(replace(grid, fields=fields, point_unit=(2 * grid.unit[0], 2 * grid.unit[1])))
        forms.add((bins, scores.width - first, len(others)))
        are_probabilities &= scores.has_probabilities(first)
    if len(forms) > 1:
        raise model.refusal(expected)
    ((bins, classes, _),) = forms
    head = Head("yolo", "distances", tuple(grids), classes, 0.25, 0.7, point_count=points)
    return replace(head, is_logit=not are_probabilities, bins=bins)


def read_yolo(model: Evidence) -> Head:
    if model.export.task not in ("", "detect", "pose", "segment"):
        raise model.refusal(
            f"a model for detection, pose or segments, not one for {model.export.task!r}"
        )
    is_split = len(model.outputs) > 1 and all(seen.ndim == 4 for seen in model.outputs)
    head = _by_stride(model) if is_split else _decoded(model)
    is_single = _is_end_to_end(model) and head.form == "corners"
    return replace(head, clips=True, most_overlap=1.0 if is_single else head.most_overlap)
