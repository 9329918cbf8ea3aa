"""dlq face enrol, recognise, rename, forget and people"""

import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from filelock import FileLock

from dlq.cli.common import PATH, Outcome, progress, reporting, say, table
from dlq.core.errors import DlqError
from dlq.data.pictures import list_pictures, picture_size
from dlq.engines.building import cache_folder
from dlq.face.detector import open_photo
from dlq.face.library import DEFAULT_FOLDER
from dlq.face.recogniser import MIN_SIMILARITY, Gallery, Recogniser

library_option = click.option(
    "--library",
    type=PATH,
    default=DEFAULT_FOLDER,
    show_default=True,
    metavar="DIR",
    help="What `dlq face setup` wrote.",
)
_gallery_option = click.option(
    "--gallery",
    "path",
    type=PATH,
    default=Path("people.gallery"),
    show_default=True,
    metavar="FILE",
    help="Who is enrolled.",
)
_photos_argument = click.argument("photos", type=PATH, nargs=-1, required=True)


def _open(library: Path, path: Path) -> tuple[Recogniser, Gallery]:
    recogniser = Recogniser(library)
    if not path.exists():
        raise DlqError(f"there is no gallery {path}; `dlq face enrol` makes one")
    return recogniser, Gallery(recogniser, path)


def _lock(path: Path) -> FileLock:
    """Commands that change one gallery take turns, so that none loses another's change."""
    key = zlib.crc32(os.fsencode(path.resolve()))
    return FileLock(cache_folder() / "locks" / f"{key:08x}.lock")


def _listing(gallery: Gallery, path: Path) -> Outcome:
    people = [{"name": name, "photos": count} for name, count in gallery.people.items()]

    def show() -> None:
        if people:
            table(["Name", "Photos"], (list(person.values()) for person in people), 1)
        say(f"{path} holds {len(people)} {'person' if len(people) == 1 else 'people'}.")

    return Outcome({"gallery": str(path), "people": people}, show)


def _photos_in(given: Path) -> Sequence[Path]:
    if not given.is_dir():
        return [given]
    if not (found := list_pictures(given)):
        raise DlqError(f"{given} holds no photos")
    return found


def _named_photos(photos: Sequence[Path], name: str | None) -> Iterator[tuple[str, Path]]:
    for given in photos:
        for photo in _photos_in(given):
            parts = photo.relative_to(given).parts
            if name is None and len(parts) < 2:
                raise DlqError(
                    f"nothing says who {photo} shows. Give --name, or a folder that has a folder "
                    "of photos for each person"
                )
            yield parts[0] if name is None else name, photo


@click.command()
@_photos_argument
@click.option("--name", help="Who they show. Without it, each person has a folder in PHOTOS.")
@_gallery_option
@library_option
@reporting
def enrol(photos: Sequence[Path], name: str | None, path: Path, library: Path) -> Outcome:
    """Add people to a gallery, from photos that each show one face."""
    named, recogniser = list(_named_photos(photos, name)), Recogniser(library)
    with _lock(path):
        gallery = Gallery(recogniser, path if path.exists() else None)
        for person, photo in named:
            progress(f"enrolling {photo}")
            faces = recogniser.embed(open_photo(photo))
            if len(faces) != 1:
                raise DlqError(f"{photo} shows {len(faces)} faces; enrolling needs exactly one")
            if faces[0].embedding is None:
                raise DlqError(f"the face in {photo} is too small to enrol")
            gallery.enrol(person, faces[0].embedding)
        gallery.save(path)
    return _listing(gallery, path)


@click.command()
@_photos_argument
@click.option(
    "--min-similarity",
    type=click.FloatRange(-1, 1),
    default=MIN_SIMILARITY,
    show_default=True,
    help="More mistakes fewer strangers for somebody, and misses more people.",
)
@_gallery_option
@library_option
@reporting
def recognise(photos: Sequence[Path], min_similarity: float, path: Path, library: Path) -> Outcome:
    """Name the faces in photos. A photo of a photo passes too."""
    (recogniser, gallery), results, lines = _open(library, path), list[dict[str, Any]](), []
    for photo in (each for given in photos for each in _photos_in(given)):
        found = recogniser.embed(picture := open_photo(photo))
        lines += [f"{photo}: no face"] * (not found)
        for each in found:
            box = each.face.scaled(np.divide(picture_size(photo), picture.size)).box
            name, similarity, verdict = None, None, "too small to tell"
            if each.embedding is not None:
                name, similarity = gallery.match(each.embedding, min_similarity)
                verdict = f"{name or 'a stranger'} ({similarity:.2f})"
            results.append(
                {"photo": str(photo), "box": box, "name": name, "similarity": similarity}
            )
            lines.append(f"{photo} at {box[0]:.0f},{box[1]:.0f}: {verdict}")
    return Outcome({"engine": "host", "faces": results}, lambda: say("\n".join(lines)))


@click.command()
@click.argument("name")
@click.argument("new_name")
@_gallery_option
@library_option
@reporting
def rename(name: str, new_name: str, path: Path, library: Path) -> Outcome:
    """Give a person in a gallery another name."""
    with _lock(path):
        gallery = _open(library, path)[1]
        gallery.rename(name, new_name)
        gallery.save(path)
    return _listing(gallery, path)


@click.command()
@click.argument("name")
@_gallery_option
@library_option
@reporting
def forget(name: str, path: Path, library: Path) -> Outcome:
    """Take a person out of a gallery."""
    with _lock(path):
        gallery = _open(library, path)[1]
        gallery.forget(name)
        gallery.save(path)
    return _listing(gallery, path)


@click.command()
@_gallery_option
@library_option
@reporting
def people(path: Path, library: Path) -> Outcome:
    """List who is in a gallery."""
    return _listing(_open(library, path)[1], path)


COMMANDS = (enrol, recognise, rename, forget, people)
