"""Writes a set of files whole or not at all, and touches only files that dlq wrote."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dlq.core.errors import DlqError
from dlq.folder import records, swapping
from dlq.folder.upgrades import FORMAT_VERSION

MANIFEST = "dlq.json"


def _digest(content: bytes) -> str:
    """Blind to line endings, which git may change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file() and swapping.was_interrupted(folder):
        raise DlqError(f"dlq was stopped while it wrote {folder}; run that command again")
    if not path.is_file():
        raise DlqError(f"{folder} is not a folder that dlq wrote: it has no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
        version, _ = int(manifest["format_version"]), manifest["files"].items()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DlqError(
            f"{path} is damaged, or is not dlq's; write the model to another folder"
        ) from None
    if version > FORMAT_VERSION:
        raise DlqError(
            f"{folder} has format {version}, from a newer dlq; this reads {FORMAT_VERSION}"
        )
    return manifest


def _own_files(folder: Path) -> set[str]:
    """The files that an earlier run wrote, and that nobody has changed since."""
    if not (folder / MANIFEST).exists():
        return set()
    own = {MANIFEST}
    for name, digest in read_manifest(folder)["files"].items():
        path = folder / name
        is_inside = path.resolve().is_relative_to(folder.resolve())
        # Nobody edits the record, so one that differs is damaged.
        if (
            is_inside
            and path.is_file()
            and (name == records.FILE or _digest(path.read_bytes()) == digest)
        ):
            own.add(name)
    return own


def write_folder(folder: Path, files: Mapping[str, bytes], facts: Mapping[str, Any]) -> None:
    """Writes `files`, by relative path, and a manifest of them and of `facts`."""
    digests = {name: _digest(content) for name, content in files.items()}
    manifest = {"format_version": FORMAT_VERSION, **facts, "files": digests}
    files = {**files, MANIFEST: (json.dumps(manifest, indent=1) + "\n").encode()}
    if folder.exists() and not folder.is_dir():
        raise DlqError(f"{folder} is a file, not a folder")
    swapping.undo_interrupted(folder, last=MANIFEST)
    own = _own_files(folder)
    for name in files.keys() - own:
        path = folder / name
        if path.exists() and not _holds(path, files[name]):
            raise DlqError(
                f"{path} is in the way: dlq did not write it, or it was edited since. "
                "Move it, or choose another --out. Nothing was changed"
            )

    changed = {
        name: content
        for name, content in files.items()
        if name == MANIFEST or not _holds(folder / name, content)
    }
    leaving = [name for name in own if name in changed or name not in files]
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        swapping.swap(folder, leaving, changed, last=MANIFEST)
    except BaseException:
        swapping.remove_empty(created)
        raise


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
