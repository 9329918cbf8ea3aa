"""Writes single files without losing what was there."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dlq.core.errors import DlqError


def check_destination(path: Path, suffix: str, *inputs: object) -> None:
    """Refuses early, and keeps a slip of the hand from overwriting a model or its data."""
    if path.suffix.lower() != suffix:
        raise DlqError(f"{path} must end in {suffix}")
    if path.is_dir():
        raise DlqError(f"{path} is a folder")
    for given in inputs:
        if isinstance(given, str | Path) and path.resolve() == Path(given).resolve():
            raise DlqError(f"{path} is also an input; choose another name")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write. It takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".dlq-{zlib.crc32(os.fsencode(path.name)):08x}-"
    for left_by_a_kill in path.parent.glob(f"{prefix}*"):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=path.parent) as staging:
        yield Path(staging, path.name)
        Path(staging, path.name).replace(path)
