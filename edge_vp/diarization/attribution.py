"""Who said each line of a transcript."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from edge_vp.diarization.meeting import Meeting
from edge_vp.diarization.transcript import Cue

_REACH_S = 1.0
"""Text that touches no turn goes to whoever speaks this near it. Further off, its speaker is unknown."""


class Line(NamedTuple):
    start_s: float
    end_s: float
    speaker: str | None
    text: str


def attribute(meeting: Meeting, cues: Sequence[Cue]) -> list[Line]:
    """A line a cue, given to whoever talks most in it. A cue with timed words is cut where the speaker changes."""
    names = list(meeting.talk_time_s)
    spans = np.array([phrase[:2] for cue in cues for phrase in cue]).reshape(-1, 2)
    talk = np.zeros((len(spans), 1 + len(names)))
    for column, name in enumerate(names, 1):
        edges = np.array([turn[:2] for turn in meeting.turns if turn.speaker == name])
        # Nearness counts for little: it decides only where nobody speaks during the text itself.
        talk[:, column] = _talk_s(edges, spans) + 1e-3 * _talk_s(edges, spans + np.array([-_REACH_S, _REACH_S]))
    lines, first = [], 0
    for cue in cues:
        own, first = talk[first : first + len(cue)], first + len(cue)
        # Where two talk at once or nobody does, the speaker of the rest of the cue is the likeliest.
        columns = (own + 1e-6 * own.mean(axis=0)).argmax(axis=1)
        for column, group in groupby(zip(columns, cue, strict=True), key=lambda pair: pair[0]):
            phrases = [phrase for _, phrase in group]
            if text := "".join(phrase.text for phrase in phrases).strip():
                end_s = max(phrase.end_s for phrase in phrases)
                lines.append(Line(phrases[0].start_s, end_s, names[column - 1] if column else None, text))
    return lines


def _talk_s(edges: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """(spans,) seconds of each span that lie within one speaker's turns, which are (turns, 2)."""
    so_far = np.r_[0, np.cumsum(edges[:, 1] - edges[:, 0])].repeat(2)[1:-1]
    return np.diff(np.interp(spans, edges.ravel(), so_far))[:, 0]
