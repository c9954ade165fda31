"""Counting failed attempts, on disk, and locking out after too many."""

import logging
import time
from pathlib import Path
from typing import Annotated

import msgspec

from edge_vp.config.settings import VerifySettings
from edge_vp.storage import write_atomically

_MAX_DOUBLINGS = 32

log = logging.getLogger(__name__)


class _Record(msgspec.Struct):
    failures: Annotated[int, msgspec.Meta(ge=0)]
    locked: bool


class Lockout:
    """An attempt is stored as a failure before it begins, so cutting the power during one gains nothing.

    No wall time is stored, because a Pi's clock jumps: a restart during a lockout begins that lockout again.
    """

    def __init__(self, path: Path, settings: VerifySettings) -> None:
        self._path = path
        self._settings = settings
        self._until: float | None = None
        try:
            record = msgspec.json.decode(path.read_bytes(), type=_Record)
        except FileNotFoundError:
            record = _Record(0, locked=False)
        except (OSError, msgspec.DecodeError, RecursionError):
            log.error("%s is unreadable, so verify starts locked out; delete it and restart to clear that", path)
            record = _Record(settings.attempts, locked=True)
        self.failures = record.failures
        if record.locked:
            self.deny()

    @property
    def remaining_s(self) -> float:
        return 0.0 if self._until is None else max(0.0, self._until - time.monotonic())

    def begin(self) -> bool:
        """Count an attempt. False if that could not be stored, in which case it must not go ahead."""
        if not self._store(_Record(self.failures + 1, locked=self.failures + 1 >= self._settings.attempts)):
            return False
        self.failures += 1
        self._until = None
        return True

    def deny(self) -> None:
        if (excess := self.failures - self._settings.attempts) >= 0:
            seconds = min(self._settings.lockout_s * 2 ** min(excess, _MAX_DOUBLINGS), self._settings.max_lockout_s)
            self._until = time.monotonic() + seconds
            log.warning("verify is locked out for %g s after %d denials", seconds, self.failures)

    def grant(self) -> None:
        self.failures = 0
        self._store(_Record(0, locked=False))

    def poll(self) -> None:
        if self._until is not None and not self.remaining_s:
            self._until = None
            self._store(_Record(self.failures, locked=False))

    def _store(self, record: _Record) -> bool:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(record))
        except OSError as error:
            log.error("%s: %s, so verify denies; point state_dir at a writable folder", self._path, error.strerror)
            return False
        return True
