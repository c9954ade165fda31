"""Turning a decision from any input into an event."""

import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from edge_vp import Result
from edge_vp.config.settings import Config
from edge_vp.daemon.bundle_watch import BundleWatch
from edge_vp.daemon.mqtt.link import Link
from edge_vp.daemon.unrecognised import UnrecognisedFolder

Message = dict[str, Any]


class Decision(NamedTuple):
    """Times are those of `time.monotonic`."""

    result: Result
    source: str
    origin: float
    """When the audio began from which the result's own times count."""
    heard_at: float
    latency_ms: float
    audio: Callable[[], np.ndarray]


class Publisher:
    def __init__(self, config: Config, link: Link | None, bundle: BundleWatch) -> None:
        self.expired = 0
        self._config = config
        self._link = link
        self._bundle = bundle
        self._unrecognised = UnrecognisedFolder(config.unrecognised) if config.unrecognised else None

    def event(self, decision: Decision, reason: str | None = None) -> Message | None:
        """Publish and return the event, unless it has expired. `reason` replaces the result's."""
        result = decision.result
        if time.monotonic() - decision.heard_at > self._config.event_expiry_s:
            self.expired += 1
            return None
        event = {
            "event_type": "unknown" if result.speaker is None else "identified",
            "speaker": result.speaker,
            "candidate": result.candidate,
            "probability": result.probability and round(result.probability, 4),
            "score": round(result.score, 3),
            "reason": reason or result.reason,
            "id": uuid.uuid4().hex,
            "source": decision.source,
            "speech_ms": result.speech_ms,
            "speech_start": timestamp(decision.origin + result.start_s) if result.speech_ms else None,
            "speech_end": timestamp(decision.origin + result.end_s) if result.speech_ms else None,
            **self._stamp(decision.heard_at),
            "latency_ms": round(decision.latency_ms, 2),
        }
        if self._link:
            self._link.send("event", event)
        if self._unrecognised and result.speaker is None and result.reason != "no_speech":
            self._unrecognised.keep(decision.audio())
        return event

    def response(self, response: Message) -> None:
        if self._link:
            self._link.send("response/verify", response | self._stamp(time.monotonic()))

    def close(self) -> None:
        if self._unrecognised:
            self._unrecognised.close()

    def _stamp(self, moment: float) -> Message:
        heard, loaded = _wall_time(moment), self._bundle.loaded
        return {
            "time": _iso(heard),
            "expires_at": _iso(heard + timedelta(seconds=self._config.event_expiry_s)),
            "bundle": loaded and loaded.recognizer.bundle_id,
        }


def timestamp(moment: float) -> str:
    """A time of `time.monotonic` in ISO 8601."""
    return _iso(_wall_time(moment))


def _wall_time(moment: float) -> datetime:
    return datetime.now(UTC) - timedelta(seconds=time.monotonic() - moment)


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
