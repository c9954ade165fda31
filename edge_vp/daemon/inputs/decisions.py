"""One source's stream of decisions, with enough recent audio to carry an open one over to a new bundle."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from edge_vp import Recognizer, Result
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.live import Block

HISTORY_S = 30
# The speech detector needs some of the quiet before a stretch to find the noise floor.
_LEAD_IN_S = 0.5


class DecisionStream:
    def __init__(self, recognizer: Recognizer) -> None:
        self.recognizer = recognizer
        self._latest: Result | None = None
        self.restart()

    @property
    def slack_s(self) -> float:
        """No decision can come before this much more audio has."""
        return 0.0 if self._waiting else self.stream.slack_s

    def restart(self) -> None:
        """Forget everything heard, so that nothing is joined across a gap."""
        self.stream = self.recognizer.stream()
        self._waiting: deque[Block] = deque()
        self._waiting_s = 0.0
        self._history: deque[tuple[int, Block]] = deque()
        self._position = 0
        self._decided_until_s = 0.0

    def add(self, block: Block) -> float:
        """Queue a block. Returns the seconds of queued audio that were given up to make room."""
        lost_s = self._waiting_s if self._waiting_s > HISTORY_S else 0.0
        if lost_s:
            self.restart()
        self._waiting.append(block)
        self._waiting_s += block.seconds
        return lost_s

    def decide(self) -> Iterator[tuple[Result, Block, float]]:
        """Work through the queue, yielding each result, the block that completed it, and when its times count from."""
        while self._waiting:
            block = self._waiting.popleft()
            self._history.append((self._position, block))
            # Worked back from this block, since a sound card's clock drifts from the system's.
            origin = min(block.captured_at, block.delivered_at) - self._position / SAMPLE_RATE
            self._position += len(block.samples)
            while self._history[0][0] < self._position - HISTORY_S * SAMPLE_RATE:
                self._history.popleft()
            for result in self.stream.push(block.samples):
                self._latest, self._decided_until_s = result, result.end_s
                yield result, block, origin
        self._waiting_s = 0.0

    def switch(self, recognizer: Recognizer) -> None:
        """Hand over to another recogniser, which hears the undecided stretch from its start."""
        since_s = self.stream.open_since_s
        if since_s is None:
            since_s = self._position / SAMPLE_RATE
        first = round(max(since_s - _LEAD_IN_S, self._decided_until_s) * SAMPLE_RATE)
        heard = (block.after(max(0, first - position)) for position, block in self._history)
        replay = [block for block in heard if block.seconds] + list(self._waiting)
        self.recognizer = recognizer
        self.restart()
        self._waiting.extend(replay)

    def standing(self) -> Result | None:
        """For display: the scores of the undecided stretch once it has any, or else of the last decision."""
        undecided = self.stream.open_since_s is not None and self.stream.peek()
        return undecided if undecided and undecided.scores else self._latest

    def audio_of(self, result: Result) -> np.ndarray:
        """The samples behind a decision that was just made."""
        offset = self._history[0][0]
        start, end = (max(0, round(seconds * SAMPLE_RATE) - offset) for seconds in (result.start_s, result.end_s))
        return np.concatenate([block.samples for _, block in self._history])[start:end]
