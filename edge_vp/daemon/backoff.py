"""Waiting longer after each failure."""

import time

_FIRST_S = 0.25
# Short enough that service resumes within five seconds of a fault's end.
LONGEST_S = 2.0
_STABLE_S = 5.0


class Backoff:
    def __init__(self, longest_s: float = LONGEST_S) -> None:
        self._longest_s = longest_s
        self._delay_s = _FIRST_S
        self._retry_at = 0.0

    def due(self) -> bool:
        return time.monotonic() >= self._retry_at

    def failed(self) -> None:
        now = time.monotonic()
        # Only a try that lasted counts as a success, so that a flapping device or broker is not hammered.
        self._delay_s = _FIRST_S if now - self._retry_at > _STABLE_S else min(2 * self._delay_s, self._longest_s)
        self._retry_at = now + self._delay_s
