"""One attempt in a stream: evidence gathers, and is looked at whenever there is a set amount of it."""

from typing import NamedTuple

from edge_vp.features.frontend import Frames
from edge_vp.recognition.evidence import LEAST_SOUND_S, MOST_SPEECH_S, Evidence
from edge_vp.recognition.judge import EARLY_SHARE, Judge
from edge_vp.recognition.result import Result

LOOKS_S = (1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, MOST_SPEECH_S)
LONGEST_S = 20.0
"""Sparse sounds cannot hold an attempt open for longer than this."""


class Look(NamedTuple):
    result: Result
    last: bool
    """The attempt takes no more evidence."""
    paused: bool
    """It ended because the speech did."""


class Attempt:
    def __init__(
        self,
        judge: Judge,
        rate: float,
        pause_s: float,
        *,
        claim: int | None = None,
        also: int | None = None,
        after_frame: int | None = None,
    ) -> None:
        """It opens with the first speech, or at `after_frame` when it carries on from another attempt."""
        self._judge, self._rate, self._claim, self._also = judge, rate, claim, also
        hop_s = judge.bundle.background.front_end.hop_s
        self._pause, self._longest = round(pause_s / hop_s), round(LONGEST_S / hop_s)
        self._looks = list(LOOKS_S)
        self._first = self._latest = -1 if after_frame is None else after_frame
        self.evidence = Evidence(judge.summariser)

    def hear(self, frames: Frames, first_frame: int, start: int) -> tuple[int, Look | None]:
        """Take a block from row `start` up to the next look. Returns the first row not taken, and that look."""
        wanted = self.evidence.room_for(self._looks[0])
        rows = start + frames.speech[start:].nonzero()[0][:wanted]
        if self._first < 0:
            if not len(rows):
                return frames.size, None
            self._first = self._latest = first_frame + int(rows[0])
        latest, too_long = self._latest - first_frame, self._first + self._longest - first_frame
        taken = 0
        for row in rows.tolist():
            if row - latest > self._pause or row >= too_long:
                break
            latest, taken = row, taken + 1
        self.evidence.add(frames, rows[:taken], first_frame)
        self._latest = first_frame + latest
        if taken == wanted:
            self._looks.pop(0)
            return latest + 1, Look(self.standing(early=bool(self._looks)), not self._looks, False)
        pause_ends = latest + self._pause + 1
        if (ends := min(pause_ends, too_long)) <= frames.size:
            return max(ends, start), Look(self.standing(), True, ends == pause_ends)
        return frames.size, None

    def due_at(self, frames: int) -> int:
        """Having heard this many frames, the fewest with which a look could find anything but `no_speech`."""
        by_speech = frames + self.evidence.room_for(self._looks[0])
        if self._first < 0:
            return min(by_speech, frames + self.evidence.room_for(LEAST_SOUND_S) + self._pause)
        return min(by_speech, self._latest + self._pause + 1, self._first + self._longest)

    def standing(self, *, early: bool = False) -> Result:
        rate = self._rate * (EARLY_SHARE if early else 1)
        return self._judge.decide(self.evidence, rate, claim=self._claim, also=self._also)
