"""When anyone is talking. The daemon's detector marks the sounds of speech; a turn also takes in its short pauses."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from edge_vp.diarization import NOBODY
from edge_vp.diarization.meeting import runs
from edge_vp.features.frontend import Frames

LIKELY_LOGIT, SURE_LOGIT = 4.0, 7.5
"""A phrase is speech if its log odds somewhere reach the second, or reach the first and it is clear."""
CLEAR_MARGIN = 0.6
"""A clear phrase stands out from the noise almost as well as the clearest fifth of the speech around it.

Chairs, breaths and voices from the corridor seldom do.
"""
PHRASE_GAP_FRAMES = 30
SYLLABLE_FRAMES = 20
"""Log odds are averaged over this long, and no phrase is shorter."""
LONGEST_NOISE_FRAMES = 120
OWN_PAUSE_FRAMES = 110
"""A pause up to this long between one speaker's phrases belongs to the turn."""
MARGIN_FRAMES = 10


def spoken_frames(frames: Frames) -> np.ndarray:
    """The detector's speech in one section, less what is too faint, too short or too doubtful."""
    spoken = np.zeros(frames.size, bool)
    if frames.speech.any():
        odds, share = speech_odds(frames), uniform_filter1d(frames.share_logit, SYLLABLE_FRAMES)
        clear = np.quantile(share[frames.speech], 0.8) - CLEAR_MARGIN
        for rows in phrases(np.flatnonzero(frames.speech), PHRASE_GAP_FRAMES):
            needed = LIKELY_LOGIT if share[rows].max() > clear else SURE_LOGIT
            spoken[rows] = len(rows) >= SYLLABLE_FRAMES and odds[rows].max() >= needed
    return spoken


def speech_odds(frames: Frames) -> np.ndarray:
    return uniform_filter1d(frames.speech_logit, SYLLABLE_FRAMES)


def phrases(rows: np.ndarray, longest_gap: int) -> list[np.ndarray]:
    return np.split(rows, np.flatnonzero(np.diff(rows) > longest_gap + 1) + 1) if len(rows) else []


def without_noises(labels: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """Sneezes can form a cluster of brief, doubtful sounds. Beside sure speech, it is nobody."""
    kept = labels.copy()
    for label in np.setdiff1d(labels, [NOBODY, *np.unique(labels[sure])]) if sure.any() else ():
        rows = np.flatnonzero(labels == label)
        if max(map(len, phrases(rows, PHRASE_GAP_FRAMES))) <= LONGEST_NOISE_FRAMES:
            kept[rows] = NOBODY
    return kept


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
