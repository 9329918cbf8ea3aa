"""The ladder of ways to run a layer. Each step rounds less than the one before, and costs more."""

from enum import IntEnum


class Precision(IntEnum):
    BYTES = 0  # weights rounded to 8 bits
    SHORT_SUMS = 1  # of 32 bits, which leave the weights fewer
    FULL_SUMS = 2
    OWN_SCALES = 3  # each channel is lifted to fill the range, however quiet it is
    OWN_SHIFTS = 4  # no channel shares a shift with its neighbours, which leaves the vector unit
    TWO_WORDS = 5  # two int16 words for each input value
    FLOAT = 6
