"""dlq face"""

import shlex
import tempfile
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

from dlq.cli.common import PATH, Outcome, progress, reporting, say, table
from dlq.core.errors import DlqError
from dlq.core.files import check_destination, replacing
from dlq.core.head import Box
from dlq.data.drawing import draw_boxes
from dlq.data.pictures import picture_size
from dlq.engines.platformio_project import obstacles
from dlq.face.detector import MIN_SCORE, Detector, Face, open_photo
from dlq.face.download import URL, download_yunet
from dlq.face.library import (
    APP,
    CAMERA_BOARDS,
    DEFAULT_CAMERA,
    DEFAULT_FOLDER,
    write_app,
    write_library,
)

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")

_library_option = click.option(
    "--library",
    type=PATH,
    default=DEFAULT_FOLDER,
    show_default=True,
    metavar="DIR",
    help="What `dlq face setup` wrote.",
)
_board_option = click.option(
    "--board",
    type=click.Choice(list(CAMERA_BOARDS)),
    default=DEFAULT_CAMERA,
    show_default=True,
    help="The camera board.",
)


@click.group("face")
def command() -> None:
    """Detect faces on a camera board, or in a photo."""


@command.command()
@click.option("--model", type=PATH, metavar="FILE", help="A YuNet ONNX file, and no download.")
@click.option("--url", metavar="URL", help="A mirror of YuNet-s. Its checksum must still match.")
@click.option("--out", type=PATH, default=DEFAULT_FOLDER, show_default=True, metavar="DIR")
@_board_option
@reporting
def setup(model: Path | None, url: str | None, out: Path, board: str) -> Outcome:
    """Download YuNet-s, quantize it, and write it as a library with the detector's C."""
    if model and url is not None:
        raise click.UsageError("give --model or --url, not both")
    with tempfile.TemporaryDirectory(prefix="dlq-") as work:
        if not model:
            url = URL if url is None else url
            progress(f"downloading {url}")
            model = Path(work, "yunet_s.onnx")
            model.write_bytes(download_yunet(url))
        progress("calibrating on drawn scenes")
        quantized = write_library(model, out, board)
    profile, verdict = quantized.profile(), quantized.bundle.verdict
    facts = {
        "out": str(out),
        "cycles": profile.cycles,
        "ram_bytes": profile.ram_bytes,
        "flash_bytes": profile.flash_bytes,
        "verdict": verdict,
    }

    def show() -> None:
        say(f"Wrote the face detector to {out}")
        say(f"  Time   about {profile.cycles:,} modelled cycles for a frame, on one core")
        say(f"  Arena  {profile.ram_bytes:,} bytes")
        say(f"  Board  {verdict.board}: {verdict.text}")
        say("  Terms  YuNet is Apache-2.0. It was trained on WIDER FACE, which has its own terms.")
        library = f" --library {shlex.quote(str(out))}" * (out != DEFAULT_FOLDER)
        say(f"\nTry it:  dlq face detect PHOTO --out faces.jpg{library}")
        say(f"Then:    dlq face app DIR{library}{f' --board {board}' * (board != DEFAULT_CAMERA)}")

    return Outcome(facts, show)


@command.command()
@click.argument("photo", type=PATH)
@click.option("--out", type=PATH, metavar="FILE", help="Draw the faces into this .jpg or .png.")
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1, min_open=True),
    default=MIN_SCORE,
    show_default=True,
    help="Less finds more faces, and more that are none.",
)
@_library_option
@reporting
def detect(photo: Path, out: Path | None, min_score: float, library: Path) -> Outcome:
    """Run the firmware's C here, on a photo shrunk to a 160x120 camera frame."""
    if out and out.suffix.lower() not in _PICTURE_SUFFIXES:
        raise DlqError(f"{out} must end in .jpg or .png")
    if out:
        check_destination(out, out.suffix.lower(), photo)
    picture = open_photo(photo)
    faces = Detector(library).detect(picture, min_score)
    if out:
        with replacing(out) as staged:
            boxes = [Box(face.score, face.box, face.landmarks) for face in faces]
            draw_boxes(picture, boxes).save(staged, quality=90)
    scale = np.divide(picture_size(photo), picture.size)  # a huge photo was reduced
    faces = [
        Face(face.score, face.box * np.tile(scale, 2), face.landmarks * scale) for face in faces
    ]

    def show() -> None:
        if faces:
            rows = ([f"{face.score:.2f}", *map(round, face.box)] for face in faces)
            table(["Score", "X", "Y", "Width", "Height"], rows, 0)
        drawn = f", drawn in {out}" * bool(out and faces)
        say(f"The host engine found {len(faces)} face{'s' * (len(faces) != 1)}{drawn}.")

    return Outcome({"engine": "host", "faces": faces}, show)


@command.command()
@click.argument("folder", type=PATH, metavar="DIR")
@_library_option
@_board_option
@reporting
def app(folder: Path, library: Path, board: str) -> Outcome:
    """Write the PlatformIO project for a camera board."""
    write_app(folder, library, board)
    upload = shlex.join(["pio", "run", "-d", str(folder), "-t", "upload", "-t", "monitor"])
    # No refusal: another PlatformIO, such as an editor's, may build the project.
    found = (
        obstacles(APP / "platformio.ini", board, folder, "Write the app to a folder")
        if find_spec("platformio")
        else ['PlatformIO is not installed. In dlq\'s repository, run `pip install ".[board]"`']
    )

    def show() -> None:
        say(f"Wrote {folder}.")
        for obstacle in found:
            say(f"Before you build it: {obstacle}.")
        say(f"Next: {upload}")

    return Outcome({"out": str(folder), "obstacles": found}, show)
