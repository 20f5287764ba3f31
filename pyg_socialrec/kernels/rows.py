"""Row-wise arithmetic that would take torch several passes."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from .jit import parallel


@parallel
def unit_rows(x: NDArray, out: NDArray, scale: NDArray) -> None:
    """`out = x · scale` with `scale = 1 / ‖x‖` per row, and 0 for a zero row."""
    zero, one = x.dtype.type(0), x.dtype.type(1)
    for n in prange(len(x)):
        total = zero
        for c in range(x.shape[1]):
            total += x[n, c] * x[n, c]
        factor = zero if total == zero else one / np.sqrt(total)
        scale[n] = factor
        for c in range(x.shape[1]):
            out[n, c] = x[n, c] * factor


@parallel
def unit_rows_gradient(grad: NDArray, unit: NDArray, scale: NDArray, out: NDArray) -> None:
    """The part of each row of `grad` that is orthogonal to `unit`, times `scale`."""
    zero = unit.dtype.type(0)
    for n in prange(len(unit)):
        along = zero
        for c in range(unit.shape[1]):
            along += grad[n, c] * unit[n, c]
        factor = scale[n]
        for c in range(unit.shape[1]):
            out[n, c] = (grad[n, c] - along * unit[n, c]) * factor
