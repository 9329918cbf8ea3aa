#!/usr/bin/env bash
# Sets dlq up and runs its demo.
set -euo pipefail
# Zig's C compiler stands in where the machine has none.
"$(dirname "$0")/setup.sh" $(command -v cc >/dev/null || echo ziglang)
exec "$(dirname "$0")/../.venv/bin/dlq" demo "$@"
