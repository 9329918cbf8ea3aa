"""Names the faces in photos: detect, align by the landmarks, embed, enrol and compare.

PEOPLE holds a folder for each person, with photos of that person alone. docs/face.md has the rest.
"""

from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from PIL import Image

import dlq
from dlq.cli.common import PATH, Outcome, reporting, say
from dlq.core.fixed import Array
from dlq.data.pictures import list_pictures
from dlq.face import Detector, Face, open_photo
from dlq.face.library import DEFAULT_FOLDER

SIDE = 112
# Where ArcFace's alignment puts the five landmarks in a crop.
TEMPLATE = np.array([(38.3, 51.7), (73.5, 51.5), (56.0, 71.7), (41.5, 92.4), (70.7, 92.2)])
MIN_SIMILARITY = 0.6


def align(photo: Image.Image, landmarks: Array) -> Array:
    """The crop whose rotation, scale and shift bring the landmarks nearest to the template."""
    # In complex numbers such a map is a straight line.
    turn, shift = np.polyfit(TEMPLATE @ (1, 1j), landmarks @ (1, 1j), 1)
    # Pillow's transform skips pixels when it shrinks, so it works at the photo's scale.
    factor = int(np.clip(np.ceil(abs(turn)), 1, 32))
    turn /= factor
    matrix = (turn.real, -turn.imag, shift.real, turn.imag, turn.real, shift.imag)
    size = (SIDE * factor, SIDE * factor)
    crop = photo.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return np.asarray(crop.reduce(factor))


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@dataclass(frozen=True)
class Recogniser:
    detector: Detector
    embedder: dlq.Model

    def embed(self, photo: Image.Image, face: Face) -> Array:
        (vectors,) = self.embedder.run(align(photo, face.landmarks), on="host").values()
        return unit(vectors.ravel())

    def enrol(self, people: Path) -> dict[str, Array]:
        """Each person's mean embedding."""
        found: dict[str, list[Array]] = {}
        for path in list_pictures(people):
            name, *rest = path.relative_to(people).parts
            if not rest:
                raise dlq.DlqError(f"move {path} into a folder with the person's name")
            faces = self.detector.detect(photo := open_photo(path))
            if len(faces) != 1:
                raise dlq.DlqError(f"{path} shows {len(faces)} faces; enrolling needs exactly one")
            found.setdefault(name, []).append(self.embed(photo, faces[0]))
        if not found:
            raise dlq.DlqError(f"{people} holds no photos; give it a folder for each person")
        return {name: unit(np.mean(vectors, axis=0)) for name, vectors in found.items()}


def load_embedder(folder: Path) -> dlq.Model:
    model = dlq.load(folder)
    if isinstance(model, dlq.Model) and len(model.bundle.graph.outputs) == 1:
        image = model.bundle.image
        if image and (image.width, image.height) == (SIDE, SIDE):
            return model
    raise dlq.DlqError(f"{folder} holds no int16 model that embeds {SIDE}x{SIDE} pictures")


@click.command(help=__doc__)
@click.argument("people", type=PATH)
@click.argument("photos", type=PATH, nargs=-1, required=True)
@click.option("--embedder", type=PATH, required=True, help="MobileFaceNet, from `dlq quantize`.")
@click.option("--library", type=PATH, default=DEFAULT_FOLDER, help="From `dlq face setup`.")
@click.option("--min-similarity", type=click.FloatRange(-1, 1), default=MIN_SIMILARITY)
@reporting
def main(
    people: Path, photos: list[Path], embedder: Path, library: Path, min_similarity: float
) -> Outcome:
    recogniser = Recogniser(Detector(library), load_embedder(embedder))
    known, results, lines = recogniser.enrol(people), [], []
    for path in photos:
        faces = recogniser.detector.detect(photo := open_photo(path))
        if not faces:
            lines.append(f"{path}: no face")
        for face in faces:
            vector = recogniser.embed(photo, face)
            similarity, nearest = max((float(vector @ known[name]), name) for name in known)
            name = nearest if similarity >= min_similarity else None
            results.append(
                {"photo": str(path), "box": face.box, "name": name, "similarity": similarity}
            )
            x, y = face.box[:2]
            lines.append(f"{path} at {x:.0f},{y:.0f}: {name or 'a stranger'} ({similarity:.2f})")

    cost = recogniser.embedder.profile()
    lines.append(
        f"\nThis ran on the host. On an ESP32, embedding one face takes about {cost.cycles:,} "
        f"modelled cycles\n({cost.milliseconds:,.0f} ms on one core), {cost.ram_bytes:,} bytes of "
        f"RAM and {cost.flash_bytes:,} bytes of flash."
    )
    return Outcome({"faces": results}, lambda: say("\n".join(lines)))


if __name__ == "__main__":
    main()
