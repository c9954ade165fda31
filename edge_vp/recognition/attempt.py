"""One attempt in a stream: evidence gathers, and is looked at whenever there is a set amount of it or a pause."""

from typing import NamedTuple

from edge_vp.features.frontend import Frames
from edge_vp.recognition.decision import decide
from edge_vp.recognition.evidence import MOST_SPEECH_S, Evidence
from edge_vp.recognition.pauses import Pauses, Stop
from edge_vp.recognition.quality import LEAST_SOUND_S, LEAST_SPEECH_S
from edge_vp.recognition.result import Result
from edge_vp.recognition.scorer import Scorer

LOOKS_S = (1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, MOST_SPEECH_S)
LATER_SHARE = 0.25
"""Of the false-accept rate, for judging again speech that has already had its chance."""


class Look(NamedTuple):
    result: Result
    stop: Stop
    last: bool
    """The attempt takes no more evidence."""


class _Window:
    """Evidence from some moment on, with the looks still to come."""

    def __init__(self, evidence: Evidence, rate: float) -> None:
        self.evidence, self.rate, self.looks = evidence, rate, list(LOOKS_S)
        self.wanted = evidence.room_for(LOOKS_S[0])
        """Frames of speech until the next look."""
        self.judged: tuple[tuple[int, float], Result] | None = None


class Attempt:
    """With `phrases`, the latest phrase is also judged alone, since it may be someone else's."""

    def __init__(
        self,
        scorer: Scorer,
        rate: float,
        pauses: Pauses,
        *,
        claim: int | None = None,
        also: int | None = None,
        phrases: bool = False,
    ) -> None:
        self._scorer, self._claim, self._also, self._phrases = scorer, claim, also, phrases
        self._pauses = pauses
        self.evidence = scorer.new_evidence()
        self._windows = [_Window(self.evidence, rate)]

    def hear(self, frames: Frames, first_frame: int, start: int) -> tuple[int, Look | None]:
        """Take a block from row `start` up to the next look. Returns the first row not taken, and that look."""
        rows, end, stop = self._pauses.scan(frames, first_frame, start, min(w.wanted for w in self._windows))
        for window in self._windows:
            window.evidence.add(frames, rows, first_frame)
            window.wanted -= len(rows)
        return end, None if stop == Stop.BLOCK_ENDS else self._look(stop)

    def due_at(self, frames: int) -> int:
        """Having heard this many frames, the fewest with which a look could find anything but `no_speech`."""
        short_pause, end = self._pauses.due_at(frames)
        short_pause = max(short_pause, frames + self.evidence.room_for(LEAST_SPEECH_S))
        end = max(end, frames + self.evidence.room_for(LEAST_SOUND_S))
        return min(frames + min(window.wanted for window in self._windows), short_pause, end)

    def standing(self, *, early: bool = False) -> Result:
        return self._decide(self._windows, early)

    def _look(self, stop: Stop) -> Look | None:
        whole = self._windows[0]
        if stop == Stop.ENOUGH_SPEECH:
            due = [window for window in self._windows if not window.wanted]
            for window in due:
                window.looks.pop(0)
                window.wanted = window.evidence.room_for(*window.looks[:1])
            return Look(self._decide(due, early=bool(whole.looks)), stop, not whole.looks)
        if stop in (Stop.PAUSE, Stop.TOO_LONG):
            return Look(self.standing(), stop, True)
        look = None
        if stop == Stop.SHORT_PAUSE:
            fault = self.evidence.quality.fault()
            look = Look(
                Result(None, 0.0, fault) if fault and len(self._windows) == 1 else self.standing(early=True),
                stop,
                False,
            )
        if self._phrases and self.evidence.room_for(LEAST_SOUND_S) <= 0:
            self._windows = [whole, _Window(self._scorer.new_evidence(), LATER_SHARE * whole.rate)]
        return look

    def _decide(self, windows: list[_Window], early: bool) -> Result:
        """The first window's result, unless the phrase names someone: theirs is then the voice being heard."""
        share = self._scorer.rule.early_share if early else 1
        for phrase in windows[1:]:
            if not phrase.evidence.quality.fault() and (result := self._result(phrase, share)).speaker:
                return result
        return self._result(windows[0], share)

    def _result(self, window: _Window, share: float) -> Result:
        """A pause brings a second look at the same evidence."""
        state = window.evidence.quality.frames, share
        if not window.judged or window.judged[0] != state:
            result = decide(self._scorer, window.evidence, share * window.rate, claim=self._claim, also=self._also)
            window.judged = state, result
        return window.judged[1]
