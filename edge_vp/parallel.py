"""Work on every core. The kernels release the interpreter lock, so threads are enough."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[Iterable[Any], str, int | None], Iterable[Any]]
"""Wraps results as they come, given a description and their number, if it is known."""


def silently(results: Iterable[Any], description: str, total: int | None) -> Iterable[Any]:
    return results


def each(work: Callable[[T], R], items: Sequence[T], description: str = "", progress: Progress = silently) -> list[R]:
    """Results in order. The first error cancels what has not started."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        with threadpool_limits(1):
            return list(progress(pool.map(work, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
