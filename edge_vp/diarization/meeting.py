"""What diarization finds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from edge_vp.diarization import FRAME_S, NOBODY
from edge_vp.errors import EdgeVpError


class Turn(NamedTuple):
    start_s: float
    end_s: float
    speaker: str


class Speaker(NamedTuple):
    name: str
    enrolled: bool = False
    """The name is that of a person in the bundle."""
    camera: str | None = None


@dataclass(frozen=True)
class Meeting:
    duration_s: float
    speakers: tuple[Speaker, ...]
    """In the order in which they first speak."""
    turns: tuple[Turn, ...]
    """In order of their starts. They overlap only where people have channels of their own."""
    initial_turns: tuple[Turn, ...] = ()
    """The clusters from which a published method started."""
    warnings: tuple[str, ...] = ()

    @property
    def talk_time_s(self) -> dict[str, float]:
        """By name, the longest first."""
        seconds: dict[str, float] = defaultdict(float)
        for turn in self.turns:
            seconds[turn.speaker] += turn.end_s - turn.start_s
        return {name: round(seconds[name], 2) for name in sorted(seconds, key=lambda name: -seconds[name])}

    def renamed(self, names: Mapping[str, str]) -> "Meeting":
        """With new names for old ones. Speakers who end up with one name become one."""
        self.check_speakers(names)
        speakers: dict[str, Speaker] = {}
        for speaker in self.speakers:
            name = names.get(speaker.name, speaker.name)
            speakers.setdefault(name, Speaker(name, speaker.enrolled and name == speaker.name, speaker.camera))
        turns: list[Turn] = []
        latest: dict[str, int] = {}
        for start_s, end_s, old in self.turns:
            name = names.get(old, old)
            if name in latest and start_s <= (last := turns[latest[name]]).end_s:
                turns[latest[name]] = last._replace(end_s=max(end_s, last.end_s))
            else:
                latest[name] = len(turns)
                turns.append(Turn(start_s, end_s, name))
        return replace(self, speakers=tuple(speakers.values()), turns=tuple(turns))

    def check_speakers(self, names: Iterable[str]) -> None:
        found = [speaker.name for speaker in self.speakers]
        for name in names:
            if name not in found:
                raise EdgeVpError(f"no speaker is called {name!r}; those found are: {', '.join(found) or 'none'}")

    def as_dict(self) -> dict[str, Any]:
        talk_time_s = self.talk_time_s
        return {
            "duration_s": self.duration_s,
            "speakers": [{**speaker._asdict(), "talk_time_s": talk_time_s[speaker.name]} for speaker in self.speakers],
            "turns": [turn._asdict() for turn in self.turns],
            "warnings": list(self.warnings),
        }


def turns_of(tracks: Sequence[np.ndarray], prefix: str) -> tuple[Turn, ...]:
    """From frame labels, of which each track has its own. Speakers are numbered in order of first speech."""
    found = sorted(
        (start, end, (track, labels[start]))
        for track, labels in enumerate(tracks)
        for start, end in runs(labels).tolist()
        if labels[start] != NOBODY
    )
    numbers = {who: number for number, who in enumerate(dict.fromkeys(who for _, _, who in found), 1)}
    return tuple(
        Turn(round(start * FRAME_S, 2), round(end * FRAME_S, 2), f"{prefix}_{numbers[who]}")
        for start, end, who in found
    )


def runs(values: np.ndarray) -> np.ndarray:
    """(runs, 2) the start and end of each stretch of equal values."""
    edges = np.unique(np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)])
    return np.stack((edges[:-1], edges[1:]), axis=1)


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Labels that count from 0 with no gaps, in order of first appearance."""
    _, first, index = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[index]
