"""The ways in which models want their pixels."""

from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Array, Interval


@dataclass(frozen=True)
class Scaling:
    """An input value is (pixel - mean) / std."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @staticmethod
    def onto(limits: Interval) -> "Scaling":
        std = 255 / (limits[1] - limits[0])
        return Scaling((0.0 - limits[0] * std,), (std,))

    @property
    def limits(self) -> Interval:
        ends = (np.array([[0], [255]]) - self.mean) / self.std
        return float(ends.min()), float(ends.max())

    def __str__(self) -> str:
        mean, std = (
            ",".join(f"{value:g}" for value in (each if np.ptp(each) else each[:1]))
            for each in (self.mean, self.std)
        )
        return f"--mean {mean} --std {std}"


UNIT, SIGNED, BYTES = Scaling.onto((0, 1)), Scaling.onto((-1, 1)), Scaling.onto((0, 255))
STANDARDISED = Scaling((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
_USUAL = {UNIT: "0..1", SIGNED: "-1..1", BYTES: "0..255", STANDARDISED: "ImageNet's"}
_OTHER_GRIDS = tuple(Scaling((mean,), (128.0,)) for mean in (127.5, 127.0, 128.0))


def usual_scalings(channels: int) -> list[Scaling]:
    return [each for each in _USUAL if len(each.mean) in (1, channels)]


def list_usual_scalings(channels: int, span: Interval | None) -> str:
    """For a message. It leaves out those that a file's range for its input contradicts."""

    def suits(scaling: Scaling) -> bool:
        (low, high), (least, most) = scaling.limits, span or scaling.limits
        slack = (most - least) / 10
        return least - slack <= low and high <= most + slack and high - low > slack

    usual = usual_scalings(channels)
    suited = list(filter(suits, usual)) or usual
    return ", or ".join(f"{each} for {_USUAL[each]}" for each in suited)


def recognise_scaling(pictures: Array) -> Scaling | None:
    """The usual scaling that float [...][channel] pictures have, if they plainly have one."""
    fitting = []
    for scaling in (UNIT, BYTES, SIGNED, STANDARDISED, *_OTHER_GRIDS):
        if len(scaling.mean) in (1, pictures.shape[-1]):
            pixels = pictures * np.array(scaling.std) + scaling.mean
            if pixels.min() > -0.01 and pixels.max() < 255.01 and np.ptp(pixels) > 64:
                fitting.append((scaling, np.abs(pixels - np.rint(pixels)).max() < 0.01))
    on_grid = [scaling for scaling, is_whole in fitting if is_whole]
    # Resizing in float leaves the grid. Only the two unsigned ranges are clear without it.
    return next(iter(on_grid or [s for s, _ in fitting if s in (UNIT, BYTES)]), None)


def scaling_of_range(span: Interval) -> Scaling | None:
    """The usual scaling whose 256 levels a file's 8-bit range covers, to within a level or two."""
    for scaling in (UNIT, BYTES, SIGNED):
        if np.abs(np.subtract(span, scaling.limits)).max() * scaling.std[0] < 2:
            return scaling
    return None
