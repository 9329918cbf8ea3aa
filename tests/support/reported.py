"""The small faulty cases in the shared folder's reported.py."""

import importlib.util
from functools import cache

import onnx

from tests.support.public_models import SHARED


@cache
def _cases():
    spec = importlib.util.spec_from_file_location("reported", SHARED / "reported.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def reported(name, folder):
    """The model's path and its samples. Needs the `shared` fixture."""
    model, samples = getattr(_cases(), name)()
    onnx.save(model, folder / f"{name}.onnx")
    return folder / f"{name}.onnx", samples
