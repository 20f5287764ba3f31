"""The compiler settings that all kernels share."""

from typing import Any

from numba import njit

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}
serial = njit(**_OPTIONS)
parallel = njit(parallel=True, **_OPTIONS)
# For helpers in hot loops, where passing arrays to a call would cost more than the work.
inline = njit(forceinline=True, **_OPTIONS)
