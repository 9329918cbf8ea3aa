"""Builds and uploads the runner firmware with PlatformIO, and gives it a model."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from dlq.chips.boards import BOARDS
from dlq.chips.sdkconfig import has_octal_psram, memory_lines
from dlq.core import partitions
from dlq.core.board import MB, Board
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.partitions import Partitions
from dlq.core.resources import FIRMWARE
from dlq.emit.library import library_files
from dlq.engines.board import BoardEngine, require_board_extra
from dlq.engines.building import cache_folder
from dlq.engines.platformio_project import build_folder, obstacles, run_platformio

FRAMEWORKS = ("espidf", "arduino")
# Not everything in the folder: PlatformIO leaves its own files in a checkout.
_PROJECT_FILES = ("platformio.ini", "CMakeLists.txt", "*.defaults*", "runner/*.*")


@dataclass(frozen=True)
class Flashed:
    project: str | None  # None if only the model was sent
    environment: str | None
    port: str | None  # None if it was only built
    kernels: str | None = None  # as the board reports them


def flash(
    bundle: Bundle,
    file: bytes,
    board_name: str,
    framework: str,
    port: str | None,
    build_only: bool,
    progress: Callable[[str], None],
) -> Flashed:
    require_board_extra()
    from dlq.engines.serial_link import await_port, find_port, open_port

    for given, choices in ((board_name, BOARDS), (framework, FRAMEWORKS)):
        if given not in choices:
            raise DlqError(f"{given!r} is not one of {', '.join(choices)}")
    board, verdict = BOARDS[board_name], bundle.verdict
    if board_name == verdict.board:
        board = board.with_memory(verdict.psram, verdict.flash_size)
    layout = _partitions(bundle.name, len(file), board)
    environment = board_name if framework == "espidf" else f"{board_name}-{framework}"

    # A build takes minutes, so whatever can be refused is refused first.
    how_to_move = "Set the environment variable DLQ_CACHE to a folder"
    if found := obstacles(FIRMWARE / "platformio.ini", environment, cache_folder(), how_to_move):
        raise DlqError("\n".join(found))
    if port := None if build_only else find_port(port):
        open_port(port).close()

    project = _stage_project(environment, _project_files(environment, board, layout))
    run_platformio(project, environment, None, progress)
    _check_images(build_folder(project) / environment, board, layout)
    if not port:
        return Flashed(str(project), environment, None)
    run_platformio(project, environment, port, progress)
    await_port(port)
    return replace(flash_model(bundle, file, port), project=str(project), environment=environment)


def flash_model(bundle: Bundle, file: bytes, port: str | None) -> Flashed:
    """For a board that has the runner."""
    with BoardEngine(bundle, file, port, replaces_model=True) as engine:
        engine.require_self_test()
        return Flashed(None, None, engine.port, engine.kernels)


def _partitions(name: str, size: int, board: Board) -> Partitions:
    layout = Partitions.for_runner(size, board.flash_size)
    if size > board.memory_map.most_constants:
        raise DlqError(
            f"{name} takes {size:,} bytes of flash, and the {board.chip.name} can address "
            f"only about {board.memory_map.most_constants:,}. Quantize with --weights 8"
        )
    if layout.flash_size > board.flash_size:
        raise DlqError(
            f"{name} needs a board with {layout.size_name} of flash, and this one is taken "
            f"to have {board.flash_size / MB:g}MB. Quantize with --weights 8, or with "
            f"--flash {layout.size_name} if the board has that much"
        )
    return layout


def _project_files(environment: str, board: Board, layout: Partitions) -> dict[str, bytes]:
    """The runner's project, set up for the board's memory."""
    settings = [f"[env:{environment}]", *layout.platformio_lines(partitions.FILE)]
    config = [layout.sdkconfig_line, *memory_lines(board.chip, board.psram)]
    if board.psram:
        settings.append("build_flags = -DBOARD_HAS_PSRAM")
        # Without its PSRAM the runner still boots, and can say that the arena does not fit.
        config.append("CONFIG_SPIRAM_IGNORE_NOTFOUND=y")
    if has_octal_psram(board.chip, board.psram):
        settings.append("board_build.arduino.memory_type = qio_opi")

    paths = sorted({path for pattern in _PROJECT_FILES for path in FIRMWARE.glob(pattern)})
    files = {path.relative_to(FIRMWARE).as_posix(): path.read_bytes() for path in paths}
    files |= {
        f"component/{name}": content for name, content in library_files("runtime", {}).items()
    }
    common = files["sdkconfig.defaults"].decode().splitlines()
    written = {
        "sdkconfig.defaults": [*(line for line in common if "FLASHSIZE" not in line), *config],
        "staged.ini": ["[component]", "folder = component", *settings],
        partitions.FILE: layout.table.splitlines(),
    }
    return files | {name: "\n".join([*lines, ""]).encode() for name, lines in written.items()}


def _stage_project(environment: str, files: dict[str, bytes]) -> Path:
    """A copy in the cache, which stays, so that only the first build compiles the framework.

    ESP-IDF reads its defaults only once, so other settings get another copy.
    """
    version = hashlib.sha256(b"".join(files.values())).hexdigest()[:8]
    project = cache_folder() / "firmware" / f"{environment}-{version}"
    for name, content in files.items():
        copy = project / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        # A newer CMakeLists.txt would make ESP-IDF configure everything again.
        if not (copy.exists() and copy.read_bytes() == content):
            copy.write_bytes(content)
    return project


def _check_images(built: Path, board: Board, layout: Partitions) -> None:
    """PlatformIO does not check the bootloader, and esptool's refusal names no cause."""
    for file, room, remedy in (
        (
            "bootloader.bin",
            board.memory_map.bootloader_bytes,
            "Compiler flags reach it too: unset PLATFORMIO_BUILD_FLAGS, if that is set",
        ),
        ("firmware.bin", layout.app_bytes, "Unset any flags that make it larger"),
    ):
        if (built / file).exists() and (size := (built / file).stat().st_size) > room:
            raise DlqError(
                f"{built / file} takes {size:,} bytes, and its place in flash holds {room:,}, "
                f"so nothing was uploaded. {remedy}"
            )
