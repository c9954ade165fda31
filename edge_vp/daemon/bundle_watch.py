"""The recogniser in service, replaced when its file is."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edge_vp.daemon.engine import Engine, load_compiling_apart
from edge_vp.errors import BundleError, ConfigError

_SLOW_LOAD_S = 5.0
_REFIT_S = 3.0

log = logging.getLogger(__name__)


class BundleWatch:
    """Loads in the background. From the moment the file changes until that ends, `current()` is false."""

    def __init__(self, path: Path, budget_ms: float | None) -> None:
        self._path = path
        self._budget_ms = budget_ms
        self._version = self._version_on_disk()
        self.engine = load_compiling_apart(path, budget_ms)
        self.error: str | None = None
        self.reloads = 0
        self._requested = False
        self._loader = ThreadPoolExecutor(1, "bundle")
        self._loading: Future[Engine] | None = None
        self._loading_since = 0.0
        self._refit_at: float | None = None

    @property
    def problem(self) -> str | None:
        """Why nothing is in service, if that has lasted."""
        if self._refit_at is not None:
            return self.error
        if self._loading and time.monotonic() - self._loading_since > _SLOW_LOAD_S:
            return f"loading {self._path.name}"
        return None

    def request_reload(self) -> None:
        """Safe to call from a signal handler."""
        self._requested = True

    def current(self) -> bool:
        """Whether the engine may decide now. A newer file may have had someone removed."""
        return not (self._loading or self._refit_at is not None or self._changed())

    def poll(self) -> None:
        if self._loading and self._loading.done():
            loaded, self._loading = self._loading, None
            self._adopt(loaded)
        if not self._loading and (self._changed() or (self._refit_at and time.monotonic() > self._refit_at)):
            self._requested = False
            self._version = self._version_on_disk()
            self._loading_since = time.monotonic()
            self._loading = self._loader.submit(load_compiling_apart, self._path, self._budget_ms)

    def close(self) -> None:
        self._loader.shutdown(wait=False)

    def _adopt(self, loaded: Future[Engine]) -> None:
        try:
            self.engine = loaded.result()
        except BundleError as error:
            self.error = str(error)
            self._refit_at = self._refit_at and time.monotonic() + _REFIT_S
            log.error("bundle not reloaded: %s", error)
        except ConfigError as error:
            # The new bundle is sound, so the old one is out of date and must not serve in its place.
            self.error, self._refit_at = str(error), time.monotonic() + _REFIT_S
            log.error("%s", error)
        else:
            self.error = self._refit_at = None
            self.reloads += 1
            log.info("loaded bundle %s", self.engine.recognizer.bundle_id)

    def _changed(self) -> bool:
        return self._requested or self._version_on_disk() != self._version

    def _version_on_disk(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
