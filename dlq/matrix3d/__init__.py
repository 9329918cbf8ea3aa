"""The matrix3d C API on this machine, with numpy arrays. See docs/matrix3d.md."""

from dlq.matrix3d.library import Library
from dlq.matrix3d.matrices import Quantized

__all__ = ["Library", "Quantized"]
