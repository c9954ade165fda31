"""Voice commands, from the proxy's thread to the daemon's loop, where they are judged and announced."""

import logging
import os
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from edge_vp import Result
from edge_vp.audio import SAMPLE_RATE
from edge_vp.daemon.bundle_watch import BundleWatch
from edge_vp.daemon.events import Decision, Message, Publisher
from edge_vp.daemon.latency import Latencies
from edge_vp.daemon.loading import LoadedBundle

# The event should reach Home Assistant before the text does, but a slow broker must not hold up the assistant.
MAX_CONFIRMATION_S = 0.1
_NOT_JUDGED = Result(None, 0.0, "no_speech")

log = logging.getLogger(__name__)


@dataclass
class Command:
    samples: np.ndarray | None
    """None if the audio could not be read."""
    started_at: float
    ended_at: float = field(default_factory=time.monotonic)
    transcribed: bool = False
    """Set by the proxy. The event waits for it, so that overlapping commands' events and texts keep one order."""
    announced: Future[Result | None] = field(default_factory=Future)
    """Done once the event is out. None if recognition failed."""
    judged_by: LoadedBundle | None = None
    result: Result | None = None
    latency_ms: float = 0.0


class Commands:
    """`submit` and `release` are for the proxy's thread, and the rest for the loop."""

    def __init__(self, source: str, bundle: BundleWatch, publisher: Publisher, latencies: Latencies) -> None:
        self._source = source
        self._bundle = bundle
        self._publisher = publisher
        self._latencies = latencies
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._submitted: deque[Command] = deque()
        self._open: list[Command] = []
        self._unconfirmed: deque[tuple[float, Command]] = deque()

    @property
    def waiting(self) -> bool:
        return bool(self._open or self._unconfirmed)

    def fileno(self) -> int:
        return self._wake

    def submit(self, command: Command) -> None:
        self._submitted.append(command)
        os.eventfd_write(self._wake, 1)

    def release(self, command: Command) -> None:
        command.transcribed = True
        os.eventfd_write(self._wake, 1)

    def announce(self) -> list[Message]:
        """Judges one command at most, so that a crowd of them cannot keep the loop from its microphones."""
        os.eventfd_write(self._wake, 1)
        os.eventfd_read(self._wake)
        while self._submitted:
            self._open.append(self._submitted.popleft())
        if not self._open:
            return []
        bundle = self._bundle.current()
        unjudged = [command for command in self._open if command.judged_by is not bundle]
        if unjudged:
            self._judge(unjudged[0], bundle)
            os.eventfd_write(self._wake, 1)
        events, current, commands, self._open = [], self._bundle.current(), self._open, []
        for command in commands:
            if not (command.transcribed and command.judged_by is current):
                self._open.append(command)
            elif event := self._publish(command):
                events.append(event)
        return events

    def confirm(self, delivered: bool) -> None:
        """`delivered` says that the broker has every event so far."""
        while self._unconfirmed and (delivered or time.monotonic() > self._unconfirmed[0][0]):
            command = self._unconfirmed.popleft()[1]
            command.announced.set_result(command.result)

    def close(self) -> None:
        os.close(self._wake)

    def _judge(self, command: Command, bundle: LoadedBundle | None) -> None:
        command.judged_by, command.result = bundle, None
        if bundle and command.samples is not None:
            try:
                command.result = bundle.recognizer.identify(command.samples, SAMPLE_RATE)
            except Exception as error:  # noqa: BLE001 (the assistant must work whatever happens to recognition)
                log.error("a voice command could not be judged: %r", error)
            command.latency_ms = self._latencies.record(command.ended_at, bundle.budget_ms)

    def _publish(self, command: Command) -> Message | None:
        """Even a failure is announced, or the command would be put down to whoever spoke before."""
        failure = None if command.result else "error" if command.judged_by else self._bundle.absence
        now, result = time.monotonic(), command.result or _NOT_JUDGED
        decision = Decision(
            result, self._source, command.started_at, now, command.latency_ms, lambda: np.asarray(command.samples)
        )
        self._unconfirmed.append((now + MAX_CONFIRMATION_S, command))
        return self._publisher.event(decision, failure)
