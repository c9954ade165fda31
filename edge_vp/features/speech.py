"""Double-threshold speech detection that follows the noise floor."""

import msgspec
import numpy as np

from edge_vp.compute.kernel import kernel
from edge_vp.features.history import extend

FLOOR_FRAMES = 300
"""The noise floor is the lowest level among this many frames: longer than anyone talks without a dip."""
SILENCE_DB = -100.0
_CEILING_DB = 300


class SpeechSettings(msgspec.Struct, frozen=True):
    """Speech starts when both upper thresholds are passed, and lasts until a lower one is missed."""

    start_db: float
    stay_db: float
    start_logit: float = 0
    stay_logit: float = 0
    settling_frames: int = 0
    """A recording can begin in mid-word, so at first its lowest level says nothing about the floor."""


class VoiceActivity:
    def __init__(self, settings: SpeechSettings) -> None:
        self._thresholds = tuple(
            map(float, (settings.start_db, settings.stay_db, settings.start_logit, settings.stay_logit))
        )
        self._levels = np.zeros(FLOOR_FRAMES, np.int32)
        self._unsettled = settings.settling_frames
        self._speaking = False
        self.floor_db = SILENCE_DB

    def push(self, level_db: np.ndarray, logit: np.ndarray) -> np.ndarray:
        """Which frames are speech, from their levels and their log odds of being speech."""
        speech, self._speaking, self.floor_db = _detect(
            level_db, logit, self._levels, self._unsettled, self._speaking, self.floor_db, *self._thresholds
        )
        self._unsettled = max(0, self._unsettled - len(level_db))
        return speech


@kernel()
def _detect(
    level_db: np.ndarray,
    logit: np.ndarray,
    past: np.ndarray,
    unsettled: int,
    speaking: bool,
    floor_db: float,
    start_db: float,
    stay_db: float,
    start_logit: float,
    stay_logit: float,
) -> tuple[np.ndarray, bool, float]:
    # Centibels under a ceiling, as integers: the history then starts out loud, and its minimum vectorises.
    levels = np.empty(len(level_db), np.int32)
    for t in range(len(level_db)):
        levels[t] = 100 * (level_db[t] - _CEILING_DB)
    levels, speech = extend(past, levels), np.empty(len(level_db), np.bool_)
    for t in range(len(level_db)):
        window, lowest = levels[t + 1 : t + 1 + FLOOR_FRAMES], np.int32(0)
        for i in range(FLOOR_FRAMES):
            lowest = min(lowest, window[i])
        floor_db = lowest / 100 + _CEILING_DB
        above = level_db[t] - (SILENCE_DB if t < unsettled else max(floor_db, SILENCE_DB))
        starts, stays = above > start_db and logit[t] >= start_logit, above > stay_db and logit[t] >= stay_logit
        speech[t] = speaking = starts or (speaking and stays)
    return speech, speaking, floor_db
