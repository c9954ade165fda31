"""A recogniser made ready for service. Run with a bundle's path, it compiles the kernels that the bundle needs."""

import logging
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from numba.core import event

from edge_vp import Recognizer
from edge_vp.bundle.schema import Bundle

DEFAULT_BUDGET_MS, DEFAULT_NETWORK_BUDGET_MS = 50.0, 1500.0

log = logging.getLogger(__name__)


class Engine(NamedTuple):
    """A recogniser that is compiled and fitted to its budget."""

    recognizer: Recognizer
    budget_ms: float
    effort: dict[str, float]


def load_engine(path: Path, budget_ms: float | None) -> Engine:
    recognizer = Recognizer.load(path)
    recognizer.judge.bundle = _without_trials(recognizer.judge.bundle)
    budget = budget_ms or (DEFAULT_NETWORK_BUDGET_MS if recognizer.has_network else DEFAULT_BUDGET_MS)
    effort = recognizer.fit_budget(budget)
    summary = {"people": effort.people, "leaves": effort.leaves, "worst_ms": round(effort.worst_ms, 2)}
    return Engine(recognizer, budget, summary)


def load_compiling_apart(path: Path, budget_ms: float | None) -> Engine:
    """Compiling leaves 100 MB behind for good, so another process fills the cache when that is needed."""
    try:
        with event.install_listener("numba:compile", _RefuseToCompile()):
            return load_engine(path, budget_ms)
    except _NotCompiledError:
        log.info("compiling the kernels, once")
        # Whatever goes wrong there is met again here, and reported.
        subprocess.run([sys.executable, "-P", "-m", __name__, path], stderr=subprocess.DEVNULL, check=False)
    return load_engine(path, budget_ms)


class _NotCompiledError(Exception):
    pass


class _RefuseToCompile(event.Listener):
    """In the thread that made it. Listeners hear every thread."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def on_start(self, _: Any) -> None:
        if threading.current_thread() is self._thread:
            raise _NotCompiledError

    def on_end(self, _: Any) -> None:
        pass


def _without_trials(bundle: Bundle) -> Bundle:
    """They are most of a household's bundle, and serve only to calibrate it."""
    return replace(bundle, people=tuple(replace(person, trials=()) for person in bundle.people), strangers=())


if __name__ == "__main__":
    load_engine(Path(sys.argv[1]), None)
