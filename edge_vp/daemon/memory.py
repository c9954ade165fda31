"""Keeping memory flat and the collector out of the way, over a year of reloads."""

import ctypes
import gc
import mmap
import re
from pathlib import Path

_M_ARENA_MAX = -8
_COMPILER_CODE = re.compile(rb"^(\w+)-(\w+) r-xp .*/libllvmlite\.so$", re.MULTILINE)


def settle() -> None:
    """Call once everything is loaded, before any thread starts."""
    gc.freeze()  # a full collection over Numba's objects would take longer than the latency budget
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # the loading thread's own heap could not be trimmed
    _unmap_compiler()
    release()


def release() -> None:
    """The C library would otherwise keep what loading, or a retired bundle, has freed."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def _unmap_compiler() -> None:
    """Every kernel is loaded by now, so LLVM's code need not stay resident. It would be read back in if used."""
    for bounds in _COMPILER_CODE.findall(Path("/proc/self/maps").read_bytes()):
        start, end = (int(address, 16) for address in bounds)
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
