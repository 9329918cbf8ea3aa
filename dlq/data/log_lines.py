"""Turns the lines that firmware prints, such as `I (120) imu: ax=1 ay=2`, into rows of a table."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.data import cells

SKIPPED = "# \n"  # a comment, which unlike an empty line ends no capture
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)*"
_COLOUR = re.compile(r"[\x1b\u241b]\[[\d;]*m")
_MONITOR_TIME = re.compile(rf"{_CLOCK} -?> ?|\[(?:[\d-]+ )?{_CLOCK}\] ?")
_LOGGER = re.compile(
    r"[EWIDV] \([\d:. -]+\) ([^:]+):"  # ESP-IDF
    r"|(?:\[ *\d+\])?\[[EWIDV]\]\[([^\]]+)\](?::| \S+\(\):)"  # ESPHome, and Arduino's log_i
)
_NAME = re.compile(r"""(?<![\w.])["']?([^\W\d][\w.]*(?: ?[(\[][^()\[\]]*[)\]])?)["']? *[:=]""")
_NUMBER = re.compile(
    r"(?<![\w.^/])([-+\u2212]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf|ovf|true|false)\b))",
    re.IGNORECASE,
)
_PUNCTUATION = " \t\r\n,;|()[]{}\"'>"
_SEPARATORS = re.compile(r"[\s,;|]+")
_RIVAL_LINES, _RIVAL_SHARE = 3, 0.25


@dataclass(frozen=True)
class _Form:
    """All of a line but its values. The readings of one log all have the same."""

    tag: str = ""  # the logger's
    names: tuple[str, ...] = ()  # none, if the rest is a row of an ordinary table
    words: tuple[str, ...] = ()  # such as units


def without_time(line: str) -> str:
    """Serial monitors put the time before each line."""
    time = _MONITOR_TIME.match(line)
    return line[time.end() :] if time else line


def _named_values(text: str) -> tuple[list[str], list[str], list[str]]:
    """The name and the value of each cell, and the other words."""
    parts, names, values, words = ["", *_NAME.split(text)], [], [], list[str]()
    for name, given in zip(parts[::2], parts[1::2], strict=True):
        bare, pieces = given.strip(_PUNCTUATION), _NUMBER.split(given)
        # A time, a label, or what may have a decimal comma, stays one cell.
        is_pair = bool(name and re.fullmatch(r"\s*[-+]?\d+,\d+\D*", given))
        if cells.is_stamp(bare) or (name and bare and len(pieces) == 1) or is_pair:
            pieces = ["", bare, ""]
        found = pieces[1::2]
        names += [f"{name}_{n + 1}" if name and len(found) > 1 else name for n in range(len(found))]
        values += found
        words += filter(
            None, (each.strip(_PUNCTUATION) for each in [*pieces[::2], *[name][: not found]])
        )
    return names, values, words


def _read(line: str) -> tuple[_Form, str]:
    """A line's form, and its values as a row of text."""
    line = line.replace('"', "") if line.startswith('"') else line  # as a spreadsheet saves it
    text, tag = without_time(_COLOUR.sub("", line).replace("\xa0", " ").lstrip(" ")), ""
    if logger := _LOGGER.match(text):
        text, tag = text[logger.end() :].lstrip(" "), logger[1] or logger[2]
    starts = [name.end() for name in _NAME.finditer(text)]
    starts += [0] if text.startswith(("(", "[")) else []
    if not any(_NUMBER.match(text[at:].lstrip(_PUNCTUATION)) for at in starts):
        return _Form(tag), text
    names, values, words = _named_values(text)
    quoted = ('"' + value.replace('"', '""') + '"' for value in values)
    return _Form(tag, tuple(names), tuple(words)), ",".join(quoted) + "\n"


def _is_reading(form: _Form, text: str) -> bool:
    """An ordinary row has numbers, and perhaps a label."""
    parts = list(filter(None, _SEPARATORS.split(text)))
    numbers = sum(map(cells.stands_for_number, parts))
    return bool(form.names) or (numbers > 0 and len(parts) - numbers < 2)


def _is_as_full(line: str, reading: str) -> bool:
    """Whether it may be a reading too. A capture that begins in mid-line has less."""
    numbers, wanted = (len(_NUMBER.findall(each)) for each in (line, reading))
    has_letters = sum(map(str.isalpha, line)) >= sum(map(str.isalpha, reading))
    return has_letters and numbers >= wanted > 1


class Log:
    """The form that a file's readings have, as its first lines show it."""

    def __init__(self, path: Path, form: _Form) -> None:
        self._path, self._form = path, form
        self.has_cells = bool(form.names)  # then its rows have commas between them
        self.header = [name or f"column {n}" for n, name in enumerate(form.names, 1)]
        self.header = self.header if any(form.names) else []

    @staticmethod
    def of(path: Path, head: Sequence[str]) -> "Log | None":
        """None for an ordinary table."""
        lines = [_read(line) for line in head if line.strip()]
        later = lines[len(lines) // 2 :]
        if 2 * sum(form != _Form() for form, _ in later) <= len(later):
            return None
        counts = Counter(form for form, text in lines if _is_reading(form, text))
        if not (readings := [form for form, _ in later if form in counts]):
            return None
        usual = Counter(readings).most_common(1)[0][0]
        for form, count in counts.items():
            is_alike = form.tag == usual.tag and set(form.names) & set(usual.names)
            is_common = count >= _RIVAL_SHARE * counts[usual]
            if form != usual and count >= _RIVAL_LINES and (is_alike or is_common):
                first, second = (
                    next(line.strip() for line in head if _read(line)[0] == each)
                    for each in (usual, form)
                )
                raise DlqError(
                    f"{path} has two kinds of readings, such as {first[:80]!r} and "
                    f"{second[:80]!r}. Print all of a sample's values on one line, or keep only "
                    "the lines of one kind"
                )
        return Log(path, usual)

    def _refusal(self, number: int, line: str) -> DlqError:
        return DlqError(
            f"{self._path}, row {number}: {line.strip()[:80]!r} is not like the other readings; "
            "mend it or delete it"
        )

    def rows(self, lines: Iterable[str]) -> Iterator[str]:
        """One for each line. Other messages are skipped, unless they may be a damaged reading."""
        usual, has_begun, before = self._form, False, ""
        for number, line in enumerate(lines, 1):
            form, text = _read(line)
            if form == usual and _is_reading(form, text):
                if not has_begun and _is_as_full(before, line):
                    raise self._refusal(number - 1, before)
                has_begun = True
                yield text
                continue
            has_values = any(map(str.isdigit, text)) or set(_NAME.findall(text)) & set(usual.names)
            is_its_own = form.tag.lower() in ("", usual.tag.lower()) and not line.startswith("# ")
            if has_begun and has_values and is_its_own:
                raise self._refusal(number, line)
            before = line if is_its_own else ""
            may_be_header = is_its_own and not (has_begun or self.has_cells or form.names)
            if not text.strip():
                yield "\n"
            else:
                yield text if may_be_header and (form == usual or not has_values) else SKIPPED
