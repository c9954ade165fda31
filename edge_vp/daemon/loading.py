"""Making a bundle ready for service. Run with a bundle's path, it compiles the kernels that the bundle needs."""

import logging
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

from numba.core import event

from edge_vp import Recognizer
from edge_vp.antispoofing.replay import load_kernels
from edge_vp.config.settings import default_budget_ms

log = logging.getLogger(__name__)


class LoadedBundle(NamedTuple):
    """A recogniser that is compiled and fitted to its budget."""

    recognizer: Recognizer
    budget_ms: float
    effort: dict[str, float]


def load(path: Path, budget_ms: float | None) -> LoadedBundle:
    recognizer = Recognizer.load(path)
    budget = budget_ms or default_budget_ms(recognizer.has_network)
    effort = recognizer.fit_budget(budget)
    load_kernels()
    summary = {"people": effort.people, "leaves": effort.leaves, "worst_ms": round(effort.worst_ms, 2)}
    return LoadedBundle(recognizer, budget, summary)


def load_compiling_apart(path: Path, budget_ms: float | None) -> LoadedBundle:
    """Compiling leaves 100 MB behind for good, so another process fills the cache when that is needed."""
    try:
        with event.install_listener("numba:compile", _RefuseToCompile()):
            return load(path, budget_ms)
    except _NotCompiledError:
        log.info("compiling the kernels, once")
        # Whatever goes wrong there is met again here, and reported.
        subprocess.run([sys.executable, "-P", "-m", __name__, path], stderr=subprocess.DEVNULL, check=False)
    return load(path, budget_ms)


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


if __name__ == "__main__":
    load(Path(sys.argv[1]), None)
