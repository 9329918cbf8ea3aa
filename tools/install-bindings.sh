#!/usr/bin/env bash
# Puts ESPHome and MicroPython's source in dlq's cache folder, for the tests of the two bindings.
# It needs Debian 12 or 13, and the uv that tools/setup.sh installs.
set -euo pipefail
source "$(dirname "$0")/debian.sh"
PATH=$(realpath "$(dirname "$0")/..")/.venv/bin:$PATH

cache=$(realpath -m "${DLQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dlq}")
esphome=$cache/esphome
micropython=$cache/micropython
install_packages build-essential libjpeg-dev ninja-build xz-utils
mkdir -p "$cache"

# ESPHome pins its own packages, and needs a newer Python than Debian 12 has.
if [[ ! -x $esphome/bin/esphome ]]; then
    rm -rf "$esphome"
    if ! uv python find --system '>=3.12,<3.15' &>/dev/null && command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$esphome" --channel conda-forge python=3.13
    else
        uv venv --quiet --no-project --python '>=3.12,<3.15' "$esphome"
    fi
fi
uv pip install --quiet --python "$esphome/bin/python" esphome==2026.10.0

if [[ ! -d $micropython ]]; then
    work=$(mktemp -d "$cache/download.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    pin_debian_13
    "${apt[@]}" source --download-only micropython
    mkdir source
    tar -xf micropython_1.25.*.orig.tar.xz -C source --strip-components=1
    mv source "$micropython"
fi
