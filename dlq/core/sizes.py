"""Sizes past which a model is refused, before any memory is spent on it."""

import math
from collections.abc import Sequence

from dlq.core.errors import DlqError

MAX_TENSOR_ELEMENTS = 1 << 26
MAX_MODEL_ELEMENTS = 1 << 27  # all constants together
MAX_NODES = 10_000
MAX_ROWS = 65_535  # a step of the C schedule counts rows in 16 bits


def check_tensor_size(name: str, shape: Sequence[int]) -> None:
    size = math.prod(int(length) for length in shape)
    if size > MAX_TENSOR_ELEMENTS:
        raise DlqError(
            f"tensor {name!r} has {size:,} elements; the limit is {MAX_TENSOR_ELEMENTS:,}"
        )
