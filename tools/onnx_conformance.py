"""Lists the ONNX standard's node cases that dlq refuses or gets wrong."""

from collections import Counter

import onnx

from tests.support.onnx_cases import run_cases

if __name__ == "__main__":
    results = run_cases()
    for result in results:
        if result.outcome != "passed":
            print(result.outcome, result.case, *result.detail.splitlines()[:2][-1:])
    print(f"onnx {onnx.__version__}:", dict(Counter(result.outcome for result in results)))
