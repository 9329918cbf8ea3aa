"""What a solver sees: the header, the module, the weight file and the recipes."""

import re

import numpy as np
import pytest

import dlq
from tests.generate.support import field, generate, numbers, perceptron, run, run_program, weights
from tests.support import Net, cli, cli_json, require

LANGUAGES = pytest.mark.parametrize("lang", ["c", "fortran"])
ONE_CALL = """#include <stdio.h>
#include "net.h"
int main(void) { float x[3] = {1, 2, 3}, y[2]; net_infer(x, y); printf("%.9g %.9g", y[0], y[1]); }
"""
ONE_FORTRAN_CALL = """use net_model
real :: y(2)
call net_infer([1., 2., 3.], y)
print *, y
end
"""


def answer(model):
    return model.run(np.array([1.0, 2, 3]), "python")["y"][0]


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-xc++"]])
def test_the_header_alone_inlines_with_no_state_and_no_library(tmp_path, compiler):
    model = generate(perceptron(tmp_path))
    (model.folder / "call.c").write_text(
        '#include "net.h"\nvoid f(const float *x, float *y) { net_infer(x, y); }\n'
    )
    run(*compiler, "-O2", "-Wall", "-Werror", "-c", "call.c", cwd=model.folder)
    symbols = [line.split()[-2:] for line in run("nm", "call.o", cwd=model.folder).splitlines()]
    assert [kind for kind, name in symbols if kind != "r" and "stack_chk" not in name] == ["T"]
    header = (model.folder / "net.h").read_text()
    assert all(re.fullmatch(r"\d+", bound) for bound in re.findall(r"for \(.*< (.*?);", header))


@LANGUAGES
def test_a_state_feeds_straight_back_at_the_offsets_of_info(tmp_path, lang):
    def lstm(steps, file):
        net = Net()
        x, h, c = net.input(steps, 1, 2), net.input(1, 1, 3), net.input(1, 1, 3)
        tables = weights(1, 12, 2), weights(1, 12, 3), weights(1, 24)
        outputs = net.LSTM(x, *tables, "", h, c, hidden_size=3, outputs=3, name="y")
        return net.save(tmp_path, *outputs, file=file)

    path = lstm(1, "step.onnx")
    info = cli_json("info", path)
    assert [port["offset"] for port in info["inputs"] + info["outputs"]] == [0, 2, 5, 0, 3, 6]
    source = {
        "c": """#include <stdio.h>
            #include <string.h>
            #include "net.h"
            int main(void) {
                float x[NET_X_SIZE] = {0}, y[NET_Y_SIZE];
                for (int t = 0; t < 4; t++) {
                    x[0] = t, x[1] = 1;
                    net_infer(x, y);
                    memcpy(x + NET_INPUT_X1_OFFSET, y + NET_OUTPUT_Y_1_OFFSET, 6 * sizeof *y);
                    printf("%.9g %.9g %.9g ", y[0], y[1], y[2]);
                }
            }""",
        "fortran": """use net_model
            real :: x(net_x_size) = 0, y(net_y_size)
            do i = 0, 3
                x(1:2) = [i, 1]
                call net_infer(x, y)
                x(net_input_x1_offset + 1:) = y(net_output_y_1_offset + 1:)
                print *, y(1:3)
            end do
            end""",
    }[lang]
    whole = dlq.generate(lstm(4, "whole.onnx")).run(np.c_[0:4, [1.0] * 4], "python")["y_0"]
    printed = numbers(run_program(generate(path), lang, source))
    np.testing.assert_allclose(printed, whole.ravel(), atol=1e-6)


@LANGUAGES
def test_a_large_batch_runs_in_parallel_slots(tmp_path, lang):
    model = generate(field(tmp_path))
    assert model.settings.work_size > 8192
    source = {
        "c": """#include <stdio.h>
            #include "net.h"
            float x[5 * NET_X_SIZE], y[5 * NET_Y_SIZE], work[2 * NET_WORK_SIZE];
            int main(void) {
                for (int i = 0; i < 5 * NET_X_SIZE; i++) x[i] = i % 11;
                net_infer_batch(5, x, y, work, 2);
                for (int i = 0; i < 5 * NET_Y_SIZE; i++) printf("%.9g ", y[i]);
            }""",
        "fortran": """use net_model
            real, save :: x(5 * net_x_size), y(5 * net_y_size), work(2 * net_work_size)
            x = [(mod(i, 11), i = 0, size(x) - 1)]
            call net_infer_batch(5, x, y, work, 2)
            print *, y
            end""",
    }[lang]
    expected = model.run(np.arange(5.0 * 2880).reshape(5, 2, 40, 36) % 11, "python")["y"]
    printed = numbers(run_program(model, lang, source, "-fopenmp"))
    np.testing.assert_allclose(printed, expected.ravel(), atol=1e-4)


