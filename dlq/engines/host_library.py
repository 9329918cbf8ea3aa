"""Builds C for this machine, and opens it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cffi

from dlq.engines.building import WARNINGS, Toolchain, host_compiler
from dlq.engines.runner_sources import compile_runner

_DECLARATIONS = """
void *host_open(void);
void host_close(void *runner);
const void *host_ask(void *runner, const void *request, size_t bytes, size_t *replied);
size_t host_frames(const void *sound, void *compute, void *framer, void *ring, void *work,
                   const void *pcm, size_t count, void *frames);
void host_spot(const void *sound, const void *scores, size_t steps, void *history, void *detected,
               void *best);
void dlq_arrange(const void *sound, const void *frames, void *input);
void dlq_pcm_features(void), dlq_micro_features(void), dlq_mel_features(void);
typedef struct { void *boxes, *landmarks; size_t box_step, landmark_step; int capacity; } room;
int dlq_decode(const void *head, const void *const *parts, const void *offsets,
               const int32_t *placed, float min_score, const room *);
"""


def host_toolchain(*extra: str) -> Toolchain:
    return Toolchain(host_compiler(), ("-O3", "-fPIC", "-ffp-contract=off", *WARNINGS, *extra))


def load_library(objects: Sequence[Path], declarations: str) -> tuple[Any, Any]:
    """Links what `host_toolchain` compiled, and opens it."""
    library = host_toolchain().link(objects, ["-shared", "-pthread", "-lm"], ".so")
    ffi = cffi.FFI()
    ffi.cdef(declarations)
    return ffi, ffi.dlopen(str(library))


@cache
def _shared_runtime(toolchain: Toolchain) -> tuple[Any, Any]:
    return load_library(compile_runner(toolchain, "on_host.c"), _DECLARATIONS)


def host_runtime(name: str = "", folder: Path | None = None) -> tuple[Any, Any]:
    """The runner and the component: for any model's file, or with a folder's C compiled in."""
    if folder is None:
        return _shared_runtime(host_toolchain())
    return load_library(compile_runner(host_toolchain(), "on_host.c", name, folder), _DECLARATIONS)
