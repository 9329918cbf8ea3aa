"""Coefficient headers for networks that are written by hand with the matrix3d API."""

from typing import Any

import numpy as np

from dlq.core.call import Table
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.emit.c_values import array_definition
from dlq.emit.text import identifiers, render
from dlq.matrix3d.coefficients import Coefficients, quantized


def layer_symbols(coefficients: Coefficients) -> list[str]:
    return identifiers(coefficients.name.lower(), (layer.name for layer in coefficients.layers))


def _matrix(symbol: str, values: Array, is_float: bool) -> dict[str, Any]:
    if not (np.abs(values) <= (np.finfo(np.float32).max if is_float else 2.0**114)).all():
        raise DlqError(f"{symbol} would hold NaN, infinity or a number that is too large")
    items, exponent = (values.astype(np.float32), None) if is_float else quantized(values)
    n, h, w, c = values.shape
    return {
        "symbol": symbol,
        # The API takes any alignment, so the header needs none of dlq's own.
        "array": array_definition(f"{symbol}_items", Table(items, "" if is_float else "qtp_t")),
        "fields": [w, h, c, n, w * c, *([] if is_float else [exponent])],
    }


def header(coefficients: Coefficients) -> str:
    symbols = dict(
        zip((layer.name for layer in coefficients.layers), layer_symbols(coefficients), strict=True)
    )
    layers = [
        {
            "symbol": symbols[layer.name],
            "layer": layer,
            "reads": [symbols[name] for name in layer.reads],
            "matrices": [
                _matrix(f"{symbols[layer.name]}_{role}", values, coefficients.is_float)
                for role, values in layer.constants.items()
            ],
        }
        for layer in coefficients.layers
    ]
    return render(
        "matrix3d.h", name=coefficients.name, is_float=coefficients.is_float, layers=layers
    )
