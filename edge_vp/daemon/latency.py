"""Latency figures for the status topic."""

import time
from collections import deque

_REMEMBERED_DECISIONS = 1000


class Latencies:
    """From the driver's delivery of the audio that completed a decision until now, waiting in the queue included."""

    def __init__(self) -> None:
        self.overruns = 0
        self._recent_ms: deque[float] = deque(maxlen=_REMEMBERED_DECISIONS)

    def record(self, since: float, budget_ms: float) -> float:
        latency_ms = 1000 * (time.monotonic() - since)
        self._recent_ms.append(latency_ms)
        self.overruns += latency_ms > budget_ms
        return latency_ms

    def percentiles(self) -> dict[str, float | None]:
        ordered = sorted(self._recent_ms)
        return {
            name: round(ordered[min(int(share * len(ordered)), len(ordered) - 1)], 2) if ordered else None
            for name, share in (("p50", 0.5), ("p99", 0.99), ("max", 1))
        }
