"""What the text in a table's cell may mean."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from dlq.core.fixed import Array

LABEL_NAMES = ("label", "labels", "class", "target", "category", "gesture", "activity")
INDEX_NAMES = re.compile(r"#|index|idx|id|no\.?|nr\.?|row|sample|unnamed: 0(\.\d)?")
TIME_NAMES = re.compile(
    r"(t|ts|time|time ?stamp|date|datetime|millis|micros|ms|sec|seconds|elapsed|epoch|step)"
    r"([ _]?[(\[]?[mµun]?s(ec)?[)\]]?)?"
)

_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE)
_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|#?n/?a|null|none|ovf|[-?]", re.IGNORECASE)
_WITH_UNIT = re.compile(r"([a-z]\w*[:=] ?|[$€£] ?)?[-+]?\d[\d.,' \xa0\u202f]*[^\d\s:]{0,6}", re.I)
_STAMP = re.compile(r"\d+:\d\d|\d+[-/.]\d+[-/.]\d+")
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}(,\d{3})+")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}((\.\d{3})+,\d+|(\.\d{3}){2,})"),
}
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)[\xa0\u202f'\u2019](?=\d{3}(?!\d))")  # 1'013.25
_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,]+([eE][-+]?\d+)?\s*\Z))")
_WORDS = {"true": 1.0, "false": 0.0}


def plain(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def is_number(cell: str) -> bool:
    """In any country's spelling."""
    return bool(_NUMBER.fullmatch(_SPACE_IN_NUMBER.sub("", cell))) and not is_stamp(cell)


def stands_for_number(cell: str) -> bool:
    """Also where the reading failed, or carries a unit."""
    if is_stamp(cell):
        return False
    return is_number(cell) or bool(_MISSING.fullmatch(cell) or _WITH_UNIT.fullmatch(cell))


def is_stamp(cell: str) -> bool:
    """A date or a time of day."""
    return bool(_STAMP.search(cell)) and not _GROUPED[","].fullmatch(cell)


def is_heading(cell: str) -> bool:
    name = plain(cell)
    return name in LABEL_NAMES or bool(INDEX_NAMES.fullmatch(name) or TIME_NAMES.fullmatch(name))


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """None where every comma may as well separate thousands."""
    numbers = [cell for cell in cells if is_number(cell)]
    commas = [cell for cell in numbers if "," in cell]
    has_points = any("." in cell for cell in numbers)
    if any(cell.rfind(",") > cell.rfind(".") and not _THOUSANDS.fullmatch(cell) for cell in commas):
        return ","
    if any("." in cell for cell in commas):
        return "."
    if delimiter == ";" and not has_points:
        return ","
    is_point_certain = any(
        "." in cell and not _THOUSANDS.fullmatch(cell.replace(".", ",")) for cell in numbers
    )
    return "." if not commas or (is_point_certain and delimiter == ",") else None


def read_number(cell: str, mark: str | None) -> float:
    """NaN unless it has one meaning."""
    text = _SPACE_IN_NUMBER.sub("", cell.strip()).replace("\u2212", "-")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    other = "." if mark == "," else ","
    if other in text and not (mark and _GROUPED[mark].fullmatch(text)):
        return math.nan
    try:
        return math.nan if "_" in text else float(text.replace(other, "").replace(",", "."))
    except ValueError:
        return math.nan


def read_numbers(cells: Sequence[str], mark: str | None) -> Array:
    """As read_number, and quicker where all are plain."""
    joined = "\0".join(cells)
    if "_" not in joined and not (mark == "," and "." in joined):
        try:
            return np.array(joined.replace(",", ".").split("\0") if mark == "," else cells, float)
        except ValueError:
            pass
    return np.array([read_number(cell, mark) for cell in cells])


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell
