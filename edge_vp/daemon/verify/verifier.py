"""Answering a lock's question: is the person speaking now a member, or the member they claim to be?"""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from edge_vp import Result
from edge_vp.antispoofing.challenge import Challenge, Challenger
from edge_vp.antispoofing.replay import HeardAttempt, ReplayGuard
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.live import Block
from edge_vp.config.settings import VerifySettings
from edge_vp.daemon.bundle_watch import BundleWatch
from edge_vp.daemon.inputs.source import ReopeningSource
from edge_vp.daemon.latency import Latencies
from edge_vp.daemon.loading import LoadedBundle
from edge_vp.daemon.logs import ATTEMPTS, REFUSALS
from edge_vp.daemon.verify.lockout import Lockout
from edge_vp.daemon.verify.requests import Malformed, Request
from edge_vp.errors import ConfigError
from edge_vp.recognition.stream import Verification

# Sound spends up to this long in the card and its driver before it can be given a time.
DRIVER_DELAY_S = 0.1
# A daemon that comes to a closed window later than this was held up, and the visitor may have gone.
MAX_LATENESS_S = 0.5


class _RefusedError(Exception):
    """A reason, and perhaps a remedy, for denying without listening."""


@dataclass
class _Window:
    request: Request
    bundle: LoadedBundle
    check: Verification | Challenge
    audio: HeardAttempt
    opens_at: float
    closes_at: float
    samples_left: int


