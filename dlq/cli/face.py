"""dlq face"""

import shlex
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np

from dlq.cli.common import PATH, Outcome, progress, reporting, say, table
from dlq.cli.face_people import COMMANDS, library_option
from dlq.core.errors import DlqError
from dlq.core.files import check_destination, replacing
from dlq.core.head import Box
from dlq.core.image import COLORS
from dlq.data.drawing import draw_boxes
from dlq.data.pictures import picture_size
from dlq.engines.platformio_project import obstacles
from dlq.face.detector import MIN_SCORE, Detector, open_photo
from dlq.face.download import URL, download_yunet
from dlq.face.embedder import EmbedderFile
from dlq.face.library import (
    APP,
    CAMERA_BOARDS,
    DEFAULT_CAMERA,
    DEFAULT_FOLDER,
    prepare_embedder,
    write_app,
    write_library,
)

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")

_board_option = click.option(
    "--board",
    type=click.Choice(list(CAMERA_BOARDS)),
    default=DEFAULT_CAMERA,
    show_default=True,
    help="The camera board.",
)


@click.group("face")
def command() -> None:
    """Detect and recognise faces on a camera board, or in a photo."""


for _each in COMMANDS:
    command.add_command(_each)


@command.command()
@click.option("--model", type=PATH, metavar="FILE", help="A YuNet ONNX file, and no download.")
@click.option("--url", metavar="URL", help="A mirror of YuNet-s. Its checksum must still match.")
@click.option("--out", type=PATH, default=DEFAULT_FOLDER, show_default=True, metavar="DIR")
@_board_option
@click.option(
    "--embedder",
    type=PATH,
    metavar="FILE",
    help="A model such as MobileFaceNet, to recognise people.",
)
@click.option("--mean", metavar="M[,M,M]", help="The embedder takes (pixel - mean) / std.")
@click.option("--std", metavar="S[,S,S]", help="In the same 0..255 units.")
@click.option("--color", type=click.Choice(COLORS), help="The embedder's. [default: rgb]")
@reporting
def setup(
    model: Path | None, url: str | None, out: Path, board: str, embedder: Path | None, **pixels: Any
) -> Outcome:
    """Download YuNet-s, quantize it, and write it as a library with the detector's C."""
    if model and url is not None:
        raise click.UsageError("give --model or --url, not both")
    if any(pixels.values()) and not embedder:
        raise click.UsageError("--mean, --std and --color describe an --embedder")
    with tempfile.TemporaryDirectory(prefix="dlq-") as work:
        if not model:
            url = URL if url is None else url
            progress(f"downloading {url}")
            model = Path(work, "yunet_s.onnx")
            model.write_bytes(download_yunet(url))
        progress("calibrating on drawn scenes")
        second, sources = None, None
        if embedder:
            second, sources = prepare_embedder(EmbedderFile(embedder, **pixels), board)
        quantized = write_library(model, out, board, sources)
    cost = second and second.profile()
    profile, verdict = quantized.profile(), quantized.bundle.verdict
    facts = {
        "out": str(out),
        "cycles": profile.cycles,
        "ram_bytes": profile.ram_bytes,
        "flash_bytes": profile.flash_bytes,
        "verdict": verdict,
        "embedder": cost
        and {key: getattr(cost, key) for key in ("cycles", "ram_bytes", "flash_bytes")},
    }

    def show() -> None:
        say(f"Wrote the face detector to {out}")
        say(f"  Time   about {profile.cycles:,} modelled cycles for a frame, on one core")
        say(f"  Arena  {profile.ram_bytes:,} bytes")
        say(f"  Board  {verdict.board}: {verdict.text}")
        say("  Terms  YuNet is Apache-2.0. It was trained on WIDER FACE, which has its own terms.")
        if cost:
            say("With it is the embedder. A photo of a person passes as that person.")
            say(f"  Time   about {cost.cycles:,} modelled cycles for a face, on one core")
            say(f"  Memory {cost.ram_bytes:,} bytes of PSRAM, and {cost.flash_bytes:,} of flash")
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
@library_option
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
    faces = [face.scaled(scale) for face in faces]

    def show() -> None:
        if faces:
            rows = ([f"{face.score:.2f}", *map(round, face.box)] for face in faces)
            table(["Score", "X", "Y", "Width", "Height"], rows, 0)
        drawn = f", drawn in {out}" * bool(out and faces)
        say(f"The host engine found {len(faces)} face{'s' * (len(faces) != 1)}{drawn}.")

    return Outcome({"engine": "host", "faces": faces}, show)


@command.command()
@click.argument("folder", type=PATH, metavar="DIR")
@library_option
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
