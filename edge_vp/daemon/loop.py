"""The daemon's loop. One thread makes every decision, so no state here needs a lock."""

import logging
import math
import select
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from edge_vp import Result
from edge_vp.audio.microphone import Block
from edge_vp.config.settings import Config
from edge_vp.daemon import memory
from edge_vp.daemon.audio_input import AudioInput, Source
from edge_vp.daemon.bundle_watch import BundleWatch
from edge_vp.daemon.latency import Latencies
from edge_vp.daemon.listener import Listener
from edge_vp.daemon.lockout import Lockout
from edge_vp.daemon.mqtt import Link
from edge_vp.daemon.requests import RequestGate
from edge_vp.daemon.systemd import Notifier
from edge_vp.daemon.unrecognised import UnrecognisedFolder
from edge_vp.daemon.verify import Verifier
from edge_vp.errors import AudioError

# Waking up costs more than the work does, so audio is held back until shortly before a decision could come.
_WAKE_EARLY_S = 0.08
_POLL_S = 0.05
_MAX_BACKLOG_S = 2.0

Message = dict[str, Any]
log = logging.getLogger(__name__)


class Daemon:
    """Call `step` until it is time to stop, then `close`."""

    def __init__(self, config: Config, open_source: Callable[[], Source]) -> None:
        self.config = config
        self.link = Link(config, config.mqtt) if config.mqtt else None
        self.bundle = BundleWatch(config.bundle, config.latency_budget_ms)
        self.listener = Listener(self.bundle.engine.recognizer)
        max_age_s = _MAX_BACKLOG_S + self.bundle.engine.budget_ms / 1000
        self.audio = AudioInput(config.audio, open_source, self._on_gap, max_age_s)
        self._latencies = Latencies()
        self._lockout = Lockout(config.state_dir / f"{config.node_id}.lockout", config.verify)
        self._gate = RequestGate()
        self.verifier = Verifier(config.verify, self.bundle, self._lockout, self._latencies, self._respond)
        self._unrecognised = UnrecognisedFolder(config.unrecognised) if config.unrecognised else None
        self._notifier = Notifier()
        self._started_at = time.monotonic()
        self._expired_events = 0
        self._availability: bytes | None = None
        self._reported: tuple[Any, ...] = ()
        self._report_at = 0.0
        memory.settle()
        self._notifier.notify("READY=1")

    @property
    def problem(self) -> str | None:
        """Why the node is offline."""
        return self.bundle.problem or self.audio.problem

    def step(self, longest_nap_s: float = math.inf) -> list[Message]:
        """Wait briefly for something to do, and do it. Returns the events that it gave."""
        self._wait(longest_nap_s)
        self.bundle.poll()
        events = self._hear()
        self.verifier.poll()
        for message in self.link.poll() if self.link else []:
            if request := self._gate.admit(bytes(message.payload), retained=message.retain):
                self.verifier.request(request, audio_flowing=self.audio.flowing)
        self._lockout.poll()
        if not self.verifier.listening:
            self.audio.reopen_if_blank()
        self._report()
        self._give_up_if_never_heard()
        return events

    def close(self) -> None:
        self._notifier.notify("STOPPING=1")
        self.verifier.deny("stopping")
        self.audio.close()
        self.bundle.close()
        if self.link:
            self.link.retain("status", msgspec.json.encode(self.status() | {"state": "offline", "problem": "stopped"}))
            self.link.close()
        if self._unrecognised:
            self._unrecognised.close()

    def status(self) -> Message:
        engine, stream = self.bundle.engine, self.listener.stream
        return {
            "state": "offline" if self.problem else "online",
            "problem": self.problem,
            "time": _timestamp(datetime.now(UTC)),
            "uptime_s": round(time.monotonic() - self._started_at),
            "level_db": round(float(stream.level_db), 1) if self.audio.flowing else None,
            "noise_floor_db": round(float(stream.noise_floor_db), 1) if self.audio.flowing else None,
            "latency_ms": self._latencies.percentiles(),
            "latency_budget_ms": engine.budget_ms,
            "overruns": self._latencies.overruns,
            "effort": engine.effort,
            "heard_s": round(self.audio.heard_s, 1),
            "audio_gaps": self.audio.gaps,
            "dropped_audio_ms": round(1000 * self.audio.dropped_s),
            "dropped_events": self._expired_events + (self.link.dropped if self.link else 0),
            "bundle": engine.recognizer.bundle_id,
            "bundle_error": self.bundle.error,
            "people": len(engine.recognizer.names),
            "reloading": not self.bundle.current(),
            "reloads": self.bundle.reloads,
            "verify": {
                "listening": self.verifier.listening,
                "granted": self.verifier.granted,
                "denied": self.verifier.denied,
                "ignored": self._gate.ignored,
                "locked_for_s": round(self._lockout.remaining_s, 1),
            },
        }

    def _wait(self, longest_nap_s: float) -> None:
        nap_s = 0.0 if self.verifier.listening else min(longest_nap_s, self.listener.slack_s - _WAKE_EARLY_S)
        if self.audio.source and self.audio.flowing:
            self.audio.source.hold(nap_s)
        else:
            nap_s = 0.0
        timeout_s = _POLL_S + max(0.0, min(nap_s, self._report_at - time.monotonic()))
        select.select([each for each in (self.audio.source, self.link and self.link.socket) if each], [], [], timeout_s)

    def _hear(self) -> list[Message]:
        block = self.audio.read()
        if block or not self.audio.flowing:
            self._notifier.feed_watchdog()
        if block:
            self.verifier.hear(block)
            self.audio.dropped_s += self.listener.add(block)
        if not self.bundle.current():
            return []
        if self.listener.recognizer is not self.bundle.engine.recognizer:
            self.listener.switch(self.bundle.engine.recognizer)
            memory.release()
        return [event for decision in self.listener.decide() if (event := self._announce(*decision))]

    def _announce(self, result: Result, block: Block) -> Message | None:
        age_s = time.monotonic() - block.delivered_at
        if age_s > self.config.event_expiry_s:
            self._expired_events += 1
            return None
        event = {
            "event_type": "unknown" if result.speaker is None else "identified",
            "speaker": result.speaker,
            "score": round(result.score, 3),
            "reason": result.reason,
            "id": uuid.uuid4().hex,
            "speech_ms": result.speech_ms,
            **self._stamp(age_s),
            "latency_ms": round(self._latencies.record(block, self.bundle.engine.budget_ms), 2),
        }
        if self.link:
            self.link.send("event", event)
        if self._unrecognised and result.speaker is None:
            self._unrecognised.keep(self.listener.audio_of(result))
        return event

    def _respond(self, response: Message) -> None:
        if self.link:
            self.link.send("response/verify", response | self._stamp(0))

    def _stamp(self, age_s: float) -> Message:
        heard = datetime.now(UTC) - timedelta(seconds=age_s)
        return {
            "time": _timestamp(heard),
            "expires_at": _timestamp(heard + timedelta(seconds=self.config.event_expiry_s)),
            "bundle": self.bundle.engine.recognizer.bundle_id,
        }

    def _on_gap(self) -> None:
        self.verifier.deny("audio_lost")
        self.listener.restart()

    def _report(self) -> None:
        problem = self.problem
        availability = b"offline" if problem else b"online"
        condition = (
            problem,
            self.bundle.error,
            self.bundle.reloads,
            self.verifier.listening,
            bool(self._lockout.remaining_s),
            self.link and self.link.connections,
        )
        if condition != self._reported or time.monotonic() >= self._report_at:
            self._reported, self._report_at = condition, time.monotonic() + self.config.status_interval_s
            self._notifier.notify(f"STATUS={problem or (self.link and self.link.problem) or 'online'}")
            if self.link:
                self.link.retain("status", msgspec.json.encode(self.status()))
        if availability != self._availability:
            if not problem:
                log.info("online, listening for %d people", len(self.listener.recognizer.names))
            elif self.audio.flowing:
                log.warning("%s", problem)
            self._availability = availability
            if self.link:
                self.link.retain("availability", availability)

    def _give_up_if_never_heard(self) -> None:
        """At a terminal a wrong device name should end the command. A service waits for as long as it takes."""
        if self.audio.has_flowed or self.audio.source or self._notifier.supervised:
            return
        if time.monotonic() - self._started_at >= self.config.audio.wait_at_start_s:
            raise AudioError(self.audio.problem)


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
