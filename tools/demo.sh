#!/usr/bin/env bash
# Sets dlq up and runs its demo.
set -euo pipefail
"$(dirname "$0")/setup.sh"
exec "$(dirname "$0")/../.venv/bin/dlq" demo "$@"
