"""Reads a folder of Keras weights, saved as LAYER_ROLE.npy or LAYER/ROLE.npy."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array, exponent_for
from dlq.core.sizes import MAX_MODEL_ELEMENTS, MAX_NODES, check_tensor_size
from dlq.matrix3d.coefficients import Layer, per_channel
from dlq.quantizer.calibration import headroom

_KERNELS = ("depthwise_kernel", "pointwise_kernel", "kernel")
_NORMALIZATION = ("gamma", "beta", "moving_mean", "moving_variance")
_ROLES = (*_KERNELS, "bias", "alpha", *_NORMALIZATION, "output")
# Keras ends a variable's name in ":0", which people save as "_0".
_FILE_NAME = re.compile(rf"(.+?)[_/.-]({'|'.join(_ROLES)})(?:[:_]0)?\.npy", re.IGNORECASE)


def _open(path: Path) -> Array:
    try:
        values = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise DlqError(f"{path} is not an array of numbers, or is truncated: {error}") from None
    check_tensor_size(str(path), values.shape)
    if values.dtype.kind != "f" or not values.size or not np.isfinite(values).all():
        raise DlqError(f"{path} must hold finite floats")
    return np.array(values, np.float64)


def _read_folder(folder: Path) -> dict[str, dict[str, Array]]:
    names = [path.relative_to(folder) for path in folder.rglob("*.[nN][pP][yY]")]
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not 0 < len(names) <= MAX_NODES:
        raise DlqError(f"{folder} has {len(names):,} .npy files; it needs 1 to {MAX_NODES:,}")
    layers: dict[str, dict[str, Array]] = defaultdict(dict)
    elements = 0
    for name in sorted(names, key=lambda n: re.sub(r"\d+", lambda d: d[0].zfill(9), str(n))):
        if not (found := _FILE_NAME.fullmatch(name.as_posix())):
            raise DlqError(
                f"{folder / name} is not named LAYER_ROLE.npy, with one of the roles "
                f"{', '.join(_ROLES)}"
            )
        layer, role = found[1], found[2].lower()
        if role in layers[layer]:
            raise DlqError(f"{folder / name} is the second {role} of layer {layer!r}")
        layers[layer][role] = _open(folder / name)
        if (elements := elements + layers[layer][role].size) > MAX_MODEL_ELEMENTS:
            raise DlqError(f"{folder} holds more than {MAX_MODEL_ELEMENTS:,} numbers")
    return layers


def _filter(name: str, role: str, kernel: Array) -> tuple[Array, int, str]:
    """From [ky][kx][input][output]. Also gives the number of outputs, and a description."""
    if kernel.ndim == 2 and role == "kernel":
        return kernel.T[None, :, :, None], kernel.shape[1], "Dense"
    if kernel.ndim not in (3, 4):
        raise DlqError(
            f"the {role} of layer {name!r} has shape {kernel.shape}, which no layer takes"
        )
    filters = np.moveaxis(kernel if kernel.ndim == 4 else kernel[None], 3, 0)
    outputs, height, width, inputs = filters.shape
    if role != "depthwise_kernel":
        return filters, outputs, f"Conv {height}x{width}"
    if outputs != 1:
        raise DlqError(f"layer {name!r} has a depth multiplier of {outputs}; the API takes only 1")
    return filters, inputs, f"Depthwise {height}x{width}"


def _normalization(name: str, arrays: dict[str, Array], epsilon: float) -> dict[str, Array]:
    if not {"moving_mean", "moving_variance"} <= arrays.keys():
        raise DlqError(f"layer {name!r} needs its moving_mean and its moving_variance")
    if (variance := arrays["moving_variance"] + epsilon).min() <= 0:
        raise DlqError(f"the moving_variance of layer {name!r}, plus --epsilon, must be above 0")
    scale = arrays.get("gamma", 1.0) / np.sqrt(variance)
    return {"scale": scale, "offset": arrays.get("beta", 0.0) - arrays["moving_mean"] * scale}


def _layer(name: str, arrays: dict[str, Array], epsilon: float) -> Layer:
    exponent, channels, parts, constants = None, None, [], {}
    if (output := arrays.pop("output", None)) is not None:
        peaks = np.abs(np.atleast_2d(output)).reshape(len(np.atleast_2d(output)), -1).max(1)
        exponent = exponent_for(float(peaks.max()) * headroom(peaks))
    kernels = [role for role in _KERNELS if role in arrays]
    for role in kernels:
        filters, channels, description = _filter(name, role, arrays.pop(role))
        constants["filter" if len(kernels) == 1 else role.replace("kernel", "filter")] = filters
        parts.append(description)
        # Keras 3 calls a depthwise kernel "kernel". Its layout is that of a single filter.
        is_single = channels == 1 and description.startswith("Conv")
        if is_single and "bias" in arrays and arrays["bias"].size == filters.shape[3] > 1:
            channels, parts[-1] = filters.shape[3], description.replace("Conv", "Depthwise")
    for role, values in arrays.items():
        channels = channels or values.size
        if values.size != channels or values.shape[-1:] not in ((), (channels,)):
            raise DlqError(
                f"the {role} of layer {name!r} has shape {values.shape}; "
                "the API takes one number for each output channel"
            )
    vectors: dict[str, Array] = {role: arrays[role] for role in ("bias", "alpha") if role in arrays}
    if arrays.keys() & set(_NORMALIZATION):
        vectors |= _normalization(name, arrays, epsilon)
    constants |= {role: per_channel(values) for role, values in vectors.items()}
    return Layer(name, ", ".join([*parts, *vectors]) or "No weights", constants, exponent)


def read_layers(folder: Path, epsilon: float) -> list[Layer]:
    return [_layer(name, arrays, epsilon) for name, arrays in _read_folder(folder).items()]
