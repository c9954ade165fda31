"""Varied speech from the training speakers, on which the back ends are fitted."""

from collections.abc import Iterator

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.features.frontend import FrontEnd
from edge_vp.features.spectrum import mel_power
from edge_vp.training import augmentation
from tools.training.corpus import Corpus
from tools.training.crops import speech_of

_CLIP = 5 * SAMPLE_RATE // 2
_HZ = np.linspace(0, 8000, 257)
_ODDS = {"commands": 0.1, "ocean": 3, "libri": 3, "cv13": 2}
"""Against 1 for the other sources. Speech Commands has single words, and speechocean the only children."""


def varied_speech(corpus: Corpus, front_end: FrontEnd, speakers: int, clips: int) -> Iterator[list[np.ndarray]]:
    """For each speaker, the band powers of clips from all over their speech, each through a channel of its own."""
    rng, everyone, noises = np.random.default_rng(0), corpus.speakers("train"), corpus.noises("train")
    odds = np.array([_ODDS.get(speaker.group, 1) for speaker in everyone])

    def heard(samples: np.ndarray) -> np.ndarray:
        if (draw := rng.random()) < 0.5:
            return augmentation.corrupt(rng, samples, noises)
        if draw < 0.7:
            return augmentation.convolve(
                samples, augmentation.reverberation(rng, 0.1, 30), augmentation.microphone_db(rng, _HZ)
            )
        return samples

    for index in rng.choice(len(everyone), len(everyone), replace=False, p=odds / odds.sum()):
        speech = speech_of(front_end, everyone[index]).astype(np.float32) / 32768
        if len(speech) >= 2 * _CLIP:
            speakers -= 1
            starts = np.linspace(0, len(speech) - _CLIP, clips).astype(int)
            yield [mel_power(heard(speech[start : start + _CLIP]), front_end.spectrum) for start in starts]
        if not speakers:
            return
