"""The compiler settings that all kernels share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}


def _compiler(**options: Any) -> Callable[[Callable], Any]:
    def compiled(function: Callable) -> Any:
        kernel = njit(**_OPTIONS, **options)(function)
        with suppress(RuntimeError):  # No folder is writable: each process compiles for itself.
            kernel.enable_caching()
        return kernel

    return compiled


serial = _compiler()
parallel = _compiler(parallel=True)
# For helpers in hot loops, where passing arrays to a call would cost more than the work.
inline = _compiler(forceinline=True)
