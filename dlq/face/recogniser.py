"""Runs the face library's recognition on this machine."""

import os
import unicodedata
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dlq.core.errors import DlqError
from dlq.core.files import replacing
from dlq.core.fixed import Array
from dlq.core.image import PIXEL_FORMATS, Frame
from dlq.engines.host_library import host_toolchain, load_library
from dlq.face.detector import Face
from dlq.face.library import DEFAULT_FOLDER, check_recogniser
from dlq.folder.quantized import compiled_sources

MIN_SIMILARITY = 0.58  # FACE_MIN_SIMILARITY
_FLOATS_IN_FACE = 15
_LONGEST_SIDE = 4096  # DLQ_MAX_FRAME_SIDE
_OTHER_EMBEDDER, _EMBEDDER_NAME_BYTES = 8, 32  # FACE_ERROR_EMBEDDER
_DECLARATIONS = """
void host_sizes(size_t *sizes);
const char *host_open(void *session);
void host_close(void *session);
const char *host_find(void *session, const void *pixels, size_t bytes, int width, int height,
                      int format, int *count);
void host_face(void *session, int number, void *row);
int host_is_near_enough(void *session, int number);
const char *host_embed(void *session, int number, void *embedding);
const char *host_person(void *gallery, unsigned number, unsigned *photos);
const char *host_embedder_of(void *gallery);
const char *face_result_text(int result);
void face_gallery_clear(void *gallery);
int face_enrol(void *gallery, const char *name, const void *embedding);
int face_rename(void *gallery, const char *name, const char *new_name);
int face_forget(void *gallery, const char *name);
const char *face_match(void *gallery, const void *embedding, float least, float *similarity);
size_t face_gallery_seal(void *gallery);
int face_gallery_check(void *gallery, size_t bytes);
"""


@dataclass(frozen=True, eq=False)
class EmbeddedFace:
    face: Face
    embedding: Array | None  # None if the face is too small


class Recogniser:
    """Compiles the folder that `dlq face setup --embedder` wrote."""

    def __init__(self, folder: str | os.PathLike[str] = DEFAULT_FOLDER) -> None:
        folder = Path(folder)
        check_recogniser(folder)
        sources = [*compiled_sources(folder), Path(__file__).with_name("recognise_on_host.c")]
        objects = host_toolchain().compile(sources, folder / "src")
        self.ffi, self.c = load_library(objects, _DECLARATIONS)
        self.c.host_sizes(sizes := self.ffi.new("size_t[3]"))
        session_bytes, self.gallery_bytes, self.embedding_size = sizes
        self._session = self.ffi.new("char[]", session_bytes)
        weakref.finalize(self, self.c.host_close, self._session)
        self._require(self.c.host_open(self._session))

    def _require(self, error: object) -> None:
        if error:
            raise DlqError(f"recognition failed: {self.ffi.string(error).decode()}")

    def embed_frame(self, frame: Frame) -> list[EmbeddedFace]:
        """Best first, in the frame's pixels."""
        ffi, c, session, found = self.ffi, self.c, self._session, []
        pixels, count = ffi.from_buffer(frame.pixels), ffi.new("int *")
        size = frame.width, frame.height, PIXEL_FORMATS.index(frame.format)
        self._require(c.host_find(session, pixels, len(frame.pixels), *size, count))
        for number in range(count[0]):
            embedding = None
            if c.host_is_near_enough(session, number):
                embedding = np.zeros(self.embedding_size, np.float32)
                self._require(c.host_embed(session, number, ffi.from_buffer(embedding)))
            floats = np.zeros(_FLOATS_IN_FACE, np.float32)
            c.host_face(session, number, ffi.from_buffer(floats))
            row = floats.astype(float)
            found.append(EmbeddedFace(Face(row[0], row[1:5], row[5:].reshape(-1, 2)), embedding))
        return found

    def embed(self, photo: Image.Image) -> list[EmbeddedFace]:
        """The same for a photo. Faces are found at the detector's size, and cut out at its own."""
        factor = (max(photo.size) - 1) // _LONGEST_SIDE + 1
        rgb = photo.convert("RGB").reduce(factor)
        return [
            EmbeddedFace(each.face.scaled(factor), each.embedding)
            for each in self.embed_frame(Frame(rgb.tobytes(), *rgb.size, "rgb888"))
        ]


def _encoded(name: str) -> bytes:
    """One spelling for accents. A zero, at which C would stop, becomes a byte that it refuses."""
    text = unicodedata.normalize("NFC", name).strip().replace("\0", "\1")
    return text.encode("utf-8", "surrogatepass")


class Gallery:
    """A face_gallery, in the bytes that the chip stores too."""

    def __init__(self, recogniser: Recogniser, path: str | os.PathLike[str] | None = None) -> None:
        self._ffi, self._c = ffi, c = recogniser.ffi, recogniser.c
        self._embedding_size = recogniser.embedding_size
        self._memory = ffi.new("char[]", recogniser.gallery_bytes)
        c.face_gallery_clear(self._memory)
        if path is None:
            return
        with Path(path).open("rb") as file:
            content = file.read(recogniser.gallery_bytes)
        ffi.memmove(self._memory, content, len(content))
        if result := c.face_gallery_check(self._memory, len(content)):
            name = ffi.string(c.host_embedder_of(self._memory), _EMBEDDER_NAME_BYTES)
            which = f" ({name.decode(errors='replace')!r})" * (result == _OTHER_EMBEDDER)
            raise DlqError(f"cannot use {path}: {self._text(result)}{which}. It was left as it is")

    def _text(self, result: int) -> str:
        return self._ffi.string(self._c.face_result_text(result)).decode()

    def _require(self, action: str, name: str, result: int) -> None:
        if result:
            raise DlqError(f"cannot {action} {name!r}: {self._text(result)}")

    def _vector(self, embedding: Array) -> object:
        values = np.ascontiguousarray(embedding, np.float32)
        return self._ffi.from_buffer(values.reshape(self._embedding_size))

    @property
    def people(self) -> dict[str, int]:
        """Each name, with its number of photos."""
        people, photos = dict[str, int](), self._ffi.new("unsigned *")
        while name := self._c.host_person(self._memory, len(people), photos):
            people[self._ffi.string(name).decode()] = photos[0]
        return people

    def enrol(self, name: str, embedding: Array) -> None:
        result = self._c.face_enrol(self._memory, _encoded(name), self._vector(embedding))
        self._require("enrol", name, result)

    def rename(self, name: str, new_name: str) -> None:
        result = self._c.face_rename(self._memory, _encoded(name), _encoded(new_name))
        self._require("rename", name, result)

    def forget(self, name: str) -> None:
        self._require("forget", name, self._c.face_forget(self._memory, _encoded(name)))

    def match(
        self, embedding: Array, min_similarity: float = MIN_SIMILARITY
    ) -> tuple[str | None, float]:
        """A name, or None for a stranger, and the similarity to the nearest person."""
        similarity = self._ffi.new("float *")
        name = self._c.face_match(self._memory, self._vector(embedding), min_similarity, similarity)
        return self._ffi.string(name).decode() if name else None, similarity[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        size = self._c.face_gallery_seal(self._memory)
        with replacing(Path(path)) as staged:
            staged.write_bytes(self._ffi.buffer(self._memory, size))
