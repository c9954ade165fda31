"""Counting denials for each claim, on disk, and locking out after too many."""

import logging
import os
import time
from collections import Counter, deque
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import msgspec

from edge_vp.config.settings import VerifySettings
from edge_vp.storage import write_atomically

NO_CLAIM, EVERYONE, CLAIM = "no claim", "everyone", "claim "
FORGIVE_S = 3600
RETRY_S = 120
"""Denials without a claim this shortly before such a grant are taken for that member's own tries."""
_MAX_DOUBLINGS = 32

_Count = Annotated[int, msgspec.Meta(ge=0)]

log = logging.getLogger(__name__)


class Record(msgspec.Struct):
    """Keys are NO_CLAIM, CLAIM followed by a name and, for lockouts, EVERYONE."""

    denials: dict[str, _Count]
    lockouts_s: dict[str, Annotated[float, msgspec.Meta(ge=0, le=86_400)]]


class _SharedCount(msgspec.Struct):
    """What version 0.1 stored."""

    failures: _Count
    locked: bool


def read_record(path: Path, settings: VerifySettings) -> Record:
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict)
        if "failures" not in fields:
            return msgspec.convert(fields, Record)
        shared = msgspec.convert(fields, _SharedCount)
    except (FileNotFoundError, NotADirectoryError):
        return Record({}, {})
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):
        log.error("%s is unreadable, so verify starts locked out; clear that with `edge-vp lockout --clear`", path)
        shared = _SharedCount(settings.attempts, locked=True)
    lockouts_s = {EVERYONE: _lockout_s(shared.failures, settings)} if shared.locked else {}
    return Record({NO_CLAIM: shared.failures}, lockouts_s)


def _lockout_s(denials: int, settings: VerifySettings) -> float:
    excess = denials - settings.attempts
    return 0 if excess < 0 else min(settings.lockout_s * 2 ** min(excess, _MAX_DOUBLINGS), settings.max_lockout_s)


def _key(claim: str | None) -> str:
    return NO_CLAIM if claim is None else CLAIM + claim


class Lockout:
    """An attempt is stored as a denial before it begins, so cutting the power during one gains nothing.

    No wall time is stored, because a Pi's clock jumps: a restart during a lockout begins that lockout again.
    Deleting the file clears everything.
    """

    def __init__(self, path: Path, settings: VerifySettings) -> None:
        self._path = path
        self._settings = settings
        self._on_disk = os.path.lexists(path)
        record = read_record(path, settings)
        self._denials = Counter(record.denials)
        self._until = {key: time.monotonic() + seconds for key, seconds in record.lockouts_s.items()}
        self._unclaimed_at: deque[float] = deque(maxlen=settings.attempts)
        self._calm_since = time.monotonic()
        self._attempting = False

    @property
    def longest_s(self) -> float:
        """What remains of the longest lockout, whoever it is for."""
        return max(self._remaining().values(), default=0.0)

    def remaining_s(self, claim: str | None) -> float:
        remaining = self._remaining()
        return max(remaining.get(EVERYONE, 0.0), remaining.get(_key(claim), 0.0))

    def begin(self, claim: str | None) -> bool:
        """Store an attempt, to be ended by `deny` or `grant`. If that fails it must not go ahead."""
        denials = self._denials + Counter([_key(claim)])
        self._attempting = self._store(denials, self._earned(denials, claim))
        return self._attempting

    def deny(self, claim: str | None) -> None:
        self._attempting = False
        self._denials[_key(claim)] += 1
        self._calm_since = time.monotonic()
        if claim is None:
            self._unclaimed_at.append(time.monotonic())
        for key, seconds in self._earned(self._denials, claim).items():
            self._until[key] = time.monotonic() + seconds
            log.warning("verify is locked out for %g s (%s)", seconds, key)

    def grant(self, claim: str | None) -> None:
        self._attempting = False
        self._follow_deletion()
        if claim is None:
            own_tries = sum(time.monotonic() - denied_at < RETRY_S for denied_at in self._unclaimed_at)
            self._denials -= Counter({NO_CLAIM: own_tries})
            self._unclaimed_at.clear()
        else:
            del self._denials[_key(claim)]
        self._store(self._denials, {})

    def keep_only(self, names: Collection[str]) -> None:
        """Forget the people who are no longer enrolled."""
        if gone := {*self._denials, *self._until} - {NO_CLAIM, EVERYONE, *map(_key, names)}:
            for key in gone:
                del self._denials[key]
                self._until.pop(key, None)
            self._store(self._denials, {})

    def poll(self) -> None:
        if self._attempting:
            return
        self._follow_deletion()
        remaining, forgave = self._remaining(), self._forgive()
        if forgave or len(remaining) < len(self._until):
            self._until = {key: self._until[key] for key in remaining}
            self._store(self._denials, {})

    def _follow_deletion(self) -> None:
        if self._on_disk and (self._denials or self._until) and not os.path.lexists(self._path):
            self._on_disk, self._denials, self._until = False, Counter(), {}
            log.info("the lockout was cleared")

    def _forgive(self) -> bool:
        """One denial for each hour without any, so that honest slips never add up. The smallest count goes first."""
        now = time.monotonic()
        if not self._denials or now - self._calm_since < max(FORGIVE_S, self._settings.max_lockout_s):
            return False
        self._calm_since = now
        self._denials -= Counter([self._denials.most_common()[-1][0]])
        return True

    def _earned(self, denials: Counter[str], claim: str | None) -> dict[str, float]:
        """The largest count is left out of the total, so that guessing under one claim shuts nobody else out."""
        counts = {_key(claim): denials[_key(claim)], EVERYONE: denials.total() - max(denials.values())}
        return {key: seconds for key, count in counts.items() if (seconds := _lockout_s(count, self._settings))}

    def _remaining(self) -> dict[str, float]:
        now = time.monotonic()
        return {key: until - now for key, until in self._until.items() if until > now}

    def _store(self, denials: Counter[str], new_lockouts_s: dict[str, float]) -> bool:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(Record(dict(denials), self._remaining() | new_lockouts_s)))
        except OSError as error:
            log.error("%s: %s, so verify denies; point state_dir at a writable folder", self._path, error.strerror)
            return False
        self._on_disk = True
        return True
