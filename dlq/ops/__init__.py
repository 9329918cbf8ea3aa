"""One file for each operator family. Importing them fills the registry of ONNX importers."""

from dlq.ops import (
    affine,
    binary,
    boundary,
    concat,
    conv,
    curve,
    dense,
    movement,
    normalize,
    pool,
    recurrent,
    reduce,
    resize,
    transposed_conv,
)

__all__ = [
    "affine",
    "binary",
    "boundary",
    "concat",
    "conv",
    "curve",
    "dense",
    "movement",
    "normalize",
    "pool",
    "recurrent",
    "reduce",
    "resize",
    "transposed_conv",
]
