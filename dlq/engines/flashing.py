"""Builds the runner firmware around a model, and uploads it, with PlatformIO."""

import hashlib
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dlq.chips.boards import BOARDS
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.resources import FIRMWARE
from dlq.engines.board import BoardEngine, require_board_extra
from dlq.engines.building import cache_folder
from dlq.folder.writing import read_manifest

FRAMEWORKS = ("espidf", "arduino")
# Not everything in the folder: PlatformIO leaves its own files in a checkout.
_PROJECT_FILES = (
    "platformio.ini",
    "CMakeLists.txt",
    "*.defaults*",
    "partitions_*.csv",
    "runner/*.*",
)


@dataclass(frozen=True)
class Flashed:
    project: str
    environment: str
    port: str | None  # None if it was only built


def flash(
    bundle: Bundle,
    folder: Path,
    board: str,
    framework: str,
    port: str | None,
    build_only: bool,
    progress: Callable[[str], None],
) -> Flashed:
    require_board_extra()
    from dlq.engines.serial_link import find_port, open_port

    for given, choices in ((board, BOARDS), (framework, FRAMEWORKS)):
        if given not in choices:
            raise DlqError(f"{given!r} is not one of {', '.join(choices)}")
    if port := None if build_only else find_port(port):
        open_port(port).close()  # a build takes minutes, so a bad port is refused first
    environment = board if framework == "espidf" else f"{board}-{framework}"
    project = _stage_project(bundle.name, folder, environment)
    _run_platformio(project, environment, port, progress)
    if port:
        with BoardEngine(bundle, folder, port) as engine:
            engine.require_self_test()
    return Flashed(str(project), environment, port)


def _stage_project(name: str, folder: Path, environment: str) -> Path:
    """A copy in the cache, which stays, so that only the first build compiles the framework."""
    files = sorted({path for pattern in _PROJECT_FILES for path in FIRMWARE.glob(pattern)})
    version = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]
    project = cache_folder() / "firmware" / f"{environment}-{version}"
    if (project / "model").exists():
        shutil.rmtree(project / "model")
    copies = {project / path.relative_to(FIRMWARE): path for path in files}
    for file in read_manifest(folder)["files"]:
        if ".." not in Path(file).parts and file.startswith(("src/", "library.json")):
            copies[project / "model" / file] = folder / file
    for copy, original in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        # A newer CMakeLists.txt would make ESP-IDF configure everything again.
        if not (copy.exists() and copy.read_bytes() == original.read_bytes()):
            shutil.copyfile(original, copy)
    (project / "model.ini").write_text(f"[model]\nfolder = model\nname = {name}\n", "utf-8")
    return project


def _run_platformio(
    project: Path, environment: str, port: str | None, progress: Callable[[str], None]
) -> None:
    """Builds, and uploads if there is a `port`."""
    command = [sys.executable, "-m", "platformio", "run", "-d", str(project), "-e", environment]
    command += ["-t", "upload", f"--upload-port={port}"] if port else []
    last_lines: deque[str] = deque(maxlen=8)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        for line in process.stdout or ():
            progress(line.rstrip())
            last_lines.append(line)
    if process.returncode:
        raise DlqError(f"PlatformIO failed on {project}:\n{''.join(last_lines).strip()}")
