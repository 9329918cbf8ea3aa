"""Loop nests over flat arrays: the little that C and Fortran have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Expr:
    """`form` is an operator, a function, "name", "element" or "select"."""

    form: str
    parts: tuple[Value, ...] = ()
    name: str = ""

    def __add__(self, other: Value) -> Value:
        if isinstance(other, int) and other <= 0:
            return self - -other
        return Expr("+", (self, other))

    def __radd__(self, other: Value) -> Value:
        return self if _is(other, 0) else Expr("+", (other, self))

    def __sub__(self, other: Value) -> Value:
        return self if _is(other, 0) else Expr("-", (self, other))

    def __rsub__(self, other: Value) -> Value:
        return Expr("-", (other, self))

    def __mul__(self, other: Value) -> Value:
        return 0 if _is(other, 0) else self if _is(other, 1) else Expr("*", (self, other))

    def __rmul__(self, other: Value) -> Value:
        return self * other if isinstance(other, int) else Expr("*", (other, self))

    def __truediv__(self, other: Value) -> Value:
        return Expr("/", (self, other))

    def __rtruediv__(self, other: Value) -> Value:
        return Expr("/", (other, self))

    def __floordiv__(self, other: int) -> Value:
        return self if other == 1 else Expr("/", (self, other))

    def __neg__(self) -> Value:
        return Expr("negate", (self,))


Value = Expr | int | float


def _is(value: Value, integer: int) -> bool:
    return isinstance(value, int) and value == integer


def apply(form: str, *parts: Value) -> Expr:
    return Expr(form, parts)


def below(a: Value, b: Value) -> Expr:
    return apply("<", a, b)


def at_least(a: Value, b: Value) -> Expr:
    return apply(">=", a, b)


def select(condition: Expr, chosen: Value, otherwise: Value) -> Expr:
    """Fortran may evaluate both choices, so neither may read out of bounds."""
    return apply("select", condition, chosen, otherwise)


@dataclass(frozen=True)
class Flat:
    """An array, counted from 0."""

    name: str

    def __getitem__(self, index: Value) -> Expr:
        return Expr("element", (index,), self.name)


@dataclass(frozen=True)
class Local:
    name: str
    is_integer: bool = False
    length: int = 0  # 0 for a scalar


@dataclass(frozen=True)
class Assign:
    target: Expr
    value: Value
    declares: Local | None = None


@dataclass(frozen=True)
class Loop:
    index: str
    count: int
    is_lanes: bool  # it should become vector instructions, not be unrolled first
    body: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class Branch:
    conditions: tuple[Expr, ...]  # all of them must hold
    body: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)


Statement = Local | Assign | Loop | Branch


class Code:
    """Collects the statements of one routine."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.locals: dict[str, Local] = {}
        self._open = self.statements
        self._uses = Counter[str]()

    def _declare(self, name: str, is_integer: bool, length: int = 0) -> Local:
        self._uses[name] += 1
        unique = name if self._uses[name] == 1 else f"{name}_{self._uses[name]}"
        return self.locals.setdefault(unique, Local(unique, is_integer, length))

    def let(self, name: str, value: Value, is_integer: bool = False) -> Expr:
        local = self._declare(name, is_integer)
        self._open.append(Assign(variable := Expr("name", name=local.name), value, local))
        return variable

    def index(self, name: str, value: Value) -> Value:
        """Names an integer, unless it is already a number or a name."""
        is_simple = not isinstance(value, Expr) or value.form == "name"
        return value if is_simple else self.let(name, value, is_integer=True)

    def array(self, name: str, length: int) -> Flat:
        self._open.append(local := self._declare(name, False, length))
        return Flat(local.name)

    def set(self, target: Expr, value: Value) -> None:
        self._open.append(Assign(target, value))

    def move(self, target: Expr, value: Value) -> None:
        """As `set`, to or from a few sums. GCC turns a plain copy into memcpy, which keeps them
        out of registers, so this adds zero."""
        is_copy = isinstance(value, Expr) and value.form == "element"
        self.set(target, value + 0.0 if is_copy else value)

    def add(self, target: Expr, value: Value) -> None:
        self.set(target, target + value)

    @contextmanager
    def _within(self, body: list[Statement]) -> Iterator[None]:
        outer, self._open = self._open, body
        yield
        self._open = outer

    @contextmanager
    def loop(self, name: str, count: int, is_lanes: bool = False) -> Iterator[Value]:
        """A loop of one turn is only its body. Nested loops need different names."""
        if count == 1:
            yield 0
            return
        self.locals.setdefault(name, Local(name, is_integer=True))
        self._open.append(loop := Loop(name, count, is_lanes))
        with self._within(loop.body):
            yield Expr("name", name=name)

    @contextmanager
    def when(self, *conditions: Expr) -> Iterator[None]:
        if conditions:
            self._open.append(branch := Branch(conditions))
        with self._within(branch.body if conditions else self._open):
            yield

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        branch = self._open[-1]
        assert isinstance(branch, Branch)
        with self._within(branch.otherwise):
            yield
