"""Reads each kind of detector's head from the shapes of its outputs, or refuses it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array, ceil_div
from dlq.core.head import MOST_HEAT_MAP_COLUMNS, Field, Grid, Head
from dlq.frontend.tflite.translating import PostProcessing
from dlq.frontend.ultralytics import Export
from dlq.pipeline.settings import Settings

_BOX = ("box_0", "box_1", "box_2", "box_3")
_YOLO_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32), (8, 16))
_SSD_SCALES = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class _Table:
    """One output, as cells of values."""

    output: int
    seen: Array  # [sample][cell][value], from a trial of the float model
    cell_step: int
    value_step: int

    @property
    def cells(self) -> int:
        return self.seen.shape[1]

    @property
    def width(self) -> int:
        return self.seen.shape[2]

    def field(self, value: int, every: int = 1, first_cell: int = 0) -> Field:
        start = first_cell * self.cell_step + value * self.value_step
        return Field(self.output, start, self.cell_step, every * self.value_step)

    def box(self, first: int = 0, first_cell: int = 0) -> dict[str, Field]:
        return {name: self.field(first + i, 1, first_cell) for i, name in enumerate(_BOX)}

    def points(self, first: int, every: int = 2, first_cell: int = 0) -> dict[str, Field]:
        names = ("points_x", "points_y")
        return {name: self.field(first + i, every, first_cell) for i, name in enumerate(names)}

    def has_probabilities(self, first: int = 0, end: int | None = None) -> bool:
        values = self.seen[..., first:end]
        return bool(values.min() >= -_SLACK and values.max() <= 1 + _SLACK)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of a model before its head is."""

    outputs: Sequence[Array]  # from a trial of the float model, with the samples stacked
    width: int  # of the input
    height: int
    is_channels_first: bool
    class_count: int  # of the names that the user or the file gives; it may be 0
    export: Export
    post_processing: PostProcessing | None
    settings: Settings

    def table(self, output: int, is_cells_last: bool = False) -> _Table:
        seen = self.outputs[output]
        if is_cells_last:
            seen = seen.reshape(*seen.shape[:2], -1).swapaxes(1, 2)
            return _Table(output, seen, 1, seen.shape[1])
        return _Table(output, seen.reshape(len(seen), -1, seen.shape[-1]), seen.shape[-1], 1)

    def tables_by_width(self) -> dict[int, list[_Table]]:
        """Those with the most cells first."""
        found = defaultdict(list)
        for table in sorted(map(self.table, range(len(self.outputs))), key=lambda t: -t.cells):
            found[table.width].append(table)
        return found

    def squares(self, stride: int) -> tuple[int, int]:
        """Rows and columns."""
        return ceil_div(self.height, stride), ceil_div(self.width, stride)

    def refusal(self, expected: str) -> DlqError:
        shapes = ", ".join("x".join(map(str, (1, *y.shape[1:]))) for y in self.outputs)
        return DlqError(
            f"--detect {self.settings.kind} expects {expected}. This model gives {shapes}, for a "
            f"picture of {self.width}x{self.height}"
        )


def _one_map(model: Evidence, expected: str) -> tuple[_Table, Grid]:
    """The one output, whose rows and columns have the picture's proportions."""
    if len(model.outputs) != 1 or model.outputs[0].ndim != 4:
        raise model.refusal(expected)
    shape = model.outputs[0].shape[1:]
    for is_cells_last in (model.is_channels_first, not model.is_channels_first):
        rows, columns = shape[1:] if is_cells_last else shape[:2]
        if any(
            abs(rows - model.height / stride) < 1 and abs(columns - model.width / stride) < 1
            for stride in range(1, 65)
        ):
            unit = model.width / columns, model.height / rows
            return model.table(0, is_cells_last), Grid(rows * columns, columns, 1, unit, {})
    raise model.refusal(expected)


def _fomo(model: Evidence) -> Head:
    expected = (
        "one output of 1 x rows x columns x (1 + classes) probabilities, from a Softmax, with the "
        f"background first and at most {MOST_HEAT_MAP_COLUMNS} columns"
    )
    table, grid = _one_map(model, expected)
    is_softmax = np.abs(table.seen.sum(2) - 1).max() < 0.05 and table.width > 1
    if not (is_softmax or table.width == 1) or not table.has_probabilities():
        raise model.refusal(expected)
    if grid.columns > MOST_HEAT_MAP_COLUMNS:
        raise model.refusal(expected)
    grid = replace(grid, fields={"classes": table.field(int(is_softmax))})
    return Head("fomo", "heat_map", (grid,), table.width - int(is_softmax), 0.5)


