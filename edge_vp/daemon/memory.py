"""Keeping memory flat and the collector out of the way, over a year of reloads."""

import ctypes
import gc

_M_ARENA_MAX = -8


def settle() -> None:
    """Call once everything is loaded, before any thread starts."""
    gc.freeze()  # a full collection over Numba's objects would take longer than the latency budget
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # the loading thread's own heap could not be trimmed
    release()


def release() -> None:
    """The C library would otherwise keep what loading, or a retired bundle, has freed."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
