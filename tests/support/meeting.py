"""Meetings made of the package's synthetic voices."""

from typing import NamedTuple

import numpy as np
from hypothesis import settings

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.demo import CLIPS
from edge_vp.diarization.meeting import Turn
from tests.support.speech import MEMBERS, pause, sentence

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


class Staged(NamedTuple):
    samples: np.ndarray
    truth: list[Turn]

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    def who(self, meeting) -> dict[str, str]:
        """What the meeting calls each voice, in the middle of that voice's first turn."""
        middles = {voice: (start + end) / 2 for start, end, voice in reversed(self.truth)}
        return {voice: next(t.speaker for t in meeting.turns if t.end_s > at) for voice, at in middles.items()}


def stage(*voices: str, long: bool = False) -> Staged:
    """Three sentences each, in a shuffled order. `long` adds the members' enrollment sentences."""
    lines = [(voice, sentence(voice, number)) for voice in voices for number in (1, 2, 3)]
    for voice in (voice for voice in voices if long and voice in MEMBERS):
        lines += [(voice, read_audio(path)) for path in audio_files(CLIPS / "voices" / voice)]
    rng, parts, truth = np.random.default_rng(0), [pause(1.5)], []
    for index in rng.permutation(len(lines)):
        voice, samples = lines[index]
        start_s = sum(map(len, parts)) / SAMPLE_RATE
        truth.append(Turn(start_s, start_s + len(samples) / SAMPLE_RATE, voice))
        parts += [samples, pause(0.3)]
    samples = np.concatenate([*parts, pause(1.5)])
    return Staged(samples + rng.normal(0, 1e-3, len(samples)).astype(np.float32), truth)
