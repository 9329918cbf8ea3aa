"""What goes into a model and what comes out, beyond arrays of floats."""

from dataclasses import dataclass

from dlq.core.head import Head
from dlq.core.image import ImageInput
from dlq.core.sound import SoundInput
from dlq.core.stored import stored
from dlq.core.table import TableInput


@stored("Ends")
@dataclass(frozen=True, eq=False)
class Ends:
    """pipeline/ends.py settles it once. The model's file holds it, and dlq_describe tells it."""

    # In: a picture, sound or readings. A table of pixels is both the first and the last.
    image: ImageInput | None = None
    sound: SoundInput | None = None
    table: TableInput | None = None
    # Out: boxes, classes, or with neither plain values.
    head: Head | None = None
    labels: tuple[str, ...] = ()
