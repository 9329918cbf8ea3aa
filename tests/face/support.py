"""Builds the face app against stand-ins, and feeds its camera."""

import numpy as np

from dlq.engines.building import WARNINGS, Toolchain, host_compiler
from dlq.face import open_photo
from dlq.face.detector import camera_frame
from dlq.face.library import write_app
from dlq.folder.quantized import compiled_sources
from tests.support import ASAN
from tests.support.offline_pio import STAND_INS

KEY = "onlyForTests2"


def credentials(ssid='"test net"', password='"test password"', key=KEY):
    return f'#define WIFI_SSID {ssid}\n#define WIFI_PASSWORD {password}\n#define PAGE_KEY "{key}"\n'


def host_app(library, work, header=None, defines=()):
    """The app with two cores and a network, under the sanitizers."""
    write_app(work / "app", library.folder)
    if header:
        (work / "app" / "src" / "wifi_credentials.h").write_text(header)
    folders = [STAND_INS / name for name in ("esp_idf", "camera", "network")]
    flags = ("-O1", "-g", "-ffp-contract=off", "-DESP_PLATFORM", *WARNINGS, *ASAN)
    toolchain = Toolchain(host_compiler(), (*flags, *(f"-I{folder}" for folder in folders)))
    own = [path for folder in (work / "app" / "src", *folders) for path in folder.glob("*.c")]
    objects = toolchain.compile(compiled_sources(library.folder), library.folder / "src")
    objects += toolchain.compile(own, library.folder / "src", defines)
    return toolchain.link(objects, ["-lm", "-pthread"], ".exe")


def pixels_of(photo):
    return camera_frame(open_photo(photo))[0].pixels


def feed(work, *frames):
    """Each frame appears whole, so that a running camera can take it."""
    for number, pixels in enumerate(frames):
        (work / "next").write_bytes(pixels)
        (work / "next").replace(work / f"frame{number}")


def check_report(report, detector, photo):
    """The firmware reports what `dlq face detect` finds, rounded."""
    picture = open_photo(photo)
    faces, (_, scale) = detector.detect(picture), camera_frame(picture)
    assert (report["width"], report["height"]) == (160, 120)
    for reported, face in zip(report["faces"], faces, strict=True):
        assert abs(reported["score"] - face.score) <= 0.0051
        np.testing.assert_allclose(reported["box"], face.box * np.tile(scale, 2), atol=0.501)
        np.testing.assert_allclose(reported["landmarks"], face.landmarks * scale, atol=0.501)