@LANGUAGES
def test_init_refuses_bad_files_and_keeps_what_it_has(tmp_path, lang):
    def weight_file(scale=1.0, **options):
        model = generate(perceptron(tmp_path, scale), weight_file=True, **options)
        return model, (model.folder / "net.weights").read_bytes()

    retrained, double = weight_file(1.01)[1], weight_file(precision="double")[1]
    model, good = weight_file()
    files = [
        (None, 1),
        (b"", 4),
        (b"not a weight file at all", 2),
        (good[:4] + b"\2" + good[5:], 2),
        (retrained, 3),
        (double, 3),
        (good[:-1], 4),
        (good + b"\0", 4),
        (good[:40] + bytes([good[40] ^ 1]) + good[41:], 5),
    ]
    files = [*files, (good, 0), *files]
    for number, (content, _) in enumerate(files):
        if content is not None:
            (model.folder / chr(ord("a") + number)).write_bytes(content)
    source = {
        "c": f"""#include <stdio.h>
            #include "net.h"
            int main(void) {{
                float x[3] = {{1, 2, 3}}, y[2];
                for (char path[] = "a"; *path < 'a' + {len(files)}; ++*path) {{
                    printf("%d ", net_init(path));
                    net_infer(x, y);
                    printf("%.9g %.9g ", y[0], y[1]);
                }}
            }}""",
        "fortran": f"""use net_model
            real :: y(2)
            do i = 0, {len(files) - 1}
                k = net_init(achar(97 + i))
                call net_infer([1., 2., 3.], y)
                print *, k, y
            end do
            end""",
    }[lang]
    rows = numbers(run_program(model, lang, source)).reshape(-1, 3)
    assert rows[:, 0].tolist() == [status for _, status in files]
    assert np.isnan(rows[:9, 1:]).all()
    np.testing.assert_allclose(rows[9:, 1:], [answer(model)] * 10, 1e-5)

    (model.folder / "net.weights").write_bytes(good[:-8])
    result = cli("verify", model.folder, "--lang", lang)
    assert result.exit_code == 1
    assert "truncated" in result.stderr


@pytest.mark.parametrize(("inputs", "in_a_file"), [(998, False), (999, True)])
def test_a_million_parameters_go_to_a_file(tmp_path, inputs, in_a_file):
    net = Net()
    path = net.save(tmp_path, net.Gemm(net.input(1, inputs), weights(inputs, 1000), weights(1000)))
    assert dlq.generate(path).settings.has_weight_file == in_a_file


def test_names_stay_text(tmp_path):
    names = ["3 /a:0*/", "3_a_0", "/*", "x\n#error\nend module\\", "??/", "é'\"&" * 40, "$omp &"]
    names += ["l" * 200 + end for end in "ab"]
    net = Net()
    inputs = [net.input(1, 2, name=name) for name in names]
    path = net.save(tmp_path, *(net.Tanh(x, name=x + "!") for x in inputs))
    assert generate(path, name="N" * 40, weight_file=True).verify().failures == []


@pytest.mark.parametrize("name", ["tanh", "weights", "x", "real", "layer1", "plus", "all", "clean"])
def test_a_model_may_be_named_as_a_word_of_the_code(tmp_path, name):
    assert generate(perceptron(tmp_path), name=name).verify(cases=1).failures == []


def test_the_makefile_builds_libraries(tmp_path):
    require("make")
    model = generate(perceptron(tmp_path))
    run("make", cwd=model.folder)
    (model.folder / "a.c").write_text(ONE_CALL.replace("infer(", "infer_batch(1, "))
    (model.folder / "a.f90").write_text(ONE_FORTRAN_CALL)
    for command in (["gcc", "a.c", "-lnet"], ["gfortran", "a.f90", "-lnet_fortran"]):
        run(*command, "-L.", cwd=model.folder)
        np.testing.assert_allclose(numbers(run("./a.out", cwd=model.folder)), answer(model), 1e-5)


def test_cmake_builds_it_as_a_subdirectory(tmp_path):
    require("cmake", "make")
    model = generate(perceptron(tmp_path))
    (tmp_path / "a.c").write_text(ONE_CALL)
    (tmp_path / "a.f90").write_text(ONE_FORTRAN_CALL)
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.16)
        project(solver C Fortran)
        add_subdirectory(out)
        add_executable(in_c a.c)
        target_link_libraries(in_c net_c)
        add_executable(in_fortran a.f90)
        target_link_libraries(in_fortran net_fortran)"""
    )
    run("env", "CFLAGS=", "cmake", "-B", "build", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    for program in ("build/in_c", "build/in_fortran"):
        np.testing.assert_allclose(numbers(run(program, cwd=tmp_path)), answer(model), 1e-5)
