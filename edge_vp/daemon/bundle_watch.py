"""The bundle in service, which is always the one on disk or none."""

import logging
import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edge_vp.daemon.loading import LoadedBundle, load_compiling_apart
from edge_vp.errors import EdgeVpError

_SLOW_LOAD_S = 5.0
# Some causes end without a change to the file: a folder's permissions, a missing library, a busy machine.
_RETRY_S = 3.0

log = logging.getLogger(__name__)


class BundleWatch:
    """Loads in the background. Only `current()` may decide; `loaded` can be out of date, and is for reports."""

    def __init__(self, path: Path, budget_ms: float | None) -> None:
        self.loaded: LoadedBundle | None = None
        self.error: str | None = None
        self.reloads = 0
        self._path = path
        self._budget_ms = budget_ms
        self._version = self._version_on_disk()
        self._requested = False
        self._loader = ThreadPoolExecutor(1, "bundle")
        self._loading: Future[LoadedBundle] | None = None
        self._loading_since = 0.0
        self._retry_at = math.inf
        try:
            self._adopt(load_compiling_apart(path, budget_ms))
        except EdgeVpError as error:
            self._fail(error)

    @property
    def problem(self) -> str | None:
        """Why nothing is in service, unless that is only the moment that a reload takes."""
        if self._loading and not self.error and time.monotonic() - self._loading_since > _SLOW_LOAD_S:
            return f"loading {self._path.name}"
        return self.error

    @property
    def absence(self) -> str:
        """The `reason` to give when `current()` is None."""
        return "no_bundle" if self.error else "reloading"

    @property
    def remedy(self) -> str | None:
        """What the owner must do before verify can grant."""
        return self.loaded.recognizer.cannot_grant if self.loaded else self.error

    def request_reload(self) -> None:
        """Safe to call from a signal handler."""
        self._requested = True

    def current(self) -> LoadedBundle | None:
        """None from the moment the file changes until it has loaded, since someone may have been removed."""
        return None if self._loading or self._changed() else self.loaded

    def poll(self) -> None:
        if self._loading and self._loading.done():
            outcome, self._loading = self._loading, None
            try:
                loaded = outcome.result()
            except EdgeVpError as error:
                self._fail(error)
            else:
                self.reloads += 1
                log.info("loaded bundle %s", loaded.recognizer.bundle_id)
                self._adopt(loaded)
        if not self._loading and (self._changed() or time.monotonic() > self._retry_at):
            self._requested = False
            self._version = self._version_on_disk()
            self._loading_since = time.monotonic()
            self._loading = self._loader.submit(load_compiling_apart, self._path, self._budget_ms)

    def close(self) -> None:
        self._loader.shutdown(wait=False)

    def _adopt(self, loaded: LoadedBundle) -> None:
        self.loaded, self.error, self._retry_at = loaded, None, math.inf
        if self.remedy:
            log.warning("verify denies every request: %s", self.remedy)

    def _fail(self, error: EdgeVpError) -> None:
        self.loaded, self.error, self._retry_at = None, str(error), time.monotonic() + _RETRY_S

    def _changed(self) -> bool:
        return self._requested or self._version_on_disk() != self._version

    def _version_on_disk(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
