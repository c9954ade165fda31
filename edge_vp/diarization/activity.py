"""When anyone is talking. The daemon's detector marks the sounds of speech; a turn also takes in its short pauses."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from edge_vp.diarization import NOBODY
from edge_vp.diarization.meeting import runs
from edge_vp.features.frontend import Frames

SURE_LOGIT = 3.5
"""A phrase is speech only if it somewhere reaches these log odds. Chairs, breaths and paper seldom do."""
PHRASE_GAP_FRAMES = 20
SHORTEST_PHRASE_FRAMES = 20
OWN_PAUSE_FRAMES = 110
"""A pause up to this long between one speaker's phrases belongs to the turn."""
MARGIN_FRAMES = 10


class Activity(NamedTuple):
    speech: np.ndarray
    logit: np.ndarray

    @classmethod
    def of(cls, frames: Frames) -> Self:
        return cls(frames.speech.copy(), frames.speech_logit.copy())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def spoken(self) -> np.ndarray:
        """(frames,) the detector's speech, less the phrases that are too short or too doubtful."""
        spoken = np.zeros_like(self.speech)
        for rows in phrases(np.flatnonzero(self.speech), PHRASE_GAP_FRAMES):
            spoken[rows] = len(rows) >= SHORTEST_PHRASE_FRAMES and self.logit[rows].max() >= SURE_LOGIT
        return spoken


def phrases(rows: np.ndarray, longest_gap: int) -> list[np.ndarray]:
    return np.split(rows, np.flatnonzero(np.diff(rows) > longest_gap + 1) + 1) if len(rows) else []


def with_pauses(labels: np.ndarray) -> np.ndarray:
    """Labels of spoken frames, extended over each speaker's own pauses and a little into the others."""
    filled = labels.copy()
    for start, end in runs(labels):
        if labels[start] != NOBODY:
            continue
        before, after = labels[start - 1] if start else NOBODY, labels[end] if end < len(labels) else NOBODY
        middle = (start + end) // 2
        reach = end - start if before == after and end - start <= OWN_PAUSE_FRAMES else MARGIN_FRAMES
        filled[start : min(middle, start + reach)] = before
        filled[max(middle, end - reach) : end] = after
    return filled
