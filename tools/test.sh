#!/usr/bin/env bash
# Installs what the tests need, and runs them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/debian.sh

if is_debian; then
    install_packages build-essential cmake gfortran git nodejs chromium python3-{torch,onnx,pil}
    tools/install-emulator.sh
else
    echo "Not Debian 12 or 13: tests whose tools are missing are skipped, and listed at the end." >&2
fi
tools/setup.sh --group dev --extra board --extra litert --extra zig --requirements pyproject.toml
if is_debian; then tools/install-bindings.sh; fi
PATH=$PWD/.venv/bin:$PATH exec pytest --numprocesses auto --dist worksteal "$@"
