"""Sets of non-negative indices, as one bit each."""

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from .jit import serial


@serial
def distinct(index: NDArray, count: int) -> NDArray:
    """The different values of `index`, which lie below `count`, ascending."""
    words, one = np.zeros((count + 63) // 64, np.uint64), uint64(1)
    for n in index:
        words[uint64(n >> 6)] |= one << uint64(n & 63)
    out, found = np.empty(min(len(index), count), np.int64), 0
    for place, word in enumerate(words):
        while word:
            out[uint64(found)] = 64 * place + np.int64(trailing_zeros(word))  # type: ignore[call-arg]
            word, found = word & (word - one), found + 1
    return out[:found]
