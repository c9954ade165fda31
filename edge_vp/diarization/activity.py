"""When anyone is talking. The daemon's detector marks the sounds of speech; a turn also takes in its short pauses."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from edge_vp.diarization import NOBODY
from edge_vp.diarization.meeting import runs
from edge_vp.features.frontend import Frames

SURE_LOGIT = 3.0
"""A phrase is speech only if it somewhere reaches these log odds."""
CLEAR_MARGIN, CLEAR_REACH_FRAMES = 1.3, 100
"""Speech counts only near a frame that stands out from the noise almost as well as the clearest fifth around it.

Chairs, breaths and voices from the corridor seldom do.
"""
PHRASE_GAP_FRAMES = 40
SHORTEST_PHRASE_FRAMES = 20
OWN_PAUSE_FRAMES = 110
"""A pause up to this long between one speaker's phrases belongs to the turn."""
MARGIN_FRAMES = 10


def spoken_frames(frames: Frames) -> np.ndarray:
    """The detector's speech in one section, less what is too faint, too short or too doubtful."""
    spoken = np.zeros(frames.size, bool)
    if frames.speech.any():
        clear = frames.speech & (
            frames.share_logit > np.quantile(frames.share_logit[frames.speech], 0.8) - CLEAR_MARGIN
        )
        near_clear = maximum_filter1d(clear, 2 * CLEAR_REACH_FRAMES + 1)
        for rows in phrases(np.flatnonzero(frames.speech & near_clear), PHRASE_GAP_FRAMES):
            spoken[rows] = len(rows) >= SHORTEST_PHRASE_FRAMES and frames.speech_logit[rows].max() >= SURE_LOGIT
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
