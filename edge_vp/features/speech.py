"""Double-threshold speech detection that follows the noise floor."""

import msgspec
import numpy as np

from edge_vp.features.history import History
from edge_vp.simd import kernel

FLOOR_FRAMES = 300
"""The noise floor is the lowest level among this many frames: longer than anyone talks without a dip."""
SILENCE_DB = -100.0


class SpeechSettings(msgspec.Struct, frozen=True):
    """Speech starts when both upper thresholds are passed, and lasts until a lower one is missed."""

    start_db: float
    stay_db: float
    start_logit: float = 0
    stay_logit: float = 0
    settling_frames: int = 0
    """A recording can begin in mid-word, so at first its lowest level says nothing about the floor."""


class SpeechDetector:
    def __init__(self, settings: SpeechSettings) -> None:
        self._settings = settings
        self._levels = History(FLOOR_FRAMES)
        self._unsettled = settings.settling_frames
        self._speaking = False
        self.floor_db = SILENCE_DB

    def push(self, level_db: np.ndarray, logit: np.ndarray) -> np.ndarray:
        """Which frames are speech, from their levels and their log odds of being speech."""
        if not len(level_db):
            return np.zeros(0, bool)
        # Centibels under a ceiling, as integers: the history then starts out loud, and its minimum vectorises.
        floor_db = _running_minimum(self._levels.extend((100 * level_db - 30000).astype(np.int32))) / 100 + 300
        self.floor_db = float(floor_db[-1])
        floor_db[: self._unsettled] = SILENCE_DB
        self._unsettled = max(0, self._unsettled - len(level_db))
        above, settings = level_db - np.maximum(floor_db, SILENCE_DB), self._settings
        start = (above > settings.start_db) & (logit >= settings.start_logit)
        stay = (above > settings.stay_db) & (logit >= settings.stay_logit)
        speech = _hysteresis(start, stay, self._speaking)
        self._speaking = bool(speech[-1])
        return speech


@kernel()
def _running_minimum(values: np.ndarray) -> np.ndarray:
    out = np.empty(len(values) - FLOOR_FRAMES, np.int32)
    for t in range(len(out)):
        window, lowest = values[t + 1 : t + 1 + FLOOR_FRAMES], np.int32(0)
        for i in range(FLOOR_FRAMES):
            lowest = min(lowest, window[i])
        out[t] = lowest
    return out


@kernel()
def _hysteresis(start: np.ndarray, stay: np.ndarray, speaking: bool) -> np.ndarray:
    speech = np.empty_like(start)
    for t in range(len(start)):
        speaking = start[t] or (speaking and stay[t])
        speech[t] = speaking
    return speech
