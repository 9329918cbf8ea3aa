import sys

from tests.generate.support import run
from tests.support import require
from tests.support.public_models import ROOT


def test_each_solver_meets_its_reference_in_both_languages(tmp_path, monkeypatch):
    require("make")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def make(*arguments):
        settings = (f"BUILD={tmp_path}", f"PYTHON={sys.executable}")
        return run("make", "-s", *settings, *arguments, cwd=ROOT / "examples/solvers").splitlines()

    lines = make("FLAGS=-O1 -Wall -Werror")
    assert [line.split(":")[0] for line in lines[::2]] == [
        "burgers",
        "reaction",
        "viscoelastic",
        "poisson",
    ]
    assert lines[::2] == lines[1::2]

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    parallel = [
        f"{name}-{lang}" for name in ("reaction", "viscoelastic") for lang in ("c", "fortran")
    ]
    for flag in ("-fopenmp", "-fopenacc"):
        make("clean")
        assert make(f"FLAGS=-O1 {flag}", *parallel) == lines[2:6]
