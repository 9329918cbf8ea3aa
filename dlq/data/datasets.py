"""Turns a source of data into samples for one model's inputs."""

import math
from collections.abc import Sequence

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array, long_axes
from dlq.core.graph import Port
from dlq.core.image import ImageInput
from dlq.core.samples import Samples
from dlq.data.pictures import picture_size, read_picture
from dlq.data.sources import LABEL_KEYS, Feed, OpenArray, Source


def _count_samples(shape: tuple[int, ...], port: Port) -> int | None:
    """How many samples an array holds. Axes of length 1 may be missing or extra."""
    wanted = long_axes(port.shape)
    for count, sample in ((math.prod(shape[:1]), shape[1:]), (1, shape)):
        given = long_axes(sample)
        # A picture with one channel may come flat, or square for a flat input.
        is_folded = math.prod(given) == port.size and sorted([len(given), len(wanted)]) == [1, 2]
        if given == wanted or (is_folded and (len(given) == 1 or given[0] == given[1])):
            return count
    return None


def _as_pictures(array: Array) -> Array:
    """uint8 pixels of any size as [sample][height][width][channel]. Empty if they are none."""
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3)):
        array = array[None]
    if array.ndim == 3:
        return array[..., None]
    if array.ndim == 4 and array.shape[3] not in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    return array if array.ndim == 4 and array.shape[3] in (1, 3) and array.size else np.zeros(0)


def _array_feed(
    where: str, open_array: OpenArray, port: Port, image: ImageInput | None, dtype: type
) -> Feed:
    array = open_array()
    if array.dtype.kind not in "fiub":
        raise DlqError(f"{where} holds {array.dtype} values, not real numbers")
    count, image = _count_samples(array.shape, port), image if array.dtype == np.uint8 else None

    def rows(at: Sequence[int]) -> Array:
        values = open_array()
        chosen = values[list(at)] if count != 1 else values[None]
        return np.array(chosen).reshape(len(at), *port.sample_shape)

    def numbers(at: Sequence[int]) -> Array:
        with np.errstate(over="ignore"):
            values: Array = rows(at).astype(dtype)
        if not np.isfinite(values).all():
            bad = at[int(np.argwhere(~np.isfinite(values))[0][0])]
            raise DlqError(f"sample {bad} of {where} holds NaN or infinity")
        return values

    if image is None and count is not None:
        return Feed(count, numbers)
    if image and count is not None:  # in the model's own layout, and so in its colour order
        channel = np.arange(image.channels).reshape(-1, *(1, 1) * image.channels_first)
        return Feed(count, lambda at: image.levels()[channel, rows(at)])
    if image and array.ndim == 2 and array.shape[1] in (port.size, image.height * image.width):
        raise DlqError(
            f"{where} has shape {array.shape}: it may be {len(array)} flattened pictures, whose "
            f"order of values is unknown, or one wide picture. Reshape it to "
            f"{(len(array), *port.sample_shape)}, in the ONNX model's own layout"
        )
    if image and (total := len(_as_pictures(array))):
        return Feed(
            total,
            lambda at: np.stack(
                [image.convert(picture) for picture in _as_pictures(open_array())[list(at)]]
            ),
        )
    is_transposed = sorted(long_axes(array.shape[-3:])) == sorted(long_axes(port.shape))
    raise DlqError(
        f"{where} has shape {array.shape}, but input {port.name!r} takes samples of "
        f"{port.sample_shape}, stacked on the first axis."
        + " Transpose it to the ONNX model's own layout."
        * is_transposed
    )


def find_array(source: Source, ports: Sequence[Port], number: int) -> str | None:
    """The key of the array for one input."""
    if source.is_positional:
        return f"input_{number}" if f"input_{number}" in source.arrays else None
    if ports[number].name in source.arrays:
        return ports[number].name
    needed = [
        i for i, port in enumerate(ports) if not port.is_state and port.name not in source.arrays
    ]
    spare = source.arrays.keys() - {port.name for port in ports} - set(LABEL_KEYS)
    spare = spare & {"x", "X"} or spare
    return spare.pop() if needed == [number] and len(spare) == 1 else None


def picture_sizes(
    source: Source, ports: Sequence[Port], image: ImageInput, count: int
) -> list[tuple[int, int]]:
    """Each sample's width and height, before it was fitted to the model's input."""
    if source.pictures:
        return list(map(picture_size, source.pictures))
    size = image.width, image.height
    if key := find_array(source, ports, image.port):
        array = source.arrays[key]()
        if _count_samples(array.shape, ports[image.port]) is None:
            size = _as_pictures(array).shape[2], _as_pictures(array).shape[1]
    return [size] * count


def _feed(
    source: Source, ports: Sequence[Port], number: int, image: ImageInput | None, dtype: type
) -> Feed | None:
    port, own = ports[number], image if image and image.port == number else None
    if feed := source.feeds.get(port.name):
        return Feed(feed.count, lambda at: feed.read(at).astype(dtype))
    if source.pictures and own:
        files = source.pictures
        return Feed(
            len(files), lambda at: np.stack([own.convert(read_picture(files[i])) for i in at])
        )
    if key := find_array(source, ports, number):
        where = source.name if len(source.arrays) == 1 else f"{key!r} in {source.name}"
        return _array_feed(where, source.arrays[key], port, own, dtype)
    if port.is_state:
        return None
    assert not source.tables, "a table needs its adapter first"
    if source.pictures and port.usual_scalings:
        raise DlqError(
            f"{source.name} gives pictures, but dlq does not know how input {port.name!r} wants "
            "its pixels scaled. Quantize with --mean and --std as in training. The usual ones "
            f"are {port.usual_scalings}"
        )
    if source.pictures:
        raise DlqError(
            f"{source.name} gives pictures, but input {port.name!r} of "
            f"shape {port.shape} takes none. "
            "Give an array; or, if it is a picture, quantize with --mean and --std"
        )
    raise DlqError(
        f"{source.name} has no array for input {port.name!r}: it has {sorted(source.arrays)}. "
        f"Use an .npz with the keys {[port.name for port in ports]}"
    )


def bind(
    source: Source,
    ports: Sequence[Port],
    image: ImageInput | None,
    dtype: type = np.float32,
) -> Samples:
    """A recurrent state that the data lacks is zero."""
    feeds = [_feed(source, ports, number, image, dtype) for number in range(len(ports))]
    counts = {feed.count for feed in feeds if feed}
    if len(counts) != 1 or 0 in counts:
        problem = (
            f"differing numbers of samples: {sorted(counts)}" if len(counts) > 1 else "no samples"
        )
        raise DlqError(f"{source.name} has {problem}")

    def read(at: Sequence[int]) -> list[Array]:
        _ = source.holder  # the unpacked files live as long as these samples
        return [
            (feed.read(at) if feed else np.zeros((len(at), port.size), dtype)).reshape(
                len(at), *port.sample_shape
            )
            for port, feed in zip(ports, feeds, strict=True)
        ]

    return Samples(read, range(counts.pop()), source.starts)
