"""Bad arguments, allocation, and the headers themselves."""

import re

import numpy as np
import pytest

from dlq.engines.building import WARNINGS, run_tool
from dlq.matrix3d import Quantized, declarations
from dlq.matrix3d.matrices import items_of
from tests.matrix3d.checking import Checker, Draw, names, q
from tests.matrix3d.test_families import FAMILIES, like
from tests.support import require
from tests.support.matrix3d_driver import FUNCTIONS


class Seed:
    def draw(self, _):
        return 1


@pytest.mark.parametrize("family", FAMILIES)
def test_no_spoiled_argument_crashes_or_leaks(family, host):
    """From a sound call, each argument in turn is NULL, has another shape, or is out of range."""
    checker = Checker(host)
    for function in filter(re.compile(FAMILIES[family]).search, FUNCTIONS):
        sound = {}

        def record(function, given, *others, sound=sound, **written):
            sound.update(given)
            return checker(function, given, *others, **written)

        family(Draw(function, Seed()), record, function)
        for name in names(function):
            value = sound.get(name)
            if isinstance(value, np.ndarray | Quantized):
                may_be_null = name.endswith("_alpha") or (
                    name == "bias" and re.search("_conv(_common|_3x3)?$", function)
                )
                assert checker.call(function, sound | {name: None})[1].error or may_be_null
                for axis in range(4):
                    items = np.concatenate([items_of(value)] * 2, axis)
                    reply = checker.call(function, sound | {name: like(value, items)})[1]
                    assert not (reply.error and reply.result is not None)
                    assert reply.error or not re.search("bias|alpha|scale|offset", name)
            elif isinstance(value, int):
                for number in (-(2**31), -1, 0, 2**31 - 1):
                    reply = checker.call(function, sound | {name: number})[1]
                    assert not (reply.error and reply.result is not None)
                    assert reply.error or number > 0 or not name.startswith(("stride", "window"))


@pytest.mark.parametrize(
    ("function", "given", "cause"),
    [
        ("q_concat", {"a": q([1], -1), "b": q([1], -2)}, "exponent"),
        ("q_add", {"a": q([1]), "b": q([1, 2]), "exponent": 0}, "shape"),
        ("qq_fc", {"out": q([0]), "in": q([1, 2]), "filter": q([1]), "mode": 1}, "inputs differ"),
        ("qq_fc", {"out": q([0, 0]), "in": q([1]), "filter": q([1]), "mode": 1}, "shape"),
        ("q_slice_copy", {"out": q([0]), "in": q([1]), "x": 1, "y": 0, "w": 1, "h": 1}, "outside"),
        ("q_alloc", {"n": 2**16, "w": 2**16, "h": 1, "c": 1, "exponent": 0}, "2^26"),
        ("_alloc", {"n": 1, "w": -1, "h": -1, "c": 1}, "lengths"),
    ],
)
def test_an_error_names_its_cause(check, function, given, cause):
    reply = check.call("dl_matrix3d" + function, given)[1]
    assert cause in reply.error and reply.result is None


def test_allocation(check):
    shape = {"n": 2, "w": 3, "h": 4, "c": 5, "exponent": -7}
    zeros = np.zeros((2, 4, 3, 5))
    assert check("dl_matrix3dq_alloc", shape, q(zeros, -7)).failures == 2
    for kind in ("", "u"):
        assert check(f"dl_matrix3d{kind}_alloc", shape, zeros).failures == 2
        check(f"dl_matrix3d{kind}_free", {})
    for align in (0, 1, 3, 16, 4096):
        check("dl_lib_calloc", {"count": 3, "size": 5, "align": align}, np.zeros(15))
    assert check.call("dl_lib_calloc", {"count": 2**16, "size": 2**16, "align": 0})[1].error
    for value, clamped in ((2**40, 32767), (-(2**63), -32768), (-5, -5)):
        assert (
            check("dl_matrix3dq_quant_range_exceeded_checking", {"value": value}).integer == clamped
        )


@pytest.mark.parametrize("header", ["dl_lib_matrix3d.h", "dl_lib_matrix3dq.h"])
@pytest.mark.parametrize(("compiler", "standard"), [("gcc", "c99"), ("g++", "c++11")])
def test_headers_compile_and_leave_min_and_max_alone(tmp_path, header, compiler, standard):
    require(compiler)
    source = tmp_path / "sketch.c"
    source.write_text(
        f'#include "{header}"\n#if defined(min) || defined(max)\n#error\n#endif\n'
        "#ifdef __cplusplus\n#include <algorithm>\n"
        'extern "C" void dl_lib_free(void *);\n#endif\n'
    )
    options = [f"-std={standard}", "-pedantic", "-fsyntax-only", f"-I{declarations.INCLUDE}"]
    run_tool([compiler, *options, *WARNINGS, source])
