"""Answering a lock's question: is the person speaking now a member, or the member they claim to be?"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.microphone import Block
from edge_vp.config.settings import VerifySettings
from edge_vp.daemon.bundle_watch import BundleWatch
from edge_vp.daemon.latency import Latencies
from edge_vp.daemon.lockout import Lockout
from edge_vp.daemon.requests import Malformed, Request, Transaction
from edge_vp.recognition.stream import Verification

# Sound spends up to this long in the card and its driver before it can be given a time.
DRIVER_DELAY_S = 0.1

log = logging.getLogger(__name__)


@dataclass
class _Window:
    request: Request
    check: Verification
    opens_at: float
    closes_at: float
    audio_left_s: float


class Verifier:
    """One listening window at a time, and one call of `respond` a request. `hear` is the only way to a grant."""

    def __init__(
        self,
        settings: VerifySettings,
        bundle: BundleWatch,
        lockout: Lockout,
        latencies: Latencies,
        respond: Callable[[dict[str, Any]], None],
    ) -> None:
        self.granted = 0
        self.denied = 0
        self._settings = settings
        self._bundle = bundle
        self._lockout = lockout
        self._latencies = latencies
        self._respond = respond
        self._window: _Window | None = None

    @property
    def listening(self) -> bool:
        return self._window is not None

    def request(self, request: Request | Malformed, *, audio_flowing: bool) -> None:
        now = time.monotonic()
        if isinstance(request, Malformed):
            return self._answer(request.transaction, "bad_request")
        if refusal := self._refusal(audio_flowing):
            return self._answer(request.transaction, refusal)
        if not self._lockout.begin():
            return self._answer(request.transaction, "storage_error")
        recognizer = self._bundle.engine.recognizer
        if request.speaker is not None and request.speaker not in recognizer.names:
            self._lockout.deny()
            return self._answer(request.transaction, "unknown_speaker")
        timeout_s = request.timeout_s or self._settings.timeout_s
        check = recognizer.verification(request.speaker)
        self._window = _Window(request, check, now + DRIVER_DELAY_S, now + timeout_s, timeout_s)
        return None

    def hear(self, block: Block) -> None:
        self.poll()
        window = self._window
        if window is None:
            return
        too_early = max(0, math.ceil((window.opens_at - block.captured_at) * SAMPLE_RATE))
        samples = block.samples[too_early:]
        window.audio_left_s -= len(samples) / SAMPLE_RATE
        result = window.check.push(samples)
        if result is None:
            return
        budget_ms = self._bundle.engine.budget_ms
        latency_ms = self._latencies.record(block, budget_ms)
        if result.speaker is None:
            self.deny(result.reason, result.score)
        elif window.request.speaker not in (None, result.speaker):
            self.deny("no_match", result.score)
        elif not self._bundle.current():
            self.deny("reloading")
        elif latency_ms > budget_ms:
            self.deny("over_budget", result.score)
        elif time.monotonic() > window.closes_at:
            self.deny("timeout", result.score)
        else:
            self._window = None
            self._answer(window.request.transaction, "match", result.score, result.speaker)
            self._lockout.grant()
            log.info("verify granted to %r", result.speaker)

    def poll(self) -> None:
        window = self._window
        if window is None:
            return
        if not self._bundle.current():
            self.deny("reloading")
        elif window.audio_left_s <= 0 or time.monotonic() > window.closes_at:
            self.deny("no_speech" if window.check.finish().reason == "no_speech" else "timeout")

    def deny(self, reason: str, score: float = 0.0) -> None:
        """Close the window, if one is open."""
        if window := self._window:
            self._window = None
            self._lockout.deny()
            self._answer(window.request.transaction, reason, score)
            log.info("verify denied: %s", reason)

    def _refusal(self, audio_flowing: bool) -> str | None:
        if self._window:
            return "busy"
        if self._lockout.remaining_s:
            return "locked_out"
        if not self._bundle.current():
            return "reloading"
        return None if audio_flowing else "no_audio"

    def _answer(self, transaction: Transaction, reason: str, score: float = 0.0, speaker: str | None = None) -> None:
        granted = speaker is not None
        self.granted += granted
        self.denied += not granted
        self._respond(
            {
                "transaction": transaction,
                "granted": granted,
                "speaker": speaker,
                "score": round(score, 3),
                "reason": reason,
                "retry_after_s": round(self._lockout.remaining_s, 1),
            }
        )
