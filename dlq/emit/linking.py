"""Lays a tree of structures and tables out as bytes that hold no address."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlq.core.call import Params, Pointer, Records, Symbol, Table
from dlq.core.component import constants, layout_of, registry
from dlq.core.errors import DlqError
from dlq.core.fixed import Array, round_up

ALIGNMENT = 16  # DLQ_FILE_ALIGNMENT
_Item = Pointer | Records | Table | str


@dataclass(frozen=True)
class Member:
    """One structure or array, with a name that is unique among them all."""

    name: str
    item: _Item
    c_type: str
    at: int  # in its section
    size: int
    base: int  # from where its own offsets count


@dataclass
class Section:
    members: list[Member] = field(default_factory=list)
    end: int = 0

    @property
    def size(self) -> int:
        return round_up(self.end, ALIGNMENT)


def _key(item: _Item) -> object:
    if isinstance(item, Table):
        return item.sharing_key
    return (
        item if isinstance(item, str) else id(item.entries if isinstance(item, Records) else item)
    )


def _children(value: Any, path: str) -> list[tuple[str, Any]]:
    """The things that are pointed at and the symbols, each with its field's path."""
    if isinstance(value, Pointer | Records | Table | str | Symbol):
        return [(path, value)]
    if isinstance(value, dict):
        return [each for key, own in value.items() for each in _children(own, f"{path}_{key}")]
    return []


def _plain(values: Array) -> Array:
    """As C stores them: floats of 4 bytes, and one NaN."""
    if values.dtype.kind != "f":
        return values
    with np.errstate(over="ignore"):
        return np.where(np.isnan(values), np.float32("nan"), values.astype(np.float32))


class Linker:
    """What is placed first lies first, and what it points at follows. Texts wait for `finish`,
    so that they take no room in the cache. The second section holds the fast constants."""

    def __init__(self) -> None:
        self.sections = Section(), Section()
        self.imports: dict[Symbol, int] = {}
        self._members: dict[tuple[int, object], Member] = {}
        self._names: set[str] = set()
        self._texts: dict[str, None] = {}

    def place(self, item: _Item, name: str, section: int = 0, base: int = 0) -> None:
        if isinstance(item, str):
            self._texts[item] = None
            return
        section = section or (isinstance(item, Pointer) and item.is_fast)
        if (section, _key(item)) in self._members:
            return
        member = self._add(item, item.name or name, section, base)
        entries = (
            item.entries if isinstance(item, Records) else [] if isinstance(item, Table) else [item]
        )
        for number, entry in enumerate(entries):
            prefix = f"{member.name}{number}" if isinstance(item, Records) else member.name
            for path, child in _children(dict(entry), prefix):
                if not isinstance(child, Symbol):
                    self.place(child, path, section, member.base)
                elif child.name not in constants():
                    self._import(child)

    def _import(self, symbol: Symbol) -> None:
        assert symbol.name in registry() and (not symbol.twin or symbol.twin in registry()), symbol
        if self.imports.setdefault(symbol, len(self.imports) + 1) > constants()["DLQ_MOST_IMPORTS"]:
            raise DlqError(f"the model needs more than {len(self.imports) - 1} kinds of kernel")

    def _add(self, item: _Item, name: str, number: int, base: int) -> Member:
        if isinstance(item, str):
            c_type, size, alignment = "char", len(item.encode()) + 1, 1
        elif isinstance(item, Table):
            c_type, size, alignment = item.c_type, item.bytes, item.alignment
        else:
            c_type, count = item.struct, len(item.entries) if isinstance(item, Records) else 1
            size, alignment = (
                count * layout_of(c_type).itemsize,
                max(layout_of(c_type).alignment, 4),
            )
        while name in self._names:
            name += "_"
        section = self.sections[number]
        at = round_up(section.end, alignment)
        member = Member(name, item, c_type, at, size, at if isinstance(item, Pointer) else base)
        self._members[number, _key(item)], section.end = member, at + size
        self._names.add(name)
        if size:
            section.members.append(member)
        return member

    def finish(self) -> None:
        for number, text in enumerate(self._texts):
            self._add(text, f"text{number}", 0, 0)

    def member_of(self, item: _Item, section: int = 0) -> Member:
        return self._members[section or (isinstance(item, Pointer) and item.is_fast), _key(item)]

    def _resolve(self, value: Any, section: int, base: int) -> Any:
        if isinstance(value, Pointer | Records | Table | str):
            member = self.member_of(value, section)
            start = value.start if isinstance(value, Table | Records) else 0
            return member.at + start * layout_of(member.c_type).itemsize - base
        if isinstance(value, dict):
            return {key: self._resolve(own, section, base) for key, own in value.items()}
        return self.imports.get(value, value) if isinstance(value, Symbol) else value

    def entries_of(self, member: Member, section: int) -> list[Params]:
        """The fields of a structure or of each record, with offsets and imports as numbers."""
        item = member.item
        assert isinstance(item, Pointer | Records)
        entries = item.entries if isinstance(item, Records) else [item]
        return [self._resolve(dict(entry), section, member.base) for entry in entries]

    def _encode(self, member: Member, section: int) -> bytes:
        item, layout = member.item, layout_of(member.c_type)
        if isinstance(item, str):
            return item.encode() + b"\0"
        if isinstance(item, Table):
            return _plain(item.values).astype(layout).tobytes()
        entries = self.entries_of(member, section)
        records = np.zeros(len(entries), layout)
        for number, entry in enumerate(entries):
            _fill(records[number : number + 1].reshape(()), entry)
        return records.tobytes()

    def to_bytes(self) -> bytes:
        parts = [bytearray(section.size) for section in self.sections]
        for number, (section, part) in enumerate(zip(self.sections, parts, strict=True)):
            for member in section.members:
                memoryview(part)[member.at : member.at + member.size] = self._encode(member, number)
        return b"".join(parts)


def _fill(target: Array, value: Any) -> None:
    """`target` is a view of one field."""
    if names := target.dtype.names:
        given = value.items() if isinstance(value, dict) else zip(names, value, strict=True)
        for name, own in given:
            _fill(target[name], own)
    elif target.ndim:
        target[: len(value)] = value
    elif isinstance(value, Symbol):
        target[...] = constants()[value.name]
    else:
        target[...] = _plain(np.array(value, float)) if target.dtype.kind == "f" else int(value)


def link(root: Pointer) -> bytes:
    """For the component's functions that take one structure."""
    linker = Linker()
    linker.place(root, "root")
    linker.finish()
    return linker.to_bytes()
