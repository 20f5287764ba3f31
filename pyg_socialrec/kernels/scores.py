"""Scores of a fitted model. Each runs on one thread, so that it is safe in any server."""

import numpy as np
from numpy.typing import NDArray

from .jit import serial


@serial
def paired_dot(user: NDArray, item: NDArray, users: NDArray, items: NDArray) -> NDArray:
    """`user[users[n]] · item[items[n]]`."""
    out = np.empty(len(users), np.float32)
    for n in range(len(users)):
        u, i, total = users[n], items[n], np.float32(0)
        for c in range(user.shape[1]):
            total += user[u, c] * item[i, c]
        out[n] = total
    return out


@serial
def summed_weights(
    ptr: NDArray, history: NDArray, weight: NDArray, users: NDArray, items: NDArray
) -> NDArray:
    """`Σ weight[a, items[n]]` over the items `a` of `users[n]`."""
    out = np.zeros(len(users), np.float32)
    for n in range(len(users)):
        for a in history[ptr[users[n]] : ptr[users[n] + 1]]:
            out[n] += weight[a, items[n]]
    return out


@serial
def summed_rows(ptr: NDArray, history: NDArray, weight: NDArray, users: NDArray) -> NDArray:
    """`Σ weight[a]` over the items `a` of each user."""
    out = np.zeros((len(users), weight.shape[1]), np.float32)
    for n in range(len(users)):
        for a in history[ptr[users[n]] : ptr[users[n] + 1]]:
            for item in range(weight.shape[1]):
                out[n, item] += weight[a, item]
    return out
