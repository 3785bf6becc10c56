"""Tunes glibc's allocator for large images and tensors. With another C library it does nothing."""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def keep_large_buffers() -> None:
    """Reuse freed buffers. By default each large one is mapped and faulted in afresh."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def trim() -> None:
    """Give freed memory back to the system."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
