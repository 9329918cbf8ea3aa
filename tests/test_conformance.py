"""The ONNX standard's own node cases.

After adding an operator: python -m tools.onnx_conformance --pin
"""

from dlq.ops.registry import IMPORTERS
from tests.support.onnx_cases import PINNED, run_cases

# The standard's cases for these all use forms that dlq refuses; other tests cover them.
WITHOUT_A_USABLE_CASE = {"Cast", "IsNaN", "Not"}


def test_no_standard_case_gives_a_wrong_answer_or_stops_passing():
    results = run_cases()
    assert [result for result in results if result.outcome == "wrong"] == []
    pinned = set(PINNED.read_text().split())
    assert [r for r in results if r.case in pinned and r.outcome != "passed"] == []
    passed = [result for result in results if result.outcome == "passed"]
    assert len(pinned & {result.case for result in passed}) >= 0.95 * len(
        pinned
    )  # onnx renames some
    standard = {name for name in IMPORTERS if "." not in name}
    assert standard - {result.op_type for result in passed} <= WITHOUT_A_USABLE_CASE
