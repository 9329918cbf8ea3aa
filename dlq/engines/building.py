"""Compiles C, with results cached by content."""

import contextlib
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs

from dlq.core.errors import DlqError
from dlq.engines.engine import EngineMissingError

WARNINGS = ("-Wall", "-Wextra", "-Werror")
_CACHE_BYTES = 1 << 30


def cache_folder() -> Path:
    return Path(os.environ.get("DLQ_CACHE") or platformdirs.user_cache_dir("dlq"))


def host_compiler() -> tuple[str, ...]:
    if given := os.environ.get("CC"):
        return tuple(shlex.split(given))
    if found := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None):
        return (found,)
    if importlib.util.find_spec("ziglang"):
        return (sys.executable, "-m", "ziglang", "cc")
    raise EngineMissingError(
        "the host engine needs a C compiler: install one, or run `pip install ziglang`"
    )


def run_tool(command: Sequence[str | Path], cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise EngineMissingError(f"{command[0]} is not installed") from None
    if done.returncode:
        raise DlqError(f"{Path(command[0]).name} failed:\n{done.stderr[-3000:].strip()}")
    return done.stdout


@cache
def _version(compiler: tuple[str, ...]) -> str:
    return run_tool([*compiler, "--version"])


def _digest(parts: Iterable[str | bytes]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:32]


def cached(key: Iterable[str | bytes], suffix: str, make: Callable[[Path], object]) -> Path:
    """The file that `make` writes. It appears whole, so processes can share the cache.

    A checksum lies beside it, since a full disk or a power cut may damage it later.
    """
    folder = cache_folder() / "builds"
    path = folder / (_digest(key) + suffix)
    checksum = path.with_suffix(".sum")
    try:
        is_whole = checksum.read_bytes() == _digest([path.read_bytes()]).encode()
    except FileNotFoundError:
        is_whole = False
    if not is_whole:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_folder()) as work:
            make(made := Path(work, path.name))
            checksum.write_text(_digest([made.read_bytes()]))
            made.replace(path)
    path.touch()
    checksum.touch()
    return path


@cache
def _trim_cache() -> None:
    """Once for each process: drops the builds that were used longest ago."""
    with contextlib.suppress(FileNotFoundError):  # another process may be trimming too
        files = [(path.stat(), path) for path in (cache_folder() / "builds").glob("*")]
        total = 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += status.st_size
            if total > _CACHE_BYTES:
                path.unlink()


@dataclass(frozen=True)
class Toolchain:
    compiler: tuple[str, ...]
    flags: tuple[str, ...]

    def compile(
        self, sources: Sequence[Path], include: Path, defines: Sequence[str] = (), *more: Path
    ) -> list[Path]:
        """Objects for `sources`, whose headers lie beside them, under `include` or in `more`."""
        _trim_cache()
        folders = {*more, *(source.parent for source in sources)}
        headers = {
            *include.rglob("*.h"),
            *(path for folder in folders for path in folder.glob("*.h")),
        }
        contents = {path: _digest([path.name, path.read_bytes()]) for path in headers}
        # The component sees only its own headers, so all models share its objects.
        own = sorted(
            digest for path, digest in contents.items() if path.name.startswith(("dlq", "dl_lib"))
        )
        every, own_digest = _digest(sorted(contents.values())), _digest(own)

        def compile_one(source: Path) -> Path:
            seen = own_digest if source.name.startswith("dlq") else every
            options = [*self.compiler, *self.flags, *defines]
            key = [_version(self.compiler), *options, seen, _digest([source.read_bytes()])]
            paths = [f"-I{folder.resolve()}" for folder in (include, *more)]
            command = [*options, *paths, "-c", str(source.resolve()), "-o"]
            return cached(key, ".o", lambda path: run_tool([*command, path]))

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(compile_one, sources))

    def link(
        self,
        objects: Sequence[Path],
        options: Sequence[str],
        suffix: str,
        script: Path | None = None,
    ) -> Path:
        command = [*self.compiler, *self.flags, *map(str, objects), *options]
        key: list[str | bytes] = [*command, script.read_bytes() if script else ""]
        command += [f"-T{script}"] if script else []
        return cached(key, suffix, lambda path: run_tool([*command, "-o", path]))
