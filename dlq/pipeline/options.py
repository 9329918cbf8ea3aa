"""What the user can ask for. The command line and the Python API share these."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dlq.chips.boards import BOARDS, DEFAULT_BOARD
from dlq.core.board import Board
from dlq.core.errors import DlqError
from dlq.core.image import COLORS, FITS
from dlq.core.table import TableOptions
from dlq.data.sources import Data
from dlq.quantizer.quantizing import USUAL_MIN_SNR

Numbers = float | Sequence[float]
WEIGHT_BITS = (16, 8)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    name: str | None = None
    shape: str | Sequence[int] | Mapping[str, str | Sequence[int]] | None = None
    outputs: Sequence[str] = ()
    fuse: bool = True

    def __post_init__(self) -> None:
        """Python may spell a list as the command line does."""
        for name in ("outputs", "input_range", "mean", "std"):
            if isinstance(text := getattr(self, name, None), str):
                parts = text.split(",")
                value = parts if name == "outputs" else _parse_numbers(name, parts)
                object.__setattr__(self, name, value)

    @property
    def shapes(self) -> Mapping[str, Sequence[int]]:
        given = dict([parse_shape(self.shape)]) if isinstance(self.shape, str) else self.shape
        named = given if isinstance(given, Mapping) else {"": given or ()}
        shapes = {
            name: parse_shape(shape)[1] if isinstance(shape, str) else shape
            for name, shape in named.items()
        }
        if any(length < 1 for shape in shapes.values() for length in shape):
            raise DlqError("every length in a shape must be 1 or more")
        return shapes


@dataclass(frozen=True, kw_only=True)
class QuantizeOptions(ModelOptions, TableOptions):
    calibrate: Data | None = None
    input_range: tuple[float, float] | None = None
    min_snr: float | None = None
    ram_limit: int | str | None = None
    stream: bool = True
    prune: bool = True
    board: str = DEFAULT_BOARD
    psram: int | str | None = None
    flash: int | str | None = None
    labels: str | os.PathLike[str] | Sequence[str] | None = None
    mean: Numbers | None = None
    std: Numbers | None = None
    color: str | None = None
    fit: str | None = None
    weights: int | None = None  # bits for each stored weight; None lets dlq choose
    fast_weights: int | str | None = None
    state: Mapping[str, str] | str | None = None
    fill: int | None = None
    detect: str | None = None  # KIND[,key=value...]
    audio: str | None = None  # KIND[,key=value...]

    def __post_init__(self) -> None:
        ModelOptions.__post_init__(self)
        TableOptions.__post_init__(self)
        for name, choices in (("board", tuple(BOARDS)), ("color", COLORS), ("fit", FITS)):
            if getattr(self, name) not in (None, *choices):
                raise DlqError(f"{name} must be one of {', '.join(choices)}")
        if self.input_range is not None:
            low, high = self.input_range
            if not -1e30 < low < high < 1e30:
                raise DlqError(
                    f"the input range {low:g},{high:g} must be finite, and run from low to high"
                )
        for name, least in (("psram", 0), ("flash", 1)):
            size = as_bytes(getattr(self, name))
            if size is not None and (size < least or 0 < size < 1024):
                raise DlqError(f"--{name} {size} is a number of bytes; write a size such as 8M")
        if self.fill is not None and self.fill not in range(256):
            raise DlqError("--fill is a grey level, from 0 to 255")
        if self.audio and self.detect:
            raise DlqError("--detect is for pictures; for sound, --audio has its own threshold")
        if self.weights not in (None, *WEIGHT_BITS):
            raise DlqError("weights must be 16 or 8")
        if not math.isfinite(self.least_db):
            raise DlqError("the minimum SNR must be a finite number")

    @property
    def least_db(self) -> float:
        return USUAL_MIN_SNR if self.min_snr is None else self.min_snr

    @property
    def ram_limit_bytes(self) -> int | None:
        return as_bytes(self.ram_limit)

    @property
    def described_board(self) -> Board:
        return BOARDS[self.board].with_memory(as_bytes(self.psram), as_bytes(self.flash))

    @property
    def fast_weights_bytes(self) -> int | None:
        return as_bytes(self.fast_weights)

    @property
    def state_pairs(self) -> dict[str, str]:
        """For each input that the model keeps between calls, the output that replaces it."""
        if not isinstance(self.state, str):
            return dict(self.state or {})
        pairs = [[name.strip() for name in pair.split("=")] for pair in self.state.split(",")]
        if not all(len(pair) == 2 and all(pair) for pair in pairs):
            raise DlqError(f"--state takes pairs such as h_in=h_out,c_in=c_out, not {self.state!r}")
        kept = {pair[0]: pair[1] for pair in pairs}
        if len(kept) < len(pairs):
            raise DlqError(f"--state names an input twice in {self.state!r}")
        return kept


def _parse_numbers(name: str, parts: Sequence[str]) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, parts))
    except ValueError:
        raise DlqError(f"{name} takes numbers, not {','.join(parts)!r}") from None
    if name == "input_range" and len(numbers) != 2:
        raise DlqError("input_range takes two numbers, the lowest and the highest")
    return numbers


def parse_shape(text: str) -> tuple[str, list[int]]:
    """An input's name, which may be empty, and its shape."""
    name, _, lengths = text.rpartition("=")
    parts = lengths.replace("x", ",").split(",")
    if not all(part.strip().isdecimal() and int(part) for part in parts):
        raise DlqError(f"{text!r} is not like 1,3,128,160 or NAME=1,3,128,160")
    return name, list(map(int, parts))


def as_bytes(size: int | str | None) -> int | None:
    return parse_bytes(size) if isinstance(size, str) else size


def parse_bytes(text: str) -> int:
    """96K, 96KB and 96KiB all mean 96 * 1024."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KM])i?)?B?", text.strip(), re.IGNORECASE)
    if not found:
        raise DlqError(f"{text!r} is not a size such as 98304 or 96K")
    return int(float(found[1]) * {"K": 1 << 10, "M": 1 << 20, "": 1}[(found[2] or "").upper()])
