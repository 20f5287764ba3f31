"""Keeping a step's buffers for the next step."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's `mallopt` parameters.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Inside the block, glibc keeps freed memory instead of returning it to the system.

    Otherwise every step pays a page fault for each 4 KiB of its large tensors, which can take as
    long as the arithmetic. Afterwards the memory is returned, and the thresholds are those that
    glibc reaches by itself in a program with large arrays.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_MMAP_MAX, 1 << 16)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)
