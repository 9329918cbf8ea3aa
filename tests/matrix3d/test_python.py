import numpy as np
import pytest

from dlq import DlqError
from dlq.matrix3d import Library, Quantized, declarations
from tests.matrix3d import reference
from tests.matrix3d.checking import assert_same, q


@pytest.fixture(scope="module")
def lib():
    return Library()


def test_the_headers_declare_the_whole_api():
    functions = declarations.functions()
    added = [
        name for name in functions if "shuffle" in name or name.endswith(("split_c", "handler"))
    ]
    assert len(functions) - len(added) >= 98


def test_a_layer_that_frees_its_input_leaves_the_array(lib):
    random = np.random.default_rng(0)
    image = lib.dl_matrixq_from_matrix3d(random.normal(size=(5, 4, 3)))
    filters = lib.dl_matrixq_from_matrix3d(random.normal(size=(3, 3, 3, 2)).T)
    before = image.items.copy()
    result = lib.dl_matrix3dqq_conv_3x3(image, filters, 1, 2, lib.PADDING_SAME, -10)
    assert_same(result, reference.stored(reference.convolve(image, filters, (2, 1), 1), -10))
    assert np.array_equal(image.items, before)


def test_results_come_back_in_place(lib):
    backing = np.array([-1.0, 9.0, 2.0, 9.0])
    lib.dl_matrix3d_relu(backing[::2])
    assert backing.tolist() == [0, 9, 2, 9]
    m = Quantized(np.array([6, -6], np.int16), 0)
    lib.dl_matrix3dq_shift_exponent(m, m, 1)
    assert (m.items.tolist(), m.exponent, m.real().tolist()) == ([3, -3], 1, [6, -6])


def test_configs_null_and_padding(lib):
    one, window = np.ones(1), np.ones((3, 3, 1))
    config = {"stride_x": 1, "stride_y": 1, "padding": lib.PADDING_VALID}
    pixels = window.astype(np.uint8)
    assert lib.dl_matrix3duf_mobilenet(pixels, one, None, window, None, one, one, config) == 10
    padded, height, width = lib.dl_matrix3duq_padding(pixels, 1, 3, 3, lib.PADDING_SAME)
    assert (padded.shape, height, width) == ((1, 3, 5, 1), 1, 3)


@pytest.mark.parametrize(
    ("a", "cause"),
    [
        (q([1, 2]), "differ in shape"),
        (None, "NULL"),
        (np.ones(1, np.int16), "in a Quantized"),
        (Quantized(np.ones(1), 0), "int16 array"),
        (Quantized(np.ones(0, np.int16), 0), "lengths"),
    ],
)
def test_errors_name_their_cause(lib, a, cause):
    with pytest.raises(DlqError, match=cause):
        lib.dl_matrix3dq_add(a, q([1]), 0)
    assert lib.dl_matrix3dq_add(q([1]), q([1]), 0).items.item() == 2
