"""The face library: quantized YuNet, its kernels and the detector's C, in one folder."""

import os
from pathlib import Path

from dlq.api.quantized import Model, quantize
from dlq.core.errors import DlqError
from dlq.core.resources import FIRMWARE
from dlq.face.embedder import EmbedderFile, embedder_sources, quantize_embedder
from dlq.face.scenes import drawn_scenes
from dlq.folder import quantized
from dlq.folder.writing import MANIFEST, read_manifest, write_folder

DEFAULT_FOLDER = Path("coefficients/face")
APP = FIRMWARE / "face_detect"
# The app's PlatformIO environments, each with the board that its library is quantized for.
CAMERA_BOARDS = {"esp32cam": "esp32cam", "xiao_esp32s3": "esp32s3", "esp32s3cam": "esp32s3"}
DEFAULT_CAMERA = "esp32cam"
_CAMERA_PSRAM = {"esp32cam": "4M", "esp32s3": "8M"}

_WIDTH, _HEIGHT = 160, 128  # YuNet needs multiples of 32
_SCENES = 64
_DETECTOR_RAM = 125_000  # which leaves internal RAM for the camera and Wi-Fi
# What the app's partition leaves beside the detector and Wi-Fi, and the PSRAM beside the camera.
_MOST_EMBEDDER_FLASH, _MOST_EMBEDDER_RAM = 2_600_000, 3_500_000
_OUTPUTS = [f"{head}_{stride}" for head in ("cls", "obj", "bbox", "kps") for stride in (8, 16, 32)]
# Listed by name, so that no credentials or build products are copied.
_APP_FILES = (
    ".gitignore",
    "CMakeLists.txt",
    "partitions.csv",
    "platformio.ini",
    "sdkconfig.defaults",
    "sdkconfig.defaults.esp32s3",
    "src/CMakeLists.txt",
    "src/camera_board.c",
    "src/camera_board.h",
    "src/face_app.c",
    "src/face_report.c",
    "src/face_report.h",
    "src/idf_component.yml",
    "src/live_page.c",
    "src/live_page.h",
    "src/live_page_html.h",
    "src/people.c",
    "src/people.h",
    "src/serial_lines.c",
    "src/serial_lines.h",
    "src/wifi_credentials.example.h",
    "src/wifi_station.c",
    "src/wifi_station.h",
)


def _sources_in(folder: str) -> dict[str, str]:
    return {path.name: path.read_text() for path in sorted(APP.glob(f"{folder}/*.[ch]"))}


def prepare_embedder(
    file: EmbedderFile, board: str = DEFAULT_CAMERA
) -> tuple[Model, dict[str, str]]:
    """The quantized model, and what it adds to a library."""
    model = quantize_embedder(file, CAMERA_BOARDS[board], _CAMERA_PSRAM[CAMERA_BOARDS[board]])
    profile = model.profile()
    if profile.flash_bytes > _MOST_EMBEDDER_FLASH or profile.ram_bytes > _MOST_EMBEDDER_RAM:
        raise DlqError(
            f"{file.path} takes {profile.flash_bytes:,} bytes of flash and {profile.ram_bytes:,} "
            f"of RAM, but the app has room for {_MOST_EMBEDDER_FLASH:,} and {_MOST_EMBEDDER_RAM:,}"
        )
    return model, embedder_sources(file, model) | _sources_in("recogniser")


def write_library(
    onnx: Path, folder: Path, board: str = DEFAULT_CAMERA, recogniser: dict[str, str] | None = None
) -> Model:
    try:
        bundle = quantize(
            onnx,
            name="yunet",
            shape=(1, 3, _HEIGHT, _WIDTH),
            outputs=_OUTPUTS,
            calibrate=drawn_scenes(_SCENES, _WIDTH, _HEIGHT),
            detect="yunet",
            board=CAMERA_BOARDS[board],
            psram=_CAMERA_PSRAM[CAMERA_BOARDS[board]],
            ram_limit=_DETECTOR_RAM,
        ).bundle
    except DlqError as error:
        raise DlqError(f"cannot use {onnx} as YuNet: {error}") from None
    quantized.save(bundle, folder, extra_sources=_sources_in("detector") | (recogniser or {}))
    return Model(bundle, folder.resolve())


def check_library(folder: Path) -> None:
    if (
        not (folder / MANIFEST).exists()
        or "src/face_detect.h" not in read_manifest(folder)["files"]
    ):
        raise DlqError(f"{folder} holds no face detector; `dlq face setup` writes one")


def check_recogniser(folder: Path) -> None:
    check_library(folder)
    if "src/face_recognise.c" not in read_manifest(folder)["files"]:
        raise DlqError(f"{folder} holds no embedder; `dlq face setup --embedder FILE` adds one")


def write_app(folder: Path, library: Path, board: str = DEFAULT_CAMERA) -> None:
    """A copy of the camera project that builds with `library`, by default for `board`."""
    check_library(library)
    files = {name: (APP / name).read_bytes() for name in _APP_FILES}
    link = Path(os.path.relpath(library.resolve(), folder.resolve())).as_posix()
    files["platformio.ini"] = (
        files["platformio.ini"]
        .replace(b"../../coefficients/face", link.encode())
        .replace(f"default_envs = {DEFAULT_CAMERA}".encode(), f"default_envs = {board}".encode())
    )
    if (folder / MANIFEST).exists() and read_manifest(folder).get("kind") != "face app":
        raise DlqError(f"{folder} holds a model; choose another folder for the app")
    write_folder(folder, files, {"kind": "face app"})