class Verifier:
    """One listening window at a time, and one call of `respond` a request. `_conclude` is the only way to a grant."""

    def __init__(
        self,
        settings: VerifySettings,
        bundle: BundleWatch,
        sources: Mapping[str, ReopeningSource],
        lockout: Lockout,
        replays: ReplayGuard,
        latencies: Latencies,
        respond: Callable[[dict[str, Any]], None],
    ) -> None:
        self.granted = 0
        self.denied = 0
        self._settings = settings
        self._bundle = bundle
        self._sources = sources
        self._lockout = lockout
        self._replays = replays
        self._latencies = latencies
        self._respond = respond
        self._window: _Window | None = None
        self._challenger: Challenger | None = None
        self._last_granted: _Window | None = None

    @property
    def listening_to(self) -> str | None:
        """The source of the open window."""
        return self._window.request.source if self._window else None

    @property
    def about_to_close(self) -> bool:
        """Whether another decision, begun now, could still be running when the window closes."""
        window = self._window
        return bool(window and window.closes_at - time.monotonic() < window.bundle.effort["worst_ms"] / 1000)

    def request(self, request: Request | Malformed) -> None:
        if isinstance(request, Malformed):
            self._answer(REFUSALS, Request(request.transaction), "bad_request")
            return
        try:
            self._window = self._open(request)
        except _RefusedError as refusal:
            self._answer(REFUSALS, request, *refusal.args)

    def hear(self, source: str, block: Block) -> None:
        # A grant comes early in a sentence, and the rest of it must not be replayable either.
        if (granted := self._last_granted) and source == granted.request.source:
            granted.audio.push(block.samples)
        window = self._window
        if window is None or source != window.request.source:
            return
        too_early = max(0, math.ceil((window.opens_at - block.captured_at) * SAMPLE_RATE))
        samples = block.samples[too_early:][: window.samples_left]
        window.samples_left -= len(samples)
        if not self._still_open(window):
            return
        window.audio.push(samples)
        if result := window.check.push(samples):
            self._conclude(window, result, block.delivered_at)

    def poll(self) -> None:
        window, now = self._window, time.monotonic()
        if window and self._still_open(window) and (not window.samples_left or now > window.closes_at):
            self._conclude(window, window.check.finish(), now, spare_s=MAX_LATENESS_S)

    def deny(self, reason: str, score: float = 0.0) -> None:
        """Close the window, if one is open."""
        if window := self._window:
            self._window = None
            window.audio.close()
            self._lockout.deny(window.request.speaker)
            remedy = self._bundle.remedy if reason == "no_bundle" else None
            self._answer(ATTEMPTS, window.request, reason, remedy, score)

    def close(self) -> None:
        self.deny("stopping")
        if self._last_granted:
            self._last_granted.audio.close()

    def _open(self, request: Request) -> _Window:
        now = time.monotonic()
        source = self._source_for(request)
        if self._window:
            raise _RefusedError("busy")
        bundle = self._bundle.current()
        if bundle is None and not self._bundle.error:
            raise _RefusedError("reloading")
        if bundle is None or self._bundle.remedy:
            raise _RefusedError("no_bundle", self._bundle.remedy)
        if request.speaker is not None and request.speaker not in bundle.recognizer.names:
            raise _RefusedError("unknown_speaker")
        if self._lockout.remaining_s(request.speaker):
            raise _RefusedError("locked_out")
        if not source.flowing:
            raise _RefusedError("no_audio", source.problem)
        check = self._check_for(request, bundle)
        if not (self._replays.ready() and self._lockout.begin(request.speaker)):
            raise _RefusedError("storage_error", "the log names the file; state_dir must be writable")
        timeout_s = request.timeout_s or self._settings.timeout_s
        audio, self._last_granted = self._replays.listen(), None
        return _Window(
            request, bundle, check, audio, now + DRIVER_DELAY_S, now + timeout_s, round(timeout_s * SAMPLE_RATE)
        )

    def _check_for(self, request: Request, bundle: LoadedBundle) -> Verification | Challenge:
        if request.phrase is None:
            return bundle.recognizer.verification(request.speaker)
        try:
            self._challenger = self._challenger or Challenger()  # a node that is never asked spares the memory
        except ConfigError as error:
            raise _RefusedError("bad_request", str(error)) from error
        return self._challenger.verification(bundle.recognizer, request.phrase, request.speaker)

    def _source_for(self, request: Request) -> ReopeningSource:
        """Never a guess among several: a microphone indoors must not open the door."""
        allowed = [self._settings.source] if self._settings.source else list(self._sources)
        if not allowed:
            raise _RefusedError("no_audio", "verify cannot use voice satellites; add an audio section")
        if request.source is None and len(allowed) == 1:
            request.source = allowed[0]
        if request.source not in allowed:
            raise _RefusedError("bad_request", f"give source as one of {', '.join(allowed)}")
        if self._sources[request.source].settings.url and request.phrase is None:
            raise _RefusedError("bad_request", "buffering hides the age of a stream's audio, so it needs a phrase")
        return self._sources[request.source]

    def _still_open(self, window: _Window) -> bool:
        if self._bundle.current() is not window.bundle:
            self.deny(self._bundle.absence)
        elif time.monotonic() > window.closes_at + MAX_LATENESS_S:
            self.deny("timeout")
        return self._window is not None

    def _conclude(self, window: _Window, result: Result, since: float, spare_s: float = 0.0) -> None:
        """`spare_s` is allowed beyond the budget, as the close of a window does at once what was still to do."""
        replayed = result.speaker is not None and window.audio.replayed(result)
        latency_ms = self._latencies.record(since, window.bundle.budget_ms)
        if result.speaker is None:
            self.deny(result.reason, result.score)
        elif window.request.speaker not in (None, result.speaker):
            self.deny("no_match", result.score)
        elif replayed:
            self.deny("replayed", result.score)
        elif self._bundle.current() is not window.bundle:
            self.deny(self._bundle.absence)
        elif latency_ms > window.bundle.budget_ms + 1000 * spare_s:
            self.deny("over_budget", result.score)
        else:
            self._window, self._last_granted = None, window
            self._answer(ATTEMPTS, window.request, "match", None, result.score, result.speaker)
            window.audio.remember(result.speaker)
            self._lockout.grant(window.request.speaker)

    def _answer(
        self,
        log: logging.Logger,
        request: Request,
        reason: str,
        remedy: str | None = None,
        score: float = 0.0,
        speaker: str | None = None,
    ) -> None:
        granted = speaker is not None
        self.granted += granted
        self.denied += not granted
        self._respond(
            {
                "transaction": request.transaction,
                "granted": granted,
                "speaker": speaker,
                "score": round(score, 3),
                "reason": reason,
                "remedy": remedy,
                "source": request.source,
                "phrase": request.phrase,
                "retry_after_s": round(self._lockout.remaining_s(request.speaker), 1),
            }
        )
        log.info(
            "verify %s (claim %.70r, source %.70r, transaction %.140r)%s",
            f"granted to {speaker!r}" if granted else f"denied: {reason}",
            *(request.speaker, request.source, request.transaction),
            f"; {remedy}" if remedy else "",
        )
