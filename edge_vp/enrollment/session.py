"""Someone reads sentences aloud. Each is one take, which is kept or dropped when they pause."""

from itertools import cycle

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.live import Block
from edge_vp.enrollment.advice import LOUDER, MUTED, REMEDIES, Levels
from edge_vp.enrollment.sentences import SENTENCES
from edge_vp.errors import EnrollmentError
from edge_vp.features.frontend import Frames, FrameStream
from edge_vp.recognition.evidence import MOST_SPEECH_S
from edge_vp.recognition.quality import Quality
from edge_vp.recognition.recognizer import Recognizer

PATIENCE_S = 20
"""The session ends after this long without speech."""
LONGEST_STRUGGLE_S = 90
"""And after this long without a good take."""
_PAUSE_S = 0.6
_STEP_SAMPLES = SAMPLE_RATE // 10
"""A longer block could hide a pause."""
_SENTENCE_S = 2.0
"""With less speech than this, a pause is taken for a comma unless it is long."""
_LONG_PAUSE_S = 2.0
_LEAD_IN_S = 1.0
_HINT_AFTER_S = 8
_FINDINGS = {"clipped": "clipped", "too_noisy": "too noisy", "narrowband": "muffled"}


class RecordingSession:
    """Time is counted in audio, so it behaves the same however fast the blocks come."""

    def __init__(self, recognizer: Recognizer, name: str, target_s: float) -> None:
        self.name, self.target_s = name, target_s
        self.advice = ""
        self.speaking = False
        self.takes: list[np.ndarray] = []
        self._recognizer = recognizer
        self._stream = FrameStream(recognizer.bundle.background.front_end)
        self._sentences = cycle(SENTENCES)
        self.sentence = next(self._sentences)
        self._kept_s = self._quiet_s = self._since_kept_s = 0.0
        self._dropped = False
        self._begin_take()

    @property
    def level_db(self) -> float:
        return self._stream.level_db

    @property
    def speech_s(self) -> float:
        """Usable speech, counting the open take for as long as it is sound."""
        return self._kept_s + (0 if self._quality.fault() in _FINDINGS else self._quality.speech_s)

    @property
    def over(self) -> bool:
        return self._kept_s >= self.target_s or self._quiet_s > PATIENCE_S or self._since_kept_s > LONGEST_STRUGGLE_S

    def hear(self, block: Block) -> None:
        for start in range(0, len(block.samples), _STEP_SAMPLES):
            if not self.over:
                self._step(block._replace(samples=block.samples[start : start + _STEP_SAMPLES]))
        if block.last and not self.over:  # a satellite cuts the pause short, and its next command does not follow on
            self._judge_take()
            self._begin_take()
            self._stream, self._quiet_s = FrameStream(self._recognizer.bundle.background.front_end), 0.0

    def _step(self, block: Block) -> None:
        frames = self._stream.push(block.samples)
        self._heard.append((block.samples, frames))
        self._since_kept_s += block.seconds
        if frames.size:
            self.speaking = bool(frames.speech[-1])
        if frames.speech.any():
            self._quality.add(frames.spoken())
            if self._quiet_s > _HINT_AFTER_S and not self._dropped:
                self.advice = ""
            self._quiet_s = 0.0
        else:
            self._quiet_s += block.seconds
        speech_s = self._quality.speech_s
        if not speech_s:
            self._wait(block)
        elif speech_s >= MOST_SPEECH_S or self._quiet_s >= (_PAUSE_S if speech_s >= _SENTENCE_S else _LONG_PAUSE_S):
            self._judge_take()
            self._begin_take()

    def recording(self) -> np.ndarray:
        """The kept takes. Someone who stops past half way has said enough."""
        if self._kept_s < self.target_s / 2:
            raise EnrollmentError(
                f"heard {self._kept_s:.0f} of {self.target_s:g} s of usable speech, so nothing was changed. "
                f"{self.advice or 'Read whole sentences, somewhere quiet.'}"
            )
        return np.concatenate(self.takes)

    def _begin_take(self) -> None:
        self._heard: list[tuple[np.ndarray, Frames]] = []
        self._quality = Quality(self._recognizer.bundle.background.front_end)

    def _wait(self, block: Block) -> None:
        while sum(len(samples) for samples, _ in self._heard[1:]) >= _LEAD_IN_S * SAMPLE_RATE:
            del self._heard[0]
        if self._quiet_s > _HINT_AFTER_S and not self._dropped:
            self.advice = f"The microphone is silent: {MUTED}." if block.blank else f"No speech is heard: {LOUDER}."

    def _judge_take(self) -> None:
        fault = self._quality.fault()
        if fault in _FINDINGS:
            self._dropped = True
            self.advice = f"That was {_FINDINGS[fault]} and is left out: {REMEDIES[fault]}."
        if fault:
            return
        samples, frames = zip(*self._heard, strict=True)
        self.takes.append(np.concatenate(samples))
        self._kept_s += self._quality.speech_s
        self._dropped, self._since_kept_s = False, 0.0
        self.advice = self._advice_on(self.takes[-1], Levels.of(Frames.join(frames)))
        self.sentence = next(self._sentences)

    def _advice_on(self, take: np.ndarray, levels: Levels) -> str:
        speaker = self._recognizer.identify(take, SAMPLE_RATE).speaker
        if speaker not in (None, self.name):
            return f"That sounds like {speaker}, who is already enrolled. If it is them, press Ctrl-C."
        if levels.too_quiet:
            return f"That was very quiet: {LOUDER}."
        return f"It is noisy here: {REMEDIES['too_noisy']}." if levels.noisy else ""
