"""The GPU forms. They run on a device only where there is one."""

import shutil

import pytest

from tests.generate.support import field, generate, perceptron
from tests.support import cli, cli_json

ON_HOST = ("--form", "openmp", "--form", "openacc")
# A form with no compiler is left out, since nothing about it could fail.
INSTALLED_GPU_COMPILERS = {
    form: compiler
    for form, compiler in (("cuda", "nvcc"), ("hip", "hipcc"))
    if shutil.which(compiler)
}


@pytest.fixture
def no_device(monkeypatch):
    monkeypatch.setenv("OMP_TARGET_OFFLOAD", "disabled")
    monkeypatch.setenv("ACC_DEVICE_TYPE", "host")


@pytest.mark.parametrize(
    ("network", "options"),
    [(perceptron, {}), (field, {"weight_file": True, "precision": "double"})],
)
def test_every_installed_form_agrees_with_the_cpu(tmp_path, network, options):
    result = cli_json("gpu-check", generate(network(tmp_path), **options).folder)
    forms = {(each["language"], each["form"], each["compiler"]): each for each in result["forms"]}
    for form in ("openmp", "openacc"):
        assert forms["c", form, "gcc"]["error"] < 1e-5
        assert forms["fortran", form, "gfortran"]["error"] < 1e-5
    for form, compiler in INSTALLED_GPU_COMPILERS.items():
        assert forms["c", form, compiler]["failure"] is None


def test_a_host_run_is_never_called_a_device_run(tmp_path, no_device):
    folder = generate(perceptron(tmp_path)).folder
    result = cli_json("gpu-check", folder, *ON_HOST)
    assert {each["ran_on"] for each in result["forms"]} == {"host"}
    demanded = cli("gpu-check", folder, *ON_HOST, "--require-device")
    assert demanded.exit_code == 1
    assert "No device ran the model." in demanded.stdout


def test_a_form_that_differs_or_does_not_build_fails(tmp_path):
    folder = generate(perceptron(tmp_path), lang="c").folder
    fault = "#if defined(_OPENACC)\n#error broken\n#elif defined(_OPENMP)\ny[0] += 1;\n#endif\n"
    body, end = (folder / "net.h").read_text().rsplit("}", 1)
    (folder / "net.h").write_text(body + fault + "}" + end)
    forms = cli_json("gpu-check", folder, *ON_HOST, status=1)["forms"]
    assert "differs from the CPU" in forms[0]["failure"]
    assert "broken" in forms[-1]["failure"]


def test_a_form_that_was_asked_for_needs_its_compiler(tmp_path, monkeypatch):
    monkeypatch.setattr("dlq.solver.gpu._RECIPES", ())
    result = cli("gpu-check", generate(perceptron(tmp_path)).folder, "--form", "hip")
    assert result.exit_code == 1
    assert "no compiler for hip" in result.stderr
