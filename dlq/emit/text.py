"""Keeps the user's names as text: in identifiers, comments and strings."""

import re
from collections.abc import Iterable
from functools import cache

import jinja2

from dlq.core.errors import DlqError
from dlq.core.resources import PACKAGE

# NAME.h lies on the include path, where it would hide a header of the same name.
_TAKEN_NAMES = frozenset(
    """alloca arduino assert complex ctype dirent elf endian errno error esp fcntl features fenv
    float inttypes limits link locale malloc math memory poll print pthread reent sched sdkconfig
    search semaphore setjmp signal stdarg stdbool stddef stdint stdio stdlib stream string strings
    time unistd wchar wifi""".split()  # noqa: SIM905
)
_LONGEST_NAME = 40


def _is_taken(name: str) -> bool:
    return name.lower() in _TAKEN_NAMES or name.lower().startswith(("dlq", "dl_lib"))


def header_name(model: str) -> str:
    """The header to include. Under Arduino, the camera driver's sensor.h comes before ours."""
    return f"{model}_model.h" if model.lower() == "sensor" else f"{model}.h"


def words(text: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", text))[:_LONGEST_NAME].strip("_")


def model_name(given: str | None, file_stem: str) -> str:
    """The prefix of a model's files and symbols."""
    if given is None:
        name = words(file_stem).lower()
        return name if name[:1].isalpha() and not _is_taken(name) else words(f"model {name}")
    if not re.fullmatch(rf"[A-Za-z][A-Za-z0-9_]{{0,{_LONGEST_NAME - 1}}}", given):
        raise DlqError(
            f"--name {given!r} must be a letter and then letters, digits or underscores, "
            f"{_LONGEST_NAME} at most"
        )
    if _is_taken(given):
        raise DlqError(f"--name {given!r} would clash with a system header or with dlq's own names")
    return given


def identifiers(prefix: str, names: Iterable[str]) -> list[str]:
    """Distinct identifiers, whatever their case. The prefix keeps them from being keywords."""
    taken: dict[str, str] = {}
    for name in names:
        plain = words(name).lower()
        unique = plain if plain == prefix else f"{prefix}_{plain}".rstrip("_")
        while unique in taken:
            unique += f"_{len(taken)}"
        taken[unique] = name
    return list(taken)


def comment(text: str) -> str:
    """One line of ASCII that can neither end a C comment nor form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", ascii(text)[1:-1])


def c_string(text: str) -> str:
    def spelled(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"

    return '"' + "".join(map(spelled, text.encode())) + '"'


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(sorted(PACKAGE.glob("*/templates"))),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"comment": comment, "c_string": c_string}
    environment.globals["identifiers"] = identifiers
    return environment


def render(template: str, **values: object) -> str:
    return _templates().get_template(template + ".j2").render(values)
