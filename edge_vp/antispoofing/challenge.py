"""The spoken challenge: a verification that needs the digits that a lock chose, in the member's voice."""

import re
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from edge_vp.antispoofing.digits import SPECTRUM, STEP_FRAMES, DigitTest, Spans
from edge_vp.antispoofing.fingerprint import local_mean
from edge_vp.audio import SAMPLE_RATE
from edge_vp.errors import EdgeVpError
from edge_vp.features.spectrum import SpectrumStream
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.recognition.result import Result

PHRASE_PATTERN = r"^[0-9]{4,10}\Z"

_HOP = SPECTRUM.hop_ms * SAMPLE_RATE // 1000
# In frames.
_PAUSE, _FINAL_PAUSE, _LOOK_AT_LEAST_EVERY, _LONGEST = 40, 200, 400, 2000
_LEAST_SOUND, _LEAST_ANSWER, _LEAD_IN, _BESIDE_SPEECH, _BESIDE_DIGIT = 30, 100, 30, 15, 3
_LEAST_DIGIT_SOUND = 3
_LEAST_RISE, _SOUND_RANGE = np.log(4), np.log(1000)
_SPEED = 5
"""Seconds of audio decoded for each second pushed. All at once would overrun the latency budget."""


class Challenger:
    """Holds the speech recogniser, and so serves one challenge at a time."""

    def __init__(self) -> None:
        self._digits = DigitTest()

    def verification(self, recognizer: Recognizer, phrase: str, speaker: str | None = None) -> "Challenge":
        if not re.match(PHRASE_PATTERN, phrase):
            raise EdgeVpError(f"{phrase!r} is no phrase; give 4 to 10 digits")
        recognizer.verification(speaker)  # refuses an unknown claim now rather than after the digits
        self._digits.expect(phrase)
        return Challenge(self._digits, recognizer, speaker)


class Challenge:
    """One attempt on 16 kHz mono floats, with exactly one result. The digits are looked for at each pause."""

    def __init__(self, digits: DigitTest, recognizer: Recognizer, claim: str | None) -> None:
        self._digits, self._recognizer, self._claim = digits, recognizer, claim
        self._spectrum = SpectrumStream(SPECTRUM)
        self._audio = [np.empty(0, np.float32)]
        self._mel, self._levels = [np.empty((0, SPECTRUM.bands), np.float32)], np.empty((0, 1), np.float32)
        self._begins = self._looked_until = 0
        self._ended, self._steps_due = False, 0.0
        self._result: Result | None = None
        self._steps = self._run()

    def push(self, samples: np.ndarray) -> Result | None:
        """The result, once there is one."""
        if not self._result:
            mel = self._spectrum.push(samples).mel
            self._audio.append(np.array(samples, np.float32))
            self._mel.append(mel)
            self._levels = np.concatenate([self._levels, mel[:, 4:60].sum(axis=1, keepdims=True) + 1e-20])
            self._steps_due += _SPEED * len(samples) / (STEP_FRAMES * _HOP)
            while self._steps_due >= 1 and not self._result:
                self._steps_due = 0 if next(self._steps, True) else self._steps_due - 1
        return self._result

    def finish(self) -> Result:
        """Decide on what has been heard."""
        self._ended = True
        for _ in self._steps:
            pass
        assert self._result
        return self._result

    def _run(self) -> Iterator[bool | None]:
        """Yields None after a step of work, and True when it waits for audio."""
        while not self._result:
            heard, sound = len(self._levels), self._sound()
            ended, until = self._ended or heard - self._begins >= _LONGEST, sound[-1] if len(sound) else 0
            unseen = (sound > self._looked_until).sum()
            overdue = len(sound) and heard - max(self._looked_until, sound[0]) >= _LOOK_AT_LEAST_EVERY
            if unseen and len(sound) >= _LEAST_SOUND and (ended or overdue or heard - until >= _PAUSE):
                self._looked_until = heard
                self._result = yield from self._look(sound)
            elif ended or (heard - until >= _FINAL_PAUSE and len(sound) >= _LEAST_ANSWER):
                self._result = Result(None, 0.0, "wrong_phrase" if self._looked_until else "no_speech")
            else:
                if heard - until >= _FINAL_PAUSE:  # a knock or a "hello" is no part of the answer
                    self._begins = max(0, heard - _FINAL_PAUSE // 2)
                yield True

    def _sound(self) -> np.ndarray:
        """The frames of the answer that stand above the noise."""
        if len(self._levels) - self._begins < _LEAST_SOUND:
            return np.empty(0, np.intp)
        level = np.log(local_mean(self._levels[self._begins :], 2, 2, 0)[:, 0])
        floor, top = np.sort(level)[[len(level) // 10, -_LEAST_SOUND // 2]]
        return self._begins + np.flatnonzero(level > max((floor + top) / 2, floor + _LEAST_RISE, top - _SOUND_RANGE))

    def _look(self, sound: np.ndarray) -> Generator[None, None, Result | None]:
        first = max(0, sound[0] - _LEAD_IN)
        mel = np.concatenate(self._mel)[first : sound[-1] + _PAUSE]
        speech = slice(max(0, sound[0] - _BESIDE_SPEECH - first), sound[-1] + _BESIDE_SPEECH - first)
        if not (spans := (yield from self._digits.align(mel, speech))):
            return None
        spans = [(int(first + start), int(first + end)) for start, end in spans]
        if np.diff(np.searchsorted(sound, spans)).min() < _LEAST_DIGIT_SOUND:  # one was squeezed into a pause
            return None
        # A verification may grant on its first second, so the digits must pass from both ends.
        half, words = len(spans) // 2, _cut(np.concatenate(self._audio), spans)
        result = yield from self._verify(words, self._claim)
        if result.speaker:
            result = yield from self._verify(words[half:] + words[:half], result.speaker)
        return replace(result, start_s=spans[0][0] * _HOP / SAMPLE_RATE, end_s=spans[-1][1] * _HOP / SAMPLE_RATE)

    def _verify(self, words: list[np.ndarray], claim: str | None) -> Generator[None, None, Result]:
        check = self._recognizer.verification(claim)
        for word in words:
            yield
            if check.push(word):
                break
        yield
        return check.finish()


def _cut(audio: np.ndarray, spans: Spans) -> list[np.ndarray]:
    """Each digit's samples, without what lies in the pauses between them."""
    words, taken = [], 0
    for start, end in spans:
        words.append(audio[max(taken, start - _BESIDE_DIGIT) * _HOP : (end + _BESIDE_DIGIT) * _HOP])
        taken = end + _BESIDE_DIGIT
    return words
