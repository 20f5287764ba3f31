"""Draws of items that a user has not seen.

`seen[ptr[u]:ptr[u + 1]]` are user `u`'s items, ascending. A draw picks a rank among the unseen
items and looks it up, so nothing is ever rejected. It depends only on the seed and the row's key,
not on the batch that the row is in.
"""

import numpy as np
from numba import int64, prange, uint64
from numpy.typing import NDArray

from .jit import parallel, serial

# SplitMix64's constants, as signed integers.
GOLDEN, MIX_1, MIX_2 = -0x61C8864680B583EB, -0x40A7B892E31B1A47, -0x6B2FB644ECCEEE15


@serial
def _mix(state: int) -> int:
    x = uint64(state)
    x = (x ^ (x >> uint64(30))) * uint64(int64(MIX_1))
    x = (x ^ (x >> uint64(27))) * uint64(int64(MIX_2))
    return int64(x ^ (x >> uint64(31)))


@serial
def _below(stream: int, draw: int, limit: int) -> int:
    return (_mix(stream + (draw + 1) * GOLDEN) & 0xFFFFFFFF) * limit >> 32


@serial
def _unseen_item(rank: int, seen: NDArray, start: int, end: int) -> int:
    """`seen[j] − j` unseen items precede `seen[j]`: count the seen items to step over."""
    skipped, width = 0, end - start
    while width > 0:
        half = (width + 1) // 2
        probe = skipped + half - 1
        skipped += half * (seen[uint64(start + probe)] - probe <= rank)
        width //= 2
    return rank + skipped


@parallel
def draw_unseen(
    users: NDArray, keys: NDArray, seed: int, ptr: NDArray, seen: NDArray, total: int, out: NDArray
) -> None:
    """Fill each row of `out` with independent draws. Every user must have an unseen item."""
    for row in prange(len(users)):
        start, end = ptr[users[row]], ptr[users[row] + 1]
        stream = _mix(seed + keys[row] * GOLDEN)
        for draw in range(out.shape[1]):
            rank = _below(stream, draw, total - (end - start))
            out[row, draw] = _unseen_item(rank, seen, start, end)


@serial
def draw_distinct_unseen(
    users: NDArray, keys: NDArray, ptr: NDArray, seen: NDArray, total: int, count: int
) -> NDArray:
    """Up to `count` different items per row, by Floyd's algorithm, and -1 where they run out."""
    out = np.full((len(users), count), -1, np.int64)
    taken_by = np.full(total, -1, np.int64)
    for row in range(len(users)):
        start, end = ptr[users[row]], ptr[users[row] + 1]
        stream, unseen = _mix(keys[row] * GOLDEN), total - (end - start)
        for draw, last in enumerate(range(max(unseen - count, 0), unseen)):
            rank = _below(stream, draw, last + 1)
            rank = last if taken_by[rank] == row else rank
            taken_by[rank] = row
            out[row, draw] = _unseen_item(rank, seen, start, end)
    return out
