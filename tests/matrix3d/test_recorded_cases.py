"""The calls that were recorded from the original library."""

import json

import numpy as np
import pytest

from dlq.matrix3d import Quantized
from dlq.matrix3d.matrices import items_of
from tests.support.matrix3d_driver import Call, run_on_emulator

DTYPES = {"3d": np.float32, "3dq": np.int16, "3du": np.uint8}


def value_of(recorded):
    if not isinstance(recorded, dict) or "item" not in recorded:
        return recorded
    items = np.array(recorded["item"], DTYPES[recorded["type"]])
    items = items.reshape([recorded[axis] for axis in "nhwc"])
    return Quantized(items, recorded["exponent"]) if recorded["type"] == "3dq" else items


@pytest.fixture(scope="module")
def cases(shared):
    cases = json.loads((shared / "esp-face" / "cases.json").read_bytes())
    assert len(cases) >= 249
    return cases


def call_of(case, odd):
    return Call(case["function"], list(map(value_of, case["args"])), odd)


def assert_near(actual, recorded, tolerance, name):
    expected = value_of(recorded)
    assert getattr(actual, "exponent", None) == getattr(expected, "exponent", None), name
    actual, expected = items_of(actual), items_of(expected)
    assert actual.shape == expected.shape, name
    assert np.abs(actual.astype(float) - expected).max() <= tolerance, name


def check(case, reply):
    name, returns, tolerance = case["function"], case["returns"], case["tolerance"]
    assert not reply.error, name
    if isinstance(returns, dict):
        assert_near(reply.result, returns, tolerance, name)
    elif isinstance(returns, list):
        assert reply.result.ravel().tolist() == returns
    elif returns is not None:
        assert reply.integer == returns, name
    if name.endswith("_padding"):
        assert_near(reply.result, case["after"]["0"], tolerance, name)
        assert reply.sizes == (case["after"]["1"], case["after"]["2"])
    for index, (before, after) in enumerate(zip(case["args"], reply.after, strict=True)):
        if isinstance(before, dict) and "item" in before:
            assert (after is None) == (index in case["frees"]), name
        if after is not None:
            changed = case["after"].get(str(index))
            assert_near(after, changed or before, tolerance if changed else 0, name)


@pytest.mark.parametrize("odd", [0, -1])
def test_on_the_host(cases, host, odd):
    replies = [host.run(call_of(case, odd)) for case in cases]
    for case, reply in zip(cases, replies, strict=True):
        check(case, reply)
        assert reply.failures >= 2 or not isinstance(case["returns"], dict)


@pytest.mark.parametrize("odd", [0, -1])
def test_on_the_emulator(cases, emulator, odd):
    replies = run_on_emulator([call_of(case, odd) for case in cases], reads_stack=not odd)
    for case, reply in zip(cases, replies, strict=True):
        check(case, reply)
    assert max(reply.stack_bytes for reply in replies) < 2048
