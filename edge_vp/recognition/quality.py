"""How much speech there is, how clearly it is heard, and whether it is good enough to judge."""

import math
from functools import cache
from operator import add
from typing import NamedTuple

import numpy as np

from edge_vp.compute.kernel import kernel
from edge_vp.features.frontend import Frames, FrontEnd
from edge_vp.features.spectrum import band_centres
from edge_vp.recognition.result import Reason

LEAST_SOUND_S = 0.5
"""Less than this is a cough or a bark, not an attempt."""
LEAST_SPEECH_S = 0.7
_LEAST_SPEECH_LOGIT = 2.5
_LEAST_SNR = -0.8
_MOST_CLIPPED = 0.25
_NARROWBAND_DB = -32
"""Telephone speech has this much less power above 4.5 kHz than below 3.4 kHz."""


@cache
def _telephone_edges(bands: int) -> list[int]:
    return np.searchsorted(band_centres(bands), [3400, 4500]).tolist()


class _Sums(NamedTuple):
    clipped: int = 0
    speech_logits: float = 0.0
    share_logits: float = 0.0
    bass: float = 0.0
    treble: float = 0.0


class Quality:
    """Running sums over speech frames."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self.frames = 0
        self._edges = _telephone_edges(self._front_end.spectrum.bands)
        self._sums = _Sums()

    def add(self, spoken: Frames) -> None:
        self.frames += spoken.size
        columns = spoken.clipped, spoken.speech_logit, spoken.share_logit, spoken.mel
        self._sums = _Sums(*map(add, self._sums, _add_up(*columns, *self._edges)))

    @property
    def speech_s(self) -> float:
        return round(self.frames * self._front_end.hop_s, 6)

    @property
    def snr(self) -> float:
        """The mean log odds that a band holds more speech than noise."""
        return self._sums.share_logits / max(1, self.frames)

    @property
    def narrowband(self) -> bool:
        return 10 * math.log10((self._sums.treble + 1e-20) / (self._sums.bass + 1e-20)) < _NARROWBAND_DB

    def fault(self) -> Reason | None:
        """Why nobody may be named from this speech."""
        judged = self._front_end.detector is not None
        if self.speech_s < LEAST_SOUND_S or (judged and self._sums.speech_logits < _LEAST_SPEECH_LOGIT * self.frames):
            return "no_speech"
        if self.speech_s < LEAST_SPEECH_S:
            return "too_short"
        if self._sums.clipped > _MOST_CLIPPED * self.frames:
            return "clipped"
        if self.narrowband and not self._front_end.takes_narrowband:
            return "narrowband"
        return "too_noisy" if self.snr < _LEAST_SNR else None


@kernel()
def _add_up(
    clipped: np.ndarray,
    speech_logit: np.ndarray,
    share_logit: np.ndarray,
    mel: np.ndarray,
    bass_ends: int,
    treble_starts: int,
) -> tuple[int, float, float, float, float]:
    clips, speech, share, bass, treble = 0, 0.0, 0.0, 0.0, 0.0
    for t in range(len(mel)):
        clips, speech, share = clips + clipped[t], speech + speech_logit[t], share + share_logit[t]
        for band in range(bass_ends):
            bass += mel[t, band]
        for band in range(np.uintp(treble_starts), np.uintp(mel.shape[1])):
            treble += mel[t, band]
    return clips, speech, share, bass / bass_ends, treble / (mel.shape[1] - treble_starts)
