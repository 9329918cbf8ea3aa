from collections import Counter

from dlq.ops.registry import IMPORTERS
from tests.support.onnx_cases import run_cases

# The standard's cases for these all use forms that dlq refuses; other tests cover them.
WITHOUT_A_USABLE_CASE = {"Cast", "Max", "Min"}


def test_no_standard_case_gives_a_wrong_answer():
    results = run_cases()
    assert [result for result in results if result.outcome == "wrong"] == []
    passed = Counter(result.op_type for result in results if result.outcome == "passed")
    assert {name for name in IMPORTERS if "." not in name} - passed.keys() <= WITHOUT_A_USABLE_CASE
    assert passed.total() >= 350
