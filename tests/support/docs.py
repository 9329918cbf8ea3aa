"""The code blocks of the pages under docs/."""

import re

from dlq.engines.building import WARNINGS, host_compiler, run_tool
from tests.support.public_models import ROOT


def blocks_in(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def lines_in(page, language):
    return "".join(blocks_in(page, language)).splitlines()


def compile_snippets(page, folder, work, extra_flags=()):
    """Each block of C must compile as it stands, as C99 and as C++, against a model's folder."""
    blocks = blocks_in(page, "c")
    assert blocks
    for block in blocks:
        (work / "snippet.c").write_text(block)
        for language in (["-std=c99", "-pedantic"], ["-x", "c++"]):
            flags = [*language, *WARNINGS, f"-I{folder / 'src'}", *extra_flags, "-c"]
            run_tool([*host_compiler(), *flags, "snippet.c"], work)


def compile_sketch(folder):
    """The Arduino sketch that a model's folder brings."""
    core = ["-include", ROOT / "tests" / "stand_ins" / "arduino" / "Arduino.h"]
    flags = ["-x", "c++", "-fsyntax-only", *WARNINGS, *core, f"-I{folder / 'src'}"]
    run_tool([*host_compiler(), *flags, folder / "examples" / "run_model" / "run_model.ino"])
