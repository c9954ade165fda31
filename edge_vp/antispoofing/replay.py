"""Refusing audio that was heard before: the enrollment recordings and the latest granted attempts."""

import logging
import sqlite3
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_vp.antispoofing.fingerprint import FRAMES_PER_S, HOP, active_frames, fingerprint, spectrogram
from edge_vp.antispoofing.matching import WINDOW_FRAMES, WINDOW_SAMPLES, Index, excess, window_surface
from edge_vp.antispoofing.store import MOST_ATTEMPTS, Enrolled, Grant, GrantStore
from edge_vp.audio import SAMPLE_RATE
from edge_vp.recognition.result import Result

_SEARCH_EVERY = WINDOW_SAMPLES // 3
_MARGIN_S = 0.15
_MOST_BEFORE_GRANT, _MOST_AFTER_GRANT, _FINAL_PAUSE = 20 * SAMPLE_RATE, 9 * SAMPLE_RATE, 3 * SAMPLE_RATE // 2

log = logging.getLogger(__name__)


class ReplayGuard:
    """What a node has heard. Nothing here raises for a storage fault: it is logged, and `ready` turns false."""

    def __init__(self, path: Path) -> None:
        self._store = GrantStore(path)
        self._enrolled: Enrolled | None = None
        self._recordings, self._grants = Index(), Index()
        self._unsaved: list[Grant] = []
        self._loaded, self._ever_loaded = False, False
        self._attempt: HeardAttempt | None = None

    def enroll(self, fingerprints: Enrolled) -> None:
        """Take every member's enrollment fingerprints, and forget the attempts of anyone else."""
        self._end_attempt()
        self._enrolled, self._loaded = fingerprints, False
        self._recordings = Index([recording for own in fingerprints.values() for recording in own])
        self._unsaved = [grant for grant in self._unsaved if grant.name in fingerprints]
        self.ready()
        load_kernels()

    def ready(self) -> bool:
        """Whether every granted attempt is both known and on disk. If not, nothing may be granted."""
        try:
            while self._unsaved:
                self._store.save(self._unsaved[0])
                del self._unsaved[0]
            if not self._loaded and self._enrolled is not None:
                # While the node runs it sees each removal, so new recordings alone cost nobody their attempts.
                kept = self._store.keep(self._enrolled, names_may_have_changed_hands=not self._ever_loaded)
                self._grants, self._loaded, self._ever_loaded = Index(kept), True, True
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            log.error("%s: %s, so verify denies; make it writable, or delete it if damaged", self._store.path, cause)
            return False
        return self._loaded

    def listen(self) -> "HeardAttempt":
        """Begin an attempt, which ends the one before."""
        self._end_attempt()
        self._attempt = HeardAttempt(self)
        return self._attempt

    def candidates(self, surface: np.ndarray) -> list[np.ndarray]:
        return self._recordings.candidates(surface) + self._grants.candidates(surface)

    def record(self, grant: Grant, *, replaces_latest: bool = False) -> None:
        self._grants.append(grant.fingerprint, slice(-1) if replaces_latest else slice(1 - MOST_ATTEMPTS, None))
        self._unsaved.append(grant)
        self.ready()

    def _end_attempt(self) -> None:
        if self._attempt:
            self._attempt.close()
            self._attempt = None


class _Window(NamedTuple):
    end: int
    """In samples."""
    surface: np.ndarray
    candidates: list[np.ndarray]


class HeardAttempt:
    """The audio of one attempt. It is searched for as it arrives, so that the decision pays for one window only."""

    def __init__(self, guard: ReplayGuard) -> None:
        self.open = True
        """Whether it still takes audio. After a grant, that is until the speaker has finished."""
        self._guard = guard
        self._audio, self._size = np.zeros(2 * WINDOW_SAMPLES, np.float32), 0
        self._windows: list[_Window] = []
        self._speech_starts = 0
        self._grant: Grant | None = None
        self._granted_at = self._sound_until = 0

    def push(self, samples: np.ndarray) -> None:
        """16 kHz mono floats."""
        if not self.open:
            return
        before, self._size = self._size, self._size + len(samples)
        if self._size > len(self._audio):
            self._audio = np.pad(self._audio, (0, self._size))
        self._audio[before : self._size] = samples
        if self._grant:
            self._await_pause()
            return
        searched = self._windows[-1].end if self._windows else WINDOW_SAMPLES - _SEARCH_EVERY
        while self._size - searched >= _SEARCH_EVERY:
            searched = self._size if self._size - searched < 2 * _SEARCH_EVERY else searched + _SEARCH_EVERY
            self._search(searched)

    def replayed(self, result: Result) -> bool:
        """Whether the speech behind a result was heard before. Other sounds, such as a chime, are left out."""
        if not self.open:
            return True  # its audio is gone, and doubt must not open a lock
        if not self._windows or self._windows[-1].end < self._size:
            self._search(self._size)
        self._speech_starts = max(0, round((result.start_s - _MARGIN_S) * SAMPLE_RATE))
        for window in self._windows:
            offset = window.end / HOP - WINDOW_FRAMES
            first = max(0, round(self._speech_starts / HOP - offset))
            end = min(WINDOW_FRAMES, round((result.end_s + _MARGIN_S) * FRAMES_PER_S - offset))
            if excess(window.surface, first, end, window.candidates) > 0:
                return True
        return False

    def remember(self, name: str) -> None:
        """Store this as a granted attempt. What is pushed afterwards is added to it."""
        if self.open and not self._grant:
            self._speech_starts = max(self._speech_starts, self._size - _MOST_BEFORE_GRANT)
            self._grant = Grant(name, fingerprint(self._audio[self._speech_starts : self._size]))
            self._granted_at = self._sound_until = self._size
            self._guard.record(self._grant)

    def close(self) -> None:
        if self.open and self._grant and self._size > self._granted_at:
            end = min(self._size, self._granted_at + _MOST_AFTER_GRANT)
            self._grant.fingerprint = fingerprint(self._audio[self._speech_starts : end])
            self._guard.record(self._grant, replaces_latest=True)
        self.open, self._audio, self._windows = False, np.zeros(0, np.float32), []

    def _search(self, end: int) -> None:
        samples = self._audio[max(0, end - WINDOW_SAMPLES) : end]
        surface = window_surface(np.pad(samples, (WINDOW_SAMPLES - len(samples), 0)))
        self._windows.append(_Window(end, surface, self._guard.candidates(surface)))

    def _await_pause(self) -> None:
        if self._size - self._sound_until >= _FINAL_PAUSE:
            self._sound_until = self._size
            sounding = active_frames(spectrogram(self._audio[self._size - _FINAL_PAUSE : self._size]))
            if not sounding or self._size - self._granted_at >= _MOST_AFTER_GRANT:
                self.close()


def load_kernels() -> None:
    """So that no attempt waits for them."""
    sound = np.sin(np.arange(WINDOW_SAMPLES, dtype=np.float32) ** 1.2) * np.linspace(0, 1, WINDOW_SAMPLES)
    surface = window_surface(sound)
    excess(surface, 0, WINDOW_FRAMES, Index([fingerprint(sound)]).candidates(surface))
