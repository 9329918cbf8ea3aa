"""Reads each kind of detector's head from the shapes of its outputs, or refuses it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.head import MOST_HEAT_MAP_COLUMNS, Grid, Head
from dlq.pipeline.evidence import BOX, Cells, Evidence
from dlq.pipeline.yolo_heads import read_yolo

_SSD_SCALES = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}


def _one_map(model: Evidence, expected: str) -> tuple[Cells, Grid]:
    if len(model.outputs) != 1:
        raise model.refusal(expected)
    return model.maps(expected)[0]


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
        fields = {name: boxes.field(i) for name, i in zip(BOX, (1, 0, 3, 2), strict=True)}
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


def _movenet(model: Evidence) -> Head:
    expected = (
        "one output of 1 x rows x columns x keypoints probabilities, or Google's whole model for "
        "a single pose"
    )
    maps = model.maps(expected)
    scores = [table for table, _ in maps if table.has_probabilities()]
    places = [table for table, _ in maps if not table.has_probabilities()]
    if not scores or len({table.cells for table, _ in maps}) > 1:
        raise model.refusal(expected)
    heat = scores[-1]
    fields = {"points_heat": heat.field(0)}
    if len(maps) > 1:
        # Only the model's own decoding tells the two maps of places apart, by their order.
        widths = [table.width for table in (*scores, *places)]
        if not model.is_cut or widths != [1, heat.width, 2 * heat.width, 2 * heat.width]:
            raise model.refusal(expected)
        fields["object"] = scores[0].field(0)
        for name, table in zip(("points_guess", "points"), places, strict=True):
            fields |= {f"{name}_y": table.field(0, 2), f"{name}_x": table.field(1, 2)}
    grids = (replace(maps[0][1], fields=fields),)
    return Head("movenet", "keypoints", grids, 1, 0.2, point_count=heat.width)


READERS: dict[str, Callable[[Evidence], Head]] = {
    "fomo": _fomo,
    "yolo": read_yolo,
    "ssd": _ssd,
    "yunet": _yunet,
    "fastestdet": _fastestdet,
    "blazeface": _blazeface,
    "movenet": _movenet,
}
