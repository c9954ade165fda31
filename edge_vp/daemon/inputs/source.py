"""Keeping a source open through faults."""

import logging
import time
from collections.abc import Callable
from typing import Protocol

from edge_vp.audio.live import Block
from edge_vp.config.settings import AudioSettings
from edge_vp.daemon.backoff import LONGEST_S, Backoff
from edge_vp.errors import AudioError, ConfigError

_REOPEN_BLANK_S = 30.0
_STREAM_RETRY_S = 5.0  # each try loads the decoder anew, and may cost a login

log = logging.getLogger(__name__)


class Source(Protocol):
    def fileno(self) -> int: ...
    def read(self) -> Block | None: ...
    def hold(self, seconds: float) -> None: ...
    def close(self) -> None: ...


class ReopeningSource:
    """Blocks from a source that is reopened whenever it fails. `on_gap` is called wherever audio is missing."""

    def __init__(self, settings: AudioSettings, open_source: Callable[[], Source], on_gap: Callable[[], None]) -> None:
        self.opened: Source | None = None
        self.flowing = False
        self.has_flowed = False
        self.gaps = 0
        self.dropped_s = 0.0
        self.heard_s = 0.0
        self._heard_until: float | None = None
        self.settings = settings
        self._open_source = open_source
        self._on_gap = on_gap
        self._backoff = Backoff(_STREAM_RETRY_S if settings.url else LONGEST_S)
        self._failure = f"opening {settings.label}"
        self._ever_opened = False
        self._opened_at = 0.0
        self._blank_s = 0.0
        self._in_gap = False

    @property
    def problem(self) -> str | None:
        if not self.flowing:
            return self._failure
        if 0 < self.settings.zeros_timeout_s <= self._blank_s:
            return f"{self.settings.label} delivers only zeros; unmute it or set audio.channel"
        return None

    def read(self, max_age_s: float) -> Block | None:
        try:
            block = self._read()
        except (AudioError, ConfigError) as error:
            if isinstance(error, ConfigError) and not self._ever_opened:  # a mistake to be reported at the start
                raise
            self._fail(str(error))
            return None
        if block is None:
            return None
        self.flowing = self.has_flowed = True
        if time.monotonic() - block.delivered_at > max_age_s:
            log.warning("recognition fell behind and skipped audio; lighten the load on this machine")
            self._gap()
            return None
        if self._in_gap and self._heard_until is not None:
            self.dropped_s += max(0.0, block.captured_at - self._heard_until)
        self._in_gap = False
        self._heard_until = block.captured_at + block.seconds
        self._blank_s = self._blank_s + block.seconds if block.blank else 0.0
        self.heard_s += block.seconds
        if problem := self.problem:
            log.warning("%s", problem)
        return block

    def reopen_if_blank(self) -> None:
        """Some devices give zeros after a glitch until they are opened again."""
        if self.flowing and self.problem and time.monotonic() - self._opened_at > _REOPEN_BLANK_S:
            self._fail(self.problem)

    def close(self) -> None:
        if self.opened:
            self.opened.close()
        self.opened, self.flowing = None, False

    def _read(self) -> Block | None:
        if self.opened is None and self._backoff.due():
            self.opened = self._open_source()
            self._ever_opened, self._opened_at = True, time.monotonic()
        return self.opened.read() if self.opened else None

    def _fail(self, cause: str) -> None:
        self._failure = cause
        if self.flowing:
            self._gap()
        self.close()
        self._backoff.failed()
        log.warning("%s", cause)

    def _gap(self) -> None:
        if not self._in_gap:
            self._in_gap = True
            self.gaps += 1
            self._on_gap()
