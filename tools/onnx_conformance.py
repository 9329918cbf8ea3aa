"""Lists the ONNX standard's node cases that dlq refuses or gets wrong.

With --pin it also writes down those that pass, which a test then holds dlq to.
"""

import sys
from collections import Counter

import onnx

from tests.support.onnx_cases import PINNED, run_cases

if __name__ == "__main__":
    results = run_cases()
    if "--pin" in sys.argv:
        PINNED.write_text("".join(sorted(f"{r.case}\n" for r in results if r.outcome == "passed")))
    for result in results:
        if result.outcome != "passed":
            print(result.outcome, result.case, *result.detail.splitlines()[:2][-1:])
    print(f"onnx {onnx.__version__}:", dict(Counter(result.outcome for result in results)))
