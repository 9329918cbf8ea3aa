"""How a detector's outputs become boxes. The component's detect/ folder does it."""

from dataclasses import dataclass

from dlq.core.fixed import Array
from dlq.core.stored import stored

KINDS = ("fomo", "yolo", "ssd", "yunet", "fastestdet", "blazeface", "movenet")
SCORE_FIELDS = ("classes", "object", "points_heat")
MOST_PARTS, MOST_HEAT_MAP_COLUMNS = 64, 128  # as in dlq_detect.h


@stored("HeadField")
@dataclass(frozen=True)
class Field:
    """Value j of a grid's cell i is element start + i * cell_step + j * value_step of an output."""

    output: int
    start: int
    cell_step: int
    value_step: int


@stored("HeadGrid")
@dataclass(frozen=True)
class Grid:
    """Cells that count along rows, `per_square` at a time. A plain list of boxes has one column."""

    cells: int
    columns: int
    per_square: int
    unit: tuple[float, float]  # in the input's pixels: a square, or 1 of a box's numbers
    fields: dict[str, Field]  # by the names of dlq_head_run's views
    point_unit: tuple[float, float] | None = None  # where it is not `unit`


@stored("Head")
@dataclass(frozen=True, eq=False)
class Head:
    """As dlq_head, with what `--detect` settled."""

    kind: str
    form: str
    grids: tuple[Grid, ...]
    class_count: int
    min_score: float
    most_overlap: float = 1.0
    most_boxes: int = 100  # that the commands list for one picture
    point_count: int = 0
    is_logit: bool = False
    across_classes: bool = False
    clips: bool = False
    anchors: Array | None = None  # [cell][y, x, height, width]
    anchor_scales: tuple[float, ...] = ()
    bins: int = 1
    full_score: float = 1.0

    def values_in(self, field: str) -> int:
        counts = {"classes": self.class_count, "points": self.point_count, "box": self.bins}
        return counts.get(field.split("_")[0], 1)

    @property
    def drops_repeats(self) -> bool:
        return self.form not in ("heat_map", "keypoints")

    def __str__(self) -> str:
        points = f" and {self.point_count} landmarks" * bool(self.point_count)
        overlap = f", iou={self.most_overlap:g}" * self.drops_repeats
        return (
            f"{self.kind}: {sum(grid.cells for grid in self.grids):,} cells with "
            f"{self.class_count} class{'es' * (self.class_count > 1)}{points}; "
            f"threshold={self.min_score:g}{overlap}"
        )


@dataclass(frozen=True, eq=False)
class Box:
    """As NAME_box, in a picture's own pixels."""

    score: float
    box: Array  # x, y, width, height
    landmarks: Array  # [landmark][x, y]
    number: int = 0  # of its class
    label: str = ""
