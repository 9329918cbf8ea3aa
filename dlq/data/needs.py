"""What a model asks of a table."""

from dataclasses import dataclass

from dlq.core.errors import DlqError
from dlq.core.fixed import long_axes
from dlq.core.graph import Port
from dlq.data.tables import Column


@dataclass(frozen=True)
class Needs:
    inputs: tuple[Port, ...]  # without states
    outputs: tuple[Port, ...]
    class_count: int  # if its output can be read as classes, and otherwise 0
    class_names: tuple[str, ...]
    is_classifier: bool  # surely, and so predicts nothing but classes

    @property
    def size(self) -> int:
        return sum(port.size for port in self.inputs)

    @property
    def _axes(self) -> list[int]:
        return long_axes(self.inputs[0].shape) if len(self.inputs) == 1 else []

    def window_for(self, features: int, window: int | None) -> int | None:
        """The rows in one sample, if that many features can fill the input."""
        if window is None and features != self.size and len(self._axes) == 2:
            window = self.size // features if features in self._axes else None
        return (window or 1) if features * (window or 1) == self.size else None

    def is_by_feature(self, features: int, window: int) -> bool:
        """Whether time is the input's last axis. A flat input takes one row after another."""
        if window == 1 or features == 1 or len(self._axes) == 1:
            return False
        if sorted(self._axes) != sorted([features, window]):
            shapes = " and ".join(str(port.shape) for port in self.inputs)
            raise DlqError(
                f"windows of {window} rows and {features} columns do not suit an input of {shapes}"
            )
        return self.inputs[0].channels_first if features == window else self._axes[0] == features

    def could_be_classes(self, column: Column) -> bool:
        if not column.is_numeric:
            return True
        if not (self.class_count and column.is_whole and column.filled):
            return False
        ends = {str(int(column.low)), str(int(column.high))}
        return 0 <= column.low <= column.high < self.class_count or ends <= set(self.class_names)

    def describe(self, window: int | None) -> str:
        if window and self.size % window == 0:
            return f"{self.size // window} in each of {window} rows"
        return f"{self.size}" + f" as {self._axes[0]}x{self._axes[-1]}" * (len(self._axes) == 2)
