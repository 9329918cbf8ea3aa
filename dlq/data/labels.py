"""Class names, and the class that each label stands for."""

import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from dlq.core.errors import DlqError
from dlq.data.cells import plain, stands_for_number
from dlq.data.sheets import read_lines

_NUMBERED = re.compile(r"(\d+)[\s:]+(\S.*)")
_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "data.yaml", "dataset.yaml")
_FOLDERS_ABOVE = 2  # as in data.yaml beside valid/images


def read_class_names(path: Path) -> tuple[str, ...]:
    """One name on each line. Teachable Machine and Coral put the class's number before it."""
    lines = tuple(line.strip() for line in read_lines(path) if line.strip())
    named = {int(found[1]): found[2] for line in lines if (found := _NUMBERED.fullmatch(line))}
    # In "0 fingers" and "2 fingers" the number is a part of the name.
    if set(named) == set(range(len(lines))) and len(set(named.values())) > 0.9 * len(lines):
        return tuple(named[number] for number in range(len(lines)))
    return lines


def read_yaml(path: Path) -> dict[str, Any]:
    """Every value is text, so a class named `no` stays one."""
    try:
        found = yaml.load("".join(read_lines(path)), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DlqError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    return found if isinstance(found, dict) else {}


def names_in_yaml(path: Path) -> tuple[str, ...]:
    names = read_yaml(path).get("names", [])
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DlqError(f"{path}: `names` must list the classes, or number them from 0")
    return tuple(names)


def find_class_list(labels: Path, data: Path) -> tuple[str, ...]:
    """The names that a set of YOLO's label files gives its class numbers, if it does."""
    above = [data.absolute(), *data.absolute().parents][: _FOLDERS_ABOVE + 1]
    for folder in (labels, labels.parent, *above):
        for path in filter(Path.is_file, (folder / name for name in _CLASS_LISTS)):
            if names := names_in_yaml(path) if path.suffix == ".yaml" else read_class_names(path):
                return names
    return ()


def _whole_number(label: str) -> int | None:
    try:
        number = float(label.replace(",", "."))
    except ValueError:
        return None
    return int(number) if number.is_integer() else None


def is_by_sorting(found: Sequence[str], names: Sequence[str]) -> bool:
    """Whether nothing but the alphabet gives these labels their classes."""
    return not names and any(_whole_number(label) is None for label in found)


def class_numbers(found: Sequence[str], names: Sequence[str], count: int) -> dict[str, int]:
    """The class of each label: by the model's names, by number, or else in sorted order."""
    known = {plain(name): i for i, name in enumerate(names)}
    if all(plain(label) in known for label in found):
        exact = {unicodedata.normalize("NFC", name): i for i, name in enumerate(names)}
        return {
            label: exact.get(unicodedata.normalize("NFC", label), known[plain(label)])
            for label in found
        }
    numbers = {label: n for label in found if (n := _whole_number(label)) is not None}
    if len(numbers) == len(found):
        named = {_whole_number(name): i for i, name in enumerate(names)}
        if len(named) == count and None not in named:  # the classes are numbers, such as 1 to 3
            if outside := [label for label, number in numbers.items() if number not in named]:
                raise DlqError(f"the label {outside[0]!r} is not among the model's class names")
            return {label: named[number] for label, number in numbers.items()}
        if outside := [label for label, number in numbers.items() if not 0 <= number < count]:
            raise DlqError(f"the data has label {outside[0]}, but the classes are 0 to {count - 1}")
        return numbers
    words = [label for label in found if label not in numbers]
    # Digits and "N" may be the classes. "NA" is a label that is missing.
    if numbers and not names and (len(found) != count or any(map(stands_for_number, words))):
        other = next(filter(stands_for_number, words), words[0])
        raise DlqError(
            f"the labels mix numbers with {other!r}; mend it, or name all classes with --labels"
        )
    if names:
        unknown = [label for label in found if plain(label) not in known]
        raise DlqError(f"the label {unknown[0]!r} is not among the model's class names")
    # Two spellings of one word are one class, unless the model has a class for each.
    for spell in (partial(unicodedata.normalize, "NFC"), plain):
        words = sorted(set(map(spell, found)))
        if len(words) == count:
            order = {word: number for number, word in enumerate(words)}
            return {label: order[spell(label)] for label in found}
    raise DlqError(
        f"the data has {len(found)} labels ({', '.join(map(repr, sorted(found)[:12]))}"
        f"{', ...' * (len(found) > 12)}), and the model {count} classes; "
        "say which is which with --labels FILE, one name on each line"
    )
