"""Spells loop nests and tables in C and in Fortran."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dlq.core.fixed import Array
from dlq.solver.code.loops import Assign, Branch, Expr, Local, Loop, Statement, Value
from dlq.solver.code.routine import Argument, Routine

_BINDING = {"<": 1, ">=": 1, "+": 2, "-": 2, "*": 3, "/": 3}
_WIDTH = 100


@dataclass(frozen=True)
class Syntax:
    name: str
    dtype: np.dtype[np.generic]

    # Forms that are not a plain operator or a function of the same name.
    FORMS: ClassVar[dict[str, str]]
    INFINITIES: ClassVar[tuple[str, str]]
    CONTINUATION: ClassVar[str]

    @property
    def is_single(self) -> bool:
        return self.dtype == np.float32

    @property
    def real_suffix(self) -> str:
        raise NotImplementedError

    def function(self, name: str) -> str:
        return name

    def statement(self, statement: Statement) -> Iterator[str]:
        raise NotImplementedError

    def number(self, value: float) -> str:
        if isinstance(value, int):
            return str(value)
        with np.errstate(over="ignore"):
            return self.numbers(np.array([value]).astype(self.dtype))[0]

    def numbers(self, values: Array) -> list[str]:
        """The fewest digits that read back as the same bits."""
        if values.dtype.kind == "i":
            return values.astype(str).tolist()
        texts = np.char.add(values.astype(str), self.real_suffix).tolist()
        for at in np.flatnonzero(np.isinf(values)):
            texts[at] = self.INFINITIES[int(values[at] > 0)]
        return texts

    def expression(self, value: Value, binding: int = 0) -> str:
        """`binding` is how tightly the surrounding operator binds."""
        if not isinstance(value, Expr):
            text = self.number(value)
            return f"({text})" if binding > 1 and text.startswith("-") else text
        if value.form in _BINDING:
            own, (left, right) = _BINDING[value.form], value.parts
            text = f"{self.expression(left, own)} {value.form} {self.expression(right, own + 1)}"
            return f"({text})" if own < binding else text
        if value.form == "negate":
            text = f"-{self.expression(value.parts[0], 4)}"
            return f"({text})" if binding else text
        parts = [self.expression(part) for part in value.parts]
        if value.form in self.FORMS:
            return self.FORMS[value.form].format(*parts, name=value.name, model=self.name)
        return value.name or f"{self.function(value.form)}({', '.join(parts)})"

    def block(self, statements: Sequence[Statement]) -> Iterator[str]:
        return ("    " + line for each in statements for line in self.statement(each))

    def wrapped(self, line: str) -> str:
        indent = " " * (len(line) - len(line.lstrip()) + 8)
        lines = textwrap.wrap(
            line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
        return f"{self.CONTINUATION}\n".join(lines)

    def body(self, routine: Routine) -> str:
        return "\n".join(map(self.wrapped, self.block(routine.statements)))

    def rows(self, values: Array) -> list[str]:
        texts, count = self.numbers(values), self.row_length(values)
        return [", ".join(texts[at : at + count]) for at in range(0, len(texts), count)]

    @staticmethod
    def row_length(values: Array) -> int:
        return 12 if values.dtype.kind == "i" else 6 if values.itemsize == 4 else 4


class C(Syntax):
    FORMS: ClassVar = {
        "element": "{name}[{0}]",
        "select": "({0} ? {1} : {2})",
        "real": "({model}_real)({0})",
        "integer": "(int)({0})",
    }
    INFINITIES, CONTINUATION = ("-INFINITY", "INFINITY"), ""

    @property
    def real_suffix(self) -> str:
        return "f" * self.is_single

    def function(self, name: str) -> str:
        return name + self.real_suffix

    def _type(self, is_integer: bool) -> str:
        return "int" if is_integer else "float" if self.is_single else "double"

    def statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Local(name, _, length):
                yield f"{self._type(False)} {name}[{length}];"
            case Assign(target, Expr("+", (first, second))) if first is target:
                yield f"{self.expression(target)} += {self.expression(second)};"
            case Assign(target, value, local):
                declared = f"{self._type(local.is_integer)} " if local else ""
                yield f"{declared}{self.expression(target)} = {self.expression(value)};"
            case Loop(index, count, is_lanes, body):
                if turns := _vector_turns(count, is_lanes, self.dtype):
                    yield f"{self.name.upper()}_UNROLL({turns})"
                yield f"for (int {index} = 0; {index} < {count}; {index}++) {{"
                yield from self.block(body)
                yield "}"
            case Branch(conditions, body, otherwise):
                yield f"if ({' && '.join(map(self.expression, conditions))}) {{"
                yield from self.block(body)
                if otherwise:
                    yield "} else {"
                    yield from self.block(otherwise)
                yield "}"

    def parameters(self, routine: Routine) -> str:
        def parameter(each: Argument) -> str:
            restrict = f"{self.name.upper()}_RESTRICT " * each.is_restricted
            pointer = f"{self._type(each.is_integer)} *{restrict}{each.name}"
            return "    " + "const " * (not each.is_written) + pointer

        return ",\n".join(map(parameter, routine.arguments))

    def call(self, layer: int, routine: Routine) -> str:
        places = (each.place for each in routine.arguments)
        given = ", ".join(p.array + f" + {p.offset}" * bool(p.offset) for p in places)
        return self.wrapped(f"    {self.name}_layer{layer}({given});")

    def table(self, values: Array) -> str:
        return "".join(f"{row},\n" for row in self.rows(values))


class Fortran(Syntax):
    # It has no expm1 and log1p. These are as accurate, for the ranges that curves.py gives them.
    FORMS: ClassVar = {
        "element": "{name}({0})",
        "select": "merge({1}, {2}, {0})",
        "real": "real({0}, wp)",
        "integer": "int({0})",
        "trunc": "aint({0})",
        "pow": "(({0}) ** ({1}))",
        "fabs": "abs({0})",
        "expm1": "(tanh({0} / 2) * (exp({0}) + 1))",
        "log1p": "(2 * atanh({0} / (2 + {0})))",
    }
    INFINITIES, CONTINUATION = ("minus_infinity", "plus_infinity"), " &"
    _ROWS_IN_A_STATEMENT = 200  # the standard allows 255 continuation lines

    @property
    def real_suffix(self) -> str:
        return "_wp"

    def statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Assign(target, value, _):
                yield f"{self.expression(target)} = {self.expression(value)}"
            case Loop(index, count, is_lanes, body):
                if turns := _vector_turns(count, is_lanes, self.dtype):
                    yield f"!GCC$ unroll {turns}"
                yield f"do {index} = 0, {count - 1}"
                yield from self.block(body)
                yield "end do"
            case Branch(conditions, body, otherwise):
                yield f"if ({' .and. '.join(map(self.expression, conditions))}) then"
                yield from self.block(body)
                if otherwise:
                    yield "else"
                    yield from self.block(otherwise)
                yield "end if"

    def declarations(self, routine: Routine) -> str:
        def kind(is_integer: bool) -> str:
            return "integer" if is_integer else "real(wp)"

        lines = [
            f"{kind(a.is_integer)}, intent({'inout' if a.is_written else 'in'})"
            f"{'' if a.is_restricted else ', target'} :: {a.name}(0:*)"
            for a in routine.arguments
        ]
        for is_integer in (False, True):
            names = [
                local.name + f"(0:{local.length - 1})" * bool(local.length)
                for local in routine.locals.values()
                if local.is_integer == is_integer
            ]
            lines += [f"{kind(is_integer)} :: {', '.join(names)}"] * bool(names)
        return "\n".join(self.wrapped("    " + line) for line in lines)

    def call(self, layer: int, routine: Routine, origin: str) -> str:
        places = (each.place for each in routine.arguments)
        given = ", ".join(f"{p.array}({origin * (p.array == 'weights')}{p.offset})" for p in places)
        return self.wrapped(f"    call layer{layer}({given})")

    def data(self, array: str, values: Array) -> Iterator[str]:
        size = self.row_length(values) * self._ROWS_IN_A_STATEMENT
        for at in range(0, len(values), size):
            part = values[at : at + size]
            rows = ", &\n    ".join(self.rows(part))
            yield f"data {array}({at}:{at + len(part) - 1}) / &\n    {rows} /\n"


def _vector_turns(count: int, is_lanes: bool, dtype: np.dtype[np.generic]) -> int:
    """Turns of a short loop with 16-byte vectors. Told to unroll no more than that, GCC first
    vectorises the loop; left alone, it unrolls it into scalars and rarely recovers."""
    return math.ceil(count * dtype.itemsize / 16) * (is_lanes and count <= 32)
