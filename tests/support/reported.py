"""The small faulty cases in the shared folder. All of this needs the `shared` fixture."""

import runpy
from functools import cache

import onnx

from tests.support.public_models import SHARED


@cache
def _cases():
    files = ("reported.py", "failing/ranges.py", "failing/user_files.py")
    return {name: case for file in files for name, case in runpy.run_path(SHARED / file).items()}


def _saved(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def reported(name, folder):
    """The model's path, and then the case's data. Files go to the folder `data`, which is given."""
    model, *data = _cases()[name]()
    if isinstance(model, onnx.ModelProto):
        path = _saved(folder, f"{name}.onnx", model.SerializeToString())
    else:
        path = _saved(folder, f"{name}.{'h' if isinstance(model, str) else 'tflite'}", model)
    if isinstance(data[0], dict) and all(isinstance(v, str | bytes) for v in data[0].values()):
        for file, content in data[0].items():
            _saved(folder / "data", file, content)
        data = [folder / "data"]
    return path, *data
