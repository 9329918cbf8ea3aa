"""Options of the form KIND,key=value,key=value."""

import math
from collections.abc import Collection, Mapping, Sequence

from dlq.core.errors import DlqError
from dlq.data.cells import plain


class Settings:
    """Each getter checks its value. `finish` refuses the keys that nothing asked for."""

    def __init__(self, option: str, text: str, kinds: Collection[str]) -> None:
        kind, *pairs = (part.strip() for part in text.split(","))
        self.option, self.kind = option, kind.lower()
        if self.kind not in kinds:
            raise DlqError(f"{option} begins with one of {', '.join(kinds)}, not with {kind!r}")
        self._given: dict[str, str] = {}
        self._defaults: dict[str, tuple[str, str]] = {}
        self._known: dict[str, None] = {}
        for pair in pairs:
            key, _, value = map(str.strip, pair.partition("="))
            if not value or key in self._given:
                raise DlqError(f"{option} takes each key once, as key=value, and not {pair!r}")
            self._given[key] = value

    def fall_back_on(self, values: Mapping[str, str], origin: str) -> None:
        """`origin` is named if such a value is refused."""
        self._defaults = {key: (value, origin) for key, value in values.items()} | self._defaults

    def text(self, key: str) -> str | None:
        self._known[key] = None
        return self._given.get(key) or self._defaults.get(key, (None,))[0]

    def refusal(self, key: str, wanted: str) -> DlqError:
        if (value := self.text(key)) is None:
            return DlqError(f"{self.option} {self.kind} needs {key}=, which must be {wanted}")
        origin = "" if key in self._given else f" (from {self._defaults[key][1]})"
        return DlqError(f"{self.option}: {key} must be {wanted}, not {value}{origin}")

    def number(self, key: str, low: float, high: float, default: float | None = None) -> float:
        try:
            value = float(self.text(key) or (math.nan if default is None else default))
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise self.refusal(key, f"a number from {low:g} to {high:g}")
        return value

    def whole(self, key: str, low: int, high: int, default: int | None = None) -> int:
        value = self.number(key, low, high, default)
        if value != int(value):
            raise self.refusal(key, "a whole number")
        return int(value)

    def choice(self, key: str, choices: Collection[str], default: str = "") -> str:
        if (value := (self.text(key) or default).lower()) not in choices:
            raise self.refusal(key, " or ".join(choices))
        return value

    def classes(self, key: str, names: Sequence[str], count: int) -> tuple[int, ...] | None:
        """Names or numbers with + between them, or `none`."""
        if (text := self.text(key)) is None:
            return None
        known = {str(i): i for i in range(count)} | {plain(n): i for i, n in enumerate(names)}
        parts = [] if text == "none" else list(map(plain, text.split("+")))
        if not all(part in known for part in parts):
            raise self.refusal(key, f"class names or numbers below {count}, with + between them")
        return tuple(known[part] for part in parts)

    def finish(self) -> None:
        if unknown := [key for key in self._given if key not in self._known]:
            raise DlqError(
                f"{self.option} {self.kind} has no key {unknown[0]!r} for this model; "
                f"it has {', '.join(self._known)}"
            )
