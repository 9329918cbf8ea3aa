"""Runs PlatformIO on a project, and knows what would stop it."""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from pathlib import Path

from dlq.core.errors import DlqError

# Its ESP-IDF builder holds pydantic below 2.12, which does not install on later Pythons.
_OFFICIAL_PLATFORM, _ITS_LAST_PYTHON = "platformio/espressif32@", (3, 13)


def build_folder(project: Path) -> Path:
    return project / ".pio" / "build"


def obstacles(settings: Path, environment: str, project: Path, how_to_move: str) -> list[str]:
    """Why a build in `project` would fail after all its downloads, each with a remedy."""
    from platformio.project.config import ProjectConfig

    config, section = ProjectConfig(str(settings)), f"env:{environment}"
    if "espidf" not in config.get(section, "framework"):
        return []
    found = []
    is_official = config.get(section, "platform").startswith(_OFFICIAL_PLATFORM)
    if is_official and sys.version_info[:2] > _ITS_LAST_PYTHON:
        last = ".".join(map(str, _ITS_LAST_PYTHON))
        found.append(
            f"PlatformIO cannot set ESP-IDF up on a Python newer than {last}. In dlq's repository, "
            f"run `pip install uv` and `uv venv --seed --python {last} .venv-board`, activate "
            '.venv-board, and run `pip install ".[board]"`'
        )
    example = "C:\\" if os.name == "nt" else "/var/tmp/"
    packages = Path(config.get("platformio", "packages_dir"))
    variable = "PLATFORMIO_PACKAGES_DIR"
    variable = variable if variable in os.environ else "PLATFORMIO_CORE_DIR"
    for path, remedy, name in (
        (project, how_to_move, "dlq"),
        (packages, f"Set the environment variable {variable} to a folder", "platformio"),
    ):
        if " " in f"{path.absolute()}{path.resolve()}":
            found.append(
                f"ESP-IDF cannot build with a space in the path {path.resolve()}. "
                f"{remedy} with no space in its path, such as {example}{name}"
            )
    return found


def run_platformio(
    project: Path, environment: str, port: str | None, progress: Callable[[str], None]
) -> None:
    """Builds, and uploads if there is a `port`."""
    command = [sys.executable, "-m", "platformio", "run", "-d", str(project), "-e", environment]
    command += ["-t", "upload", f"--upload-port={port}"] if port else []
    last_lines: deque[str] = deque(maxlen=8)
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=os.environ | {"PLATFORMIO_BUILD_DIR": str(build_folder(project.absolute()))},
    ) as process:
        for line in process.stdout or ():
            progress(line.rstrip())
            last_lines.append(line)
    if process.returncode:
        raise DlqError(f"PlatformIO failed on {project}:\n{''.join(last_lines).strip()}")
