"""The names of the classes in model.dlq. docs/developers/stored-format.md has the rules."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)

STORED: dict[str, type] = {}


def stored(name: str) -> Callable[[Class], Class]:
    """Lets a dataclass be stored. `name` is part of the format; the class's own name is not."""

    def register(record: Class) -> Class:
        if STORED.setdefault(name, record) is not record:
            raise TypeError(f"{record} and {STORED[name]} are both stored as {name!r}")
        return record

    return register
