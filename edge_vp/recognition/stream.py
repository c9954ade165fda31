"""Decisions on audio that arrives block by block."""

import numpy as np
from numpy.typing import ArrayLike

from edge_vp.audio import SAMPLE_RATE
from edge_vp.recognition.attempt import Attempt, Look
from edge_vp.recognition.ear import Ear, Heard
from edge_vp.recognition.judge import Judge
from edge_vp.recognition.result import Result

STRETCH_PAUSE_S = 0.8
VERIFY_PAUSE_S = 1.5
_HOPELESS_MS, _HOPELESS_SCORE = 3000, 1.5
"""With this much speech and no better score, listening on would not name anyone."""
_GONE_MS, _GONE_SCORE = 2000, 1.5
"""With this much speech and no better score, the person who was announced is not the one talking."""


class Stream:
    """Gives one result for each stretch of speech, and another whenever the speaker changes within it."""

    def __init__(self, judge: Judge, sample_rate: int) -> None:
        self._judge = judge
        self._ear = Ear(judge.bundle.background.front_end, sample_rate)
        self._announced: Result | None = None
        self._attempt = self._new_attempt()
        self._speaking = False

    @property
    def speaking(self) -> bool:
        self._catch_up()
        return self._speaking

    @property
    def level_db(self) -> float:
        self._catch_up()
        return self._ear.front_end.level_db

    @property
    def noise_floor_db(self) -> float:
        self._catch_up()
        return self._ear.front_end.noise_floor_db

    @property
    def open_since_s(self) -> float | None:
        """When the speech that has not been announced began."""
        self._catch_up()
        evidence = self._attempt.evidence
        return evidence.start_s if evidence.quality.frames and not self._announced else None

    @property
    def slack_s(self) -> float:
        """No result can come before this much more audio has."""
        self._catch_up()
        return self._ear.samples_before(self._due_at) / SAMPLE_RATE

    def push(self, samples: ArrayLike) -> list[Result]:
        return self._hear(self._ear.push(samples, needed_at=self._due_at))

    def flush(self) -> list[Result]:
        """End the stream, deciding on what is open."""
        results = self._hear(self._ear.push(np.empty(0, np.float32), last=True))
        return results + self._follow(Look(self._attempt.standing(), True, True))

    def peek(self) -> Result:
        """How the open attempt stands. This is for display: acting on it would add false accepts."""
        self._catch_up()
        return self._attempt.standing(early=True)

    @property
    def _due_at(self) -> int:
        return self._attempt.due_at(self._ear.frames)

    def _catch_up(self) -> None:
        """Audio is held only while it can give no result, so none is lost here."""
        self._hear(self._ear.release())

    def _hear(self, blocks: Heard) -> list[Result]:
        results = []
        for frames, first_frame in blocks:
            if frames.size:
                self._speaking = bool(frames.speech[-1])
            row = 0
            while row < frames.size:
                row, look = self._attempt.hear(frames, first_frame, row)
                if look:
                    results += self._follow(look, first_frame + row - 1)
        return results

    def _new_attempt(self, after_frame: int | None = None) -> Attempt:
        speaker = self._announced and self._announced.speaker
        also = self._judge.names.index(speaker) if speaker else None
        return Attempt(self._judge, self._judge.bundle.rates.event, STRETCH_PAUSE_S, also=also, after_frame=after_frame)

    def _follow(self, look: Look, frame: int = 0) -> list[Result]:
        result = look.result
        hopeless = result.reason == "no_match" and result.speech_ms >= _HOPELESS_MS and result.score < _HOPELESS_SCORE
        if not (result.speaker or look.last or hopeless):
            return []
        is_news = self._is_news(result)
        if is_news:
            self._announced = result
        if look.paused:
            self._announced = None
        self._attempt = self._new_attempt(None if look.paused else frame)
        return [result] if is_news else []

    def _is_news(self, result: Result) -> bool:
        if result.reason == "no_speech" or self._announced is None:
            return result.reason != "no_speech"
        previous = self._announced.speaker
        if result.speaker or not previous:
            return result.speaker != previous
        # The unsure end of someone's own sentence is not a new speaker.
        return result.speech_ms >= _GONE_MS and result.scores.get(previous, _GONE_SCORE) < _GONE_SCORE


class Verification:
    """One attempt at the stricter rate, with exactly one result."""

    def __init__(self, judge: Judge, claim: int | None, sample_rate: int) -> None:
        self._ear = Ear(judge.bundle.background.front_end, sample_rate)
        self._start = lambda: Attempt(judge, judge.bundle.rates.verify, VERIFY_PAUSE_S, claim=claim)
        self._attempt = self._start()
        self._result: Result | None = None

    def push(self, samples: ArrayLike) -> Result | None:
        """The result, once there is one."""
        if not self._result:
            self._hear(self._ear.push(samples, needed_at=self._attempt.due_at(self._ear.frames)))
        return self._result

    def finish(self) -> Result:
        """Decide on what has been heard."""
        self._hear(self._ear.release())
        self._result = self._result or self._attempt.standing()
        return self._result

    def _hear(self, blocks: Heard) -> None:
        for frames, first_frame in blocks:
            row = 0
            while row < frames.size and not self._result:
                row, look = self._attempt.hear(frames, first_frame, row)
                if look and look.paused and look.result.reason == "no_speech":
                    self._attempt = self._start()  # a knock or a cough was never scored, so it costs no attempt
                elif look and (look.result.speaker or look.last):
                    self._result = look.result