def _fastestdet(model: Evidence) -> Head:
    expected = "one output of 1 x (5 + classes) x rows x columns, with probabilities as its scores"
    table, grid = _one_map(model, expected)
    if table.width < 6 or not (table.has_probabilities(0, 1) and table.has_probabilities(5)):
        raise model.refusal(expected)
    fields = table.box(1) | {"object": table.field(0), "classes": table.field(5)}
    return Head(
        "fastestdet", "fastestdet", (replace(grid, fields=fields),), table.width - 5, 0.65, 0.45
    )


def _yolo_table(model: Evidence, expected: str) -> tuple[_Table, int]:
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


def _looks_like_points(table: _Table, per_point: int) -> bool:
    """Most cells show nothing, so their scores are low. Their keypoints still lie somewhere."""
    is_high = np.median(table.seen[..., 4:], axis=(0, 1)) > 0.05
    rest = is_high[int(is_high.argmax()) :]
    is_whole = not is_high[0] and is_high.any() and len(rest) % per_point == 0
    return bool(is_whole and rest.reshape(-1, per_point)[:, :2].mean() > 0.9)


def _yolo_points(model: Evidence, table: _Table, anchors: int) -> tuple[int, int]:
    """The number of keypoints, and of the values in each."""
    settings, (points, per_point) = model.settings, model.export.points
    is_explained = model.export.task == "detect" or model.class_count + 4 == table.width
    is_doubtful = not (points or is_explained or anchors == 3) and (
        model.export.task == "pose" or any(_looks_like_points(table, n) for n in (3, 2))
    )
    if is_doubtful and not settings.text("keypoints"):
        raise settings.refusal(
            "keypoints", "their number, such as 17, or 0 if every value after a box is a class"
        )
    points = settings.whole("keypoints", 0, table.width, points)
    return points, settings.whole("keypoint_values", 2, 3, per_point or 3)


def _yolo_form(model: Evidence, boxes: Array) -> str:
    """Far corners lie beyond near ones in every cell, as sizes cannot lie beyond centres."""
    are_corners = bool(np.mean((boxes[..., 2:] > 1.01 * boxes[..., :2]).all(-1)) > 0.9)
    usual = "corners" if are_corners else "centres"
    is_clear = are_corners == model.export.is_end_to_end
    return model.settings.choice("boxes", ("centres", "corners"), usual if is_clear else "")


def _unit_of(model: Evidence, places: Array) -> tuple[float, float]:
    """A place is in pixels, or in fractions of the picture."""
    return (model.width, model.height) if np.median(np.abs(places)) < 1.5 else (1, 1)


def _yolo(model: Evidence) -> Head:
    expected = (
        "one output of 1 x (4 + classes) x cells as in YOLOv8 and YOLO11, or of 1 x cells x "
        "(5 + classes) as in YOLOv5: boxes, and then probabilities"
    )
    if model.export.task not in ("", "detect", "pose"):
        raise model.refusal(f"a model for detection or pose, not one for {model.export.task!r}")
    table, anchors = _yolo_table(model, expected)
    if table.width < 5:
        raise model.refusal(expected)
    points, per_point = _yolo_points(model, table, anchors)
    scores = table.width - 4 - points * per_point
    if scores < 1 or not table.has_probabilities(4, 4 + scores):
        raise model.refusal(expected)
    is_cells_last = table.cell_step == 1
    if model.class_count and scores - model.class_count in (0, 1):
        usual = "yes" if scores > model.class_count else "no"
    elif scores == 1 or (is_cells_last and anchors != 3):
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
    return Head(
        "yolo", form, grids, scores - has_object, 0.25, overlap, point_count=points, clips=True
    )


def _read_anchors(path: str, cells: int) -> Array:
    try:
        anchors = np.lib.format.open_memmap(Path(path), "r")
    except (OSError, ValueError, EOFError) as error:
        raise DlqError(f"--detect ssd: cannot read the anchors in {path}: {error}") from None
    if anchors.shape[-2:] != (cells, 4) or anchors.size != 4 * cells or anchors.dtype.kind != "f":
        raise DlqError(f"--detect ssd expects {cells}x4 floats in {path}, not {anchors.shape}")
    return np.array(anchors, np.float32).reshape(cells, 4)


