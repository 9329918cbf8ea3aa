"""Replaces some files of a folder with others, so that no interruption leaves a mixture.

All the old files leave before any new one arrives. The manifest leaves first and arrives last.
Both sets wait in a staging folder, from which the next run can bring the old one back.
"""

import contextlib
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

_PREFIX = ".dlq-swap-"
# In the staging folder. `new` keeps a copy of each file, and `arriving` gives its files up.
_OLD, _NEW, _ARRIVING, _BEGUN = "old", "new", "arriving", "begun"


def was_interrupted(folder: Path) -> bool:
    return any(folder.glob(f"{_PREFIX}*"))


def swap(folder: Path, leaving: Iterable[str], arriving: Mapping[str, bytes], last: str) -> None:
    """`last` is the arriving file that makes the folder whole."""
    staging = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))
    try:
        for part in (_NEW, _ARRIVING):
            for name, content in arriving.items():
                (staging / part / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / part / name).write_bytes(content)
        (staging / _BEGUN).touch()
        for name in sorted(leaving, key=lambda name: (name != last, name)):
            _move(folder, staging / _OLD, name)
        for name in sorted(arriving, key=lambda name: (name == last, name)):
            _move(staging / _ARRIVING, folder, name)
    finally:
        _settle(folder, staging, last)


def undo_interrupted(folder: Path, last: str) -> None:
    """Undoes each swap that was killed halfway."""
    for staging in list(folder.glob(f"{_PREFIX}*")):
        if not staging.is_symlink():
            _settle(folder, staging, last)


def _settle(folder: Path, staging: Path, last: str) -> None:
    """Brings the old files back unless the swap was complete. It may be interrupted too."""
    old, new = _files(staging / _OLD), _files(staging / _NEW)
    if (staging / _BEGUN).exists() and (staging / _ARRIVING / last).exists():
        for name in set(new) - set(_files(staging / _ARRIVING)):
            path = folder / name
            if path.is_file() and path.read_bytes() == (staging / _NEW / name).read_bytes():
                _move(folder, staging / _ARRIVING, name)
        for name in sorted(old, key=lambda name: name == last):
            if not (folder / name).exists():  # what someone has edited since stays
                _move(staging / _OLD, folder, name)
    (staging / _BEGUN).unlink(missing_ok=True)
    shutil.rmtree(staging)
    parents = {parent for name in (*old, *new) for parent in Path(name).parents[:-1]}
    remove_empty(folder / parent for parent in sorted(parents, reverse=True))


def _files(root: Path) -> list[str]:
    return [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]


def _move(source: Path, target: Path, name: str) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).replace(target / name)


def remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
