"""Imports truncated and damaged copies of .tflite files, with caps on time and memory.

Usage: python -m tests.support.mutations FOLDER COPIES. Anything but a clear refusal ends it.
"""

import resource
import signal
import sys
import warnings
from pathlib import Path

import numpy as np

from dlq import DlqError
from dlq.frontend.onnx.importing import ImporterFaultError
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import ModelOptions
from tests.support.public_models import MODELS

FILES = ("hello_world_int8", "micro_speech_quantized", "trained_lstm_int8", "mww_vad_v2")
MOST_BYTES, MOST_CPU_SECONDS = 3 << 30, 10
WORDS = (0, 1, 2, 3, 100, 65_536, 2**31 - 1, 2**31, 2**32 - 1, 0x7FC00000)


def damaged(content, random):
    if random.random() < 0.15:
        return content[: random.integers(len(content))]
    words = np.frombuffer(content[: len(content) // 4 * 4], "<u4").copy()
    small = np.flatnonzero(words < 1 << 20)  # offsets, sizes and indices, and not weights
    for at in random.choice(small, random.integers(1, 4)):
        words[at] = random.choice([*WORDS, int(words[at]) ^ 1 << int(random.integers(12))])
    return words.tobytes()


def main(folder, copies):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    warnings.simplefilter("error")
    refused = accepted = 0
    for name in FILES:
        content = (MODELS / "tflite" / f"{name}.tflite").read_bytes()
        for seed in range(copies):
            path = folder / f"{name}_{seed}.tflite"
            path.write_bytes(damaged(content, np.random.default_rng(seed)))
            signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)  # its signal ends the process
            try:
                import_model(path, ModelOptions())
                accepted += 1
            except ImporterFaultError:
                raise
            except DlqError:
                refused += 1
            path.unlink()
    print(refused, accepted)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
