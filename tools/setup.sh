#!/usr/bin/env bash
# Installs dlq from this checkout into .venv. Arguments go to `uv pip install`.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/debian.sh

if [[ ! -x .venv/bin/uv ]]; then
    if is_debian && ! python3 -c 'import ensurepip' 2>/dev/null; then
        install_packages python3 python3-venv ca-certificates
    fi
    python3 -m venv .venv
    .venv/bin/python -m pip install --quiet uv
fi
.venv/bin/uv pip install --quiet --python .venv --editable . "$@"
