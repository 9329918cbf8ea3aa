#!/usr/bin/env bash
# Checks style, types and imports. tools/test.sh installs the checkers.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.venv/bin:$PATH

ruff check
ruff format --check
mypy
lint-imports
git ls-files -z '*.c' '*.h' '*.cpp' '*.ino' ':!coefficients' | xargs -0 clang-format --dry-run --Werror
