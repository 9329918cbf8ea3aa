#!/usr/bin/env bash
# Writes the digit model's coefficients, builds the hand-written network on them, and runs it.
set -euo pipefail
cd "$(dirname "$0")"
demo=../../dlq/demo component=../../components/esp-dl out=${1:-build}

dlq coefficients $demo/digits.onnx --calibrate $demo/calibration.npz --mean 0 --std 255 --out "$out"
cc -std=c99 -O1 -I"$out" -I$component/include main.c digit_network.c \
    $component/src/{matrix3d,q16,real,arch}/*.c $component/src/port/dlq_port_memory.c \
    -lm -o "$out/digits"
"$out/digits"
