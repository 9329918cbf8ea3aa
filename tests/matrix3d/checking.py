"""Draws arguments, and checks a call on the host. The emulator later repeats the int16 ones."""

import numpy as np
from hypothesis import strategies as st

from dlq.matrix3d import Quantized
from dlq.matrix3d.matrices import ITEM_TYPES, four_axes, items_of
from tests.support.matrix3d_driver import FUNCTIONS, Call, run_on_emulator

CHANNELS = (1, 2, 3, 4, 5, 8, 12, 17)


def names(function):
    return [parameter.name for parameter in FUNCTIONS[function].parameters]


def q(items, exponent=0, shape=None):
    items = np.array(items, np.int16)
    return Quantized(items.reshape(shape or four_axes(items)), exponent)


class Draw:
    """Arguments for one function. Hypothesis picks the seed, and how wild the numbers are."""

    def __init__(self, function, data):
        self.types = {p.name: p.type.cname for p in FUNCTIONS[function].parameters}
        self.random = np.random.default_rng([data.draw(st.integers(0, 2**32)), *function.encode()])
        self.spread = self.pick(1, 1, 3, 12, 70)
        self.is_fixed = "q" in function.split("_")[1]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def exponent(self, usual=-8):
        return usual + self.number(-self.spread, self.spread) if self.is_fixed else None

    def matrix(self, name, *shape, exponent=-8):
        dtype = ITEM_TYPES[self.types[name]]
        shape = (1,) * (4 - len(shape)) + shape
        if dtype == np.float32:
            return self.random.normal(size=shape).astype(dtype)
        if dtype == np.uint8:
            return self.random.integers(0, 256, shape, dtype)
        peak = self.pick(4, 3000, 3000, 32768, None)
        items = (
            self.random.integers(-peak, peak, shape)
            if peak
            else self.random.choice([-32768, 32767], shape)
        )
        return Quantized(items.astype(dtype), self.exponent(exponent))


def assert_same(actual, expected, is_exact=False):
    assert getattr(actual, "exponent", None) == getattr(expected, "exponent", None)
    actual, expected = items_of(actual), items_of(expected)
    assert actual.shape == four_axes(expected)
    is_near = actual.dtype.kind == "f" and not is_exact
    tolerance = 2e-5 * max(np.abs(expected).max(), 1) if is_near else 0
    np.testing.assert_allclose(actual, expected.reshape(actual.shape), rtol=0, atol=tolerance)


class Checker:
    def __init__(self, host):
        self.host, self.checked = host, []

    def call(self, function, given, odd=0):
        call = Call(function, [given.get(name) for name in names(function)], odd)
        return call, self.host.run(call)

    def __call__(self, function, given, returns=None, frees=False, odd=0, **written):
        """Checks the result, the written arguments, and that the others are untouched."""
        call, reply = self.call(function, given, odd)
        assert not reply.error
        if returns is not None:
            assert_same(reply.result, returns)
        for name, before, after in zip(names(function), call.arguments, reply.after, strict=True):
            if name == "in" and frees:
                assert after is None
            elif isinstance(before, np.ndarray | Quantized):
                assert_same(after, written.get(name, before), is_exact=name not in written)
        if "q" in function.split("_")[1]:
            self.checked.append((call, reply))
        return reply

    def replay(self):
        """MAC16 must give the host's bits."""
        assert self.checked
        replies = run_on_emulator([call for call, _ in self.checked])
        for (call, expected), reply in zip(self.checked, replies, strict=True):
            for a, b in zip(
                [reply.result, *reply.after], [expected.result, *expected.after], strict=True
            ):
                assert (a is None) == (b is None), call
                assert a is None or np.array_equal(items_of(a), items_of(b)), call
        self.checked.clear()
