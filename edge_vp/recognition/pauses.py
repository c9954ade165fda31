"""Where the nearest talker's phrases begin and end. Speech far below theirs, such as a television's, is a pause."""

from enum import IntEnum

import numpy as np

from edge_vp.compute.kernel import kernel
from edge_vp.features.frontend import Frames

SHORT_PAUSE_S = 0.3
"""Another person may take over after this."""
LONGEST_S = 20.0
"""Sparse sounds cannot hold an attempt open for longer than this."""
_BACKGROUND, _ONSET = 10 ** (-9 / 10), 10 ** (14 / 10)
"""Relative to the talker's mean power: below the one is not them, and above the other is someone nearer."""
_FIRST, _LATEST, _POWER, _FRAMES, _RESTING = range(5)
_SILENCE = (-1.0, -1.0, 0.0, 0.0, 0.0)


class Stop(IntEnum):
    BLOCK_ENDS = 0
    ENOUGH_SPEECH = 1
    ONSET = 2
    SHORT_PAUSE = 3
    PAUSE = 4
    TOO_LONG = 5


class Pauses:
    def __init__(self, hop_s: float, pause_s: float) -> None:
        self._short, self._long, self._longest = (round(s / hop_s) for s in (SHORT_PAUSE_S, pause_s, LONGEST_S))
        self._state = np.array(_SILENCE)

    def carry_on(self, frame: int) -> None:
        """Count the length of an attempt from here."""
        self._state[_FIRST] = frame

    def scan(self, frames: Frames, first_frame: int, start: int, wanted: int) -> tuple[np.ndarray, int, Stop]:
        """From row `start` on: up to `wanted` rows of speech, the first row not gone through, and why it stopped."""
        limits = self._short, self._long, self._longest
        rows, end, stop = _scan(frames.speech, frames.level_db, first_frame, start, wanted, self._state, *limits)
        if stop == Stop.PAUSE:
            self._state[:] = _SILENCE
        return rows, end, Stop(stop)

    def due_at(self, frames: int) -> tuple[int, int]:
        """Having gone through this many frames, the fewest that could bring a short pause, and the end."""
        first, latest, _, _, resting = self._state.tolist()
        if first < 0:
            first = latest = frames
        short = (frames if resting else int(latest)) + self._short + 1
        return short, min(int(latest) + self._long + 1, int(first) + self._longest)


@kernel()
def _scan(
    speech: np.ndarray,
    level_db: np.ndarray,
    first_frame: int,
    start: int,
    wanted: int,
    state: np.ndarray,
    short: int,
    long: int,
    longest: int,
) -> tuple[np.ndarray, int, int]:
    rows, taken = np.empty(wanted, np.intp), 0
    for row in range(start, len(speech) + 1):
        frame = first_frame + row
        if state[_FIRST] >= 0:
            if frame - state[_LATEST] > long:
                return rows[:taken], row, Stop.PAUSE.value
            if frame - state[_FIRST] >= longest:
                return rows[:taken], row, Stop.TOO_LONG.value
            if frame - state[_LATEST] > short and not state[_RESTING]:
                state[_RESTING] = 1
                return rows[:taken], row, Stop.SHORT_PAUSE.value
        if row == len(speech) or not speech[row]:
            continue
        power, usual = 10.0 ** (level_db[row] / 10), state[_POWER] / max(state[_FRAMES], 1)
        if state[_FRAMES] > short and power > _ONSET * usual:
            state[_POWER] = state[_FRAMES] = 0
            return rows[:taken], row, Stop.ONSET.value
        if power > _BACKGROUND * usual:
            state[_POWER] += power
            state[_FRAMES] += 1
            state[_LATEST], state[_RESTING] = frame, 0
            if state[_FIRST] < 0:
                state[_FIRST] = frame
        if not state[_RESTING]:
            rows[taken] = row
            taken += 1
            if taken == wanted:
                return rows, row + 1, Stop.ENOUGH_SPEECH.value
    return rows[:taken], len(speech), Stop.BLOCK_ENDS.value
