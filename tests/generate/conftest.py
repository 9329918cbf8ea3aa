import pytest

from tests.support import require


@pytest.fixture(autouse=True)
def strict_compilers(monkeypatch):
    """Generated code is standard, and draws no warning."""
    require("gcc", "gfortran")
    monkeypatch.setenv(
        "CFLAGS", "-O1 -std=gnu99 -pedantic -Wall -Wextra -Wshadow -Wdouble-promotion -Werror"
    )
    monkeypatch.setenv("FFLAGS", "-O1 -std=f2008 -Wall -Wno-unused-dummy-argument -Werror")