def _ssd(model: Evidence) -> Head:
    expected = "boxes of 1 x anchors x 4, and scores of 1 x anchors x (1 + classes)"
    tables = [model.table(number) for number in range(len(model.outputs))]
    last, options = model.post_processing, {}
    if last:  # its two inputs are the model's first outputs
        (boxes, scores), options = tables[:2], last.options
    elif len(tables) == 2:
        boxes, scores = sorted(tables, key=lambda t: (t.width != 4, t.has_probabilities()))
    if (len(tables) != 2 and not last) or boxes.cells != scores.cells:
        raise model.refusal(expected)
    classes = int(options.get("num_classes", max(scores.width - 1, 1)))
    if not 0 <= scores.width - classes <= 1 or classes < 1 or boxes.width < 4:
        raise model.refusal(expected)
    if boxes.width > 4 and not last:
        raise model.refusal(expected)

    anchors, fields = last.anchors if last else None, boxes.box()
    if not last and not (given := model.settings.text("anchors")):
        raise model.settings.refusal("anchors", "an .npy file, or none if the model gives corners")
    if not last and given != "none":
        anchors = _read_anchors(str(given), boxes.cells)
    if anchors is not None:
        if len(anchors) != boxes.cells:
            raise model.refusal(f"one box for each of its {len(anchors)} anchors")
        fields = {name: boxes.field(i) for name, i in zip(_BOX, (1, 0, 3, 2), strict=True)}
    fields["classes"] = scores.field(scores.width - classes)
    own_threshold = options.get("nms_score_threshold", 0)
    return Head(
        "ssd",
        "corners" if anchors is None else "anchors",
        (Grid(boxes.cells, 1, 1, (model.width, model.height), fields),),
        classes,
        min_score=round(own_threshold, 6) if 0.1 <= own_threshold < 1 else 0.5,
        most_overlap=round(options.get("nms_iou_threshold", 0.45), 6),
        most_boxes=int(np.clip(options.get("max_detections", 100), 1, 1000)),
        is_logit=not scores.has_probabilities(),
        across_classes=bool(last and not options.get("use_regular_nms")),
        anchors=anchors,
        anchor_scales=tuple(options.get(key) or usual for key, usual in _SSD_SCALES.items()),
    )


def _yunet(model: Evidence) -> Head:
    strides, tables = (8, 16, 32), model.tables_by_width()
    counts = [rows * columns for rows, columns in map(model.squares, strides)]
    wanted = {1: sorted(2 * counts, reverse=True), 4: counts, 10: counts}
    if {
        width: [table.cells for table in each] for width, each in tables.items()
    } != wanted or not all(table.has_probabilities() for table in tables[1]):
        raise model.refusal(
            f"twelve outputs: cls and obj of 1 x cells x 1, bbox of 1 x cells x 4 and kps of "
            f"1 x cells x 10, each for {counts[0]}, {counts[1]} and {counts[2]} cells"
        )
    grids = []
    for level, stride in enumerate(strides):
        classes, here = tables[1][2 * level : 2 * level + 2]
        fields = tables[4][level].box() | tables[10][level].points(0)
        fields |= {"classes": classes.field(0), "object": here.field(0)}
        grids.append(Grid(counts[level], model.squares(stride)[1], 1, (stride, stride), fields))
    return Head("yunet", "yunet", tuple(grids), 1, 0.6, 0.3, point_count=5)


def _blazeface(model: Evidence) -> Head:
    tables = model.tables_by_width()
    scores, width = tables.pop(1, []), next(iter(tables), 0)
    boxes = tables.pop(width, [])
    layouts = [[(s, 2), (2 * s, 6)] for s in (8, 16)] + [[(4, 1)]]  # strides, with their anchors
    for layout in layouts if width >= 4 and width % 2 == 0 and not tables else ():
        counts = [int(np.prod(model.squares(stride))) * anchors for stride, anchors in layout]
        given = [table.cells for table in boxes]
        if given != [table.cells for table in scores] or given not in (counts, [sum(counts)]):
            continue
        grids = []
        for level, (stride, anchors) in enumerate(layout):
            at, first = (level, 0) if len(given) > 1 else (0, sum(counts[:level]))
            fields = boxes[at].box(0, first) | {"classes": scores[at].field(0, 1, first)}
            fields |= boxes[at].points(4, 2, first) if width > 4 else {}
            rows, columns = model.squares(stride)
            unit = model.width / columns, model.height / rows
            grids.append(Grid(counts[level], columns, anchors, unit, fields))
        is_logit = not all(table.has_probabilities() for table in scores)
        head = Head("blazeface", "blazeface", tuple(grids), 1, 0.5, 0.3, is_logit=is_logit)
        return replace(head, point_count=width // 2 - 2)
    raise model.refusal(
        "boxes of 1 x anchors x (4 + 2 * landmarks) and logits of 1 x anchors x 1, with 2 anchors "
        "on each square of 8 or 16 pixels and 6 on each square of twice that, or with 1 on each "
        "square of 4"
    )


READERS: dict[str, Callable[[Evidence], Head]] = {
    "fomo": _fomo,
    "yolo": _yolo,
    "ssd": _ssd,
    "yunet": _yunet,
    "fastestdet": _fastestdet,
    "blazeface": _blazeface,
}
