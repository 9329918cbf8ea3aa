"""What shows how a detector's outputs are to be read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dlq.core.errors import DlqError
from dlq.core.fixed import Array, ceil_div
from dlq.core.head import Field, Grid
from dlq.frontend.tflite.translating import PostProcessing
from dlq.frontend.ultralytics import Export
from dlq.pipeline.settings import Settings

BOX = ("box_0", "box_1", "box_2", "box_3")
_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Cells:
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

    def box(self, first: int = 0, first_cell: int = 0, bins: int = 1) -> dict[str, Field]:
        return {name: self.field(first + i * bins, 1, first_cell) for i, name in enumerate(BOX)}

    def points(self, first: int, every: int = 2, first_cell: int = 0) -> dict[str, Field]:
        names = ("points_x", "points_y")
        return {name: self.field(first + i, every, first_cell) for i, name in enumerate(names)}

    def has_probabilities(self, first: int = 0, end: int | None = None, full: float = 1) -> bool:
        values = self.seen[..., first:end] / full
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
    is_cut: bool = False  # dlq ended the model before its own choice among the cells

    def table(self, output: int, is_cells_last: bool = False) -> Cells:
        seen = self.outputs[output]
        if is_cells_last:
            seen = seen.reshape(*seen.shape[:2], -1).swapaxes(1, 2)
            return Cells(output, seen, 1, seen.shape[1])
        return Cells(output, seen.reshape(len(seen), -1, seen.shape[-1]), seen.shape[-1], 1)

    def map(self, output: int) -> tuple[Cells, Grid] | None:
        """The output, if it has rows and columns in the picture's proportions."""
        shape = self.outputs[output].shape[1:]
        if len(shape) != 3:
            return None
        for is_cells_last in (self.is_channels_first, not self.is_channels_first):
            rows, columns = shape[1:] if is_cells_last else shape[:2]
            if any(
                abs(rows - self.height / stride) < 1 and abs(columns - self.width / stride) < 1
                for stride in range(1, 65)
            ):
                unit = self.width / columns, self.height / rows
                return self.table(output, is_cells_last), Grid(rows * columns, columns, 1, unit, {})
        return None

    def maps(self, expected: str) -> list[tuple[Cells, Grid]]:
        """Every output must be one."""
        found = list(filter(None, map(self.map, range(len(self.outputs)))))
        if len(found) < len(self.outputs):
            raise self.refusal(expected)
        return found

    def tables_by_width(self) -> dict[int, list[Cells]]:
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
