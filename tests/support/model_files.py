"""Small models of different kinds, and C that reads their files."""

import numpy as np

import dlq
from tests.support import Net

READING = r"""
#define _POSIX_C_SOURCE 200112L
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dlq_model.h"

/* Of exactly that size, so that a sanitizer sees any read past it. */
static inline uint8_t *aligned(size_t bytes)
{
    void *memory;
    assert(!posix_memalign(&memory, 16, bytes));
    return memory;
}

static inline uint8_t *read_model(int number, size_t *size)
{
    char name[] = {(char)('0' + number), '.', 'b', 'i', 'n', 0};
    FILE *file = fopen(name, "rb");
    fseek(file, 0, SEEK_END);
    uint8_t *bytes = aligned(*size = (size_t)ftell(file));
    rewind(file);
    assert(fread(bytes, 1, *size, file) == *size && !fclose(file));
    return bytes;
}
"""


def three_models(work, digits):
    """Of pictures; of readings, for the S3 and with fast weights; and one with a state."""
    random, net = np.random.default_rng(0), Net()
    hidden = net.Relu(net.MatMul(net.Flatten(net.input(1, 4, 3)), random.normal(size=(12, 16))))
    path = net.save(work, net.MatMul(hidden, random.normal(size=(16, 2))), file="readings.onnx")
    np.savetxt(
        table := work / "log.csv",
        random.normal(size=(200, 3)),
        delimiter=",",
        header='x,y,"*/""z"',
        comments="",
    )
    readings = dlq.quantize(
        path, calibrate=table, window=4, hop=2, board="esp32s3", fast_weights="1K"
    )

    net = Net()
    history = net.Concat(net.input(1, 8, name="past"), net.input(1, 4, name="x"), axis=1)
    outputs = net.Sin(history, name="y"), net.Slice(history, [4], [12], [1], name="new")
    path = net.save(work, *outputs, file="stream.onnx")
    return [
        digits,
        readings,
        dlq.quantize(path, calibrate=random.normal(size=(40, 4)), state="past=new"),
    ]
