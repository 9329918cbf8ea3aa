"""A .tflite file that is written out as an array in C, as Arduino projects keep their models."""

import re
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.frontend.tflite.reading import is_tflite

SUFFIXES = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".cxx", ".ino", ".inc")
_COMMENT = re.compile(rb'("(?:\\.|[^"\\\n])*")|//[^\r\n]*|/\*.*?\*/|\\\r?\n', re.DOTALL)
_ARRAY = re.compile(rb"(\w+)\s*\[[^\[\]]*\][^=;{}\[\]]*=?\s*\{([^{}]*)(\}?)")
_BYTE = re.compile(rb"(0x[0-9a-f]+|[1-9]\d*|0)u?", re.IGNORECASE)
_HEADER_BYTES = 8
_COMPILED_BY_EON = (b"ei_aligned_calloc", b"_compiled.h", b"trained_model_init", b"_GEN_H")


def _bytes(cells: list[bytes]) -> bytes:
    """Raises ValueError at a cell that is no byte."""
    numbers = {}
    for cell in dict.fromkeys(cells):
        if not (found := _BYTE.fullmatch(cell)) or int(found[1], 0) > 255:
            raise ValueError(f"{cell[:20].decode(errors='replace')!r} is not a byte")
        numbers[cell] = int(found[1], 0)
    return bytes(map(numbers.__getitem__, cells))


def _begins_a_model(cells: list[bytes]) -> bool:
    try:
        return is_tflite(_bytes(cells[:_HEADER_BYTES]))
    except ValueError:
        return False


def read_c_array(path: Path, content: bytes) -> bytes:
    # Only ASCII matters, which without its zeros is the same in the UTF-16 of PowerShell's `>`.
    text = _COMMENT.sub(lambda found: found[1] or b" ", content.replace(b"\0", b""))
    arrays = [
        (name, body.replace(b",", b" ").split(), end) for name, body, end in _ARRAY.findall(text)
    ]
    models = [array for array in arrays if _begins_a_model(array[1])]
    if not models and any(mark in text for mark in _COMPILED_BY_EON):
        raise DlqError(
            f"{path} is code from Edge Impulse's EON compiler, which holds no model file. Download "
            "the TensorFlow Lite model from the project's dashboard, or deploy it again without EON"
        )
    if not models:
        raise DlqError(
            f"{path} holds no array with the bytes of a .tflite file. If it only declares one, "
            "give the .cc or .cpp file that defines it"
        )
    if len(models) > 1:
        names = ", ".join(name.decode() for name, *_ in models)
        raise DlqError(f"{path} holds several models ({names}); keep one in each file")
    ((name, cells, end),) = models
    try:
        if not end:
            raise ValueError("it is cut short")
        return _bytes(cells)
    except ValueError as error:
        raise DlqError(f"cannot read the array {name.decode()} in {path}: {error}") from None
