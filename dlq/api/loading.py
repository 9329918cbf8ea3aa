"""Reopens output folders."""

from pathlib import Path

from dlq.api.base import PathLike
from dlq.api.generated import GeneratedModel
from dlq.api.quantized import Model
from dlq.folder import quantized
from dlq.solver import folder as float_folder


def load_quantized(folder: PathLike) -> Model:
    """Engines make an older folder's file and C again, from its model.dlq."""
    bundle = quantized.load(Path(folder))
    is_current = quantized.is_current(Path(folder), bundle.name)
    return Model(bundle, Path(folder).resolve() if is_current else None, is_outdated=not is_current)


def load_generated(folder: PathLike) -> GeneratedModel:
    return GeneratedModel(float_folder.load(Path(folder)), folder=Path(folder).resolve())


def load(folder: PathLike) -> Model | GeneratedModel:
    """Reopens a folder that `dlq quantize`, `dlq generate` or a model's `save` wrote."""
    is_float = float_folder.is_generated(Path(folder))
    return load_generated(folder) if is_float else load_quantized(folder)
