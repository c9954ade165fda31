"""Who enrolls and who makes attempts: in the trials' folders, and among held-out speakers of the corpus."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from tools.training.corpus import Corpus, Speaker, Split, read
from tools.trials.channels import Channel

CLIP = 3 * SAMPLE_RATE
_LEAST_ENROLLMENT, _ENROLLMENT = 14 * SAMPLE_RATE, 32 * SAMPLE_RATE
_CLIPS = 6
_CHILDREN = {f"ocean-{n:04}" for n in (54, 56, 75, 145, 2034, 2179, 3020, 3046, 3068, 5424, 6010)}
"""The calibration's speakers aged 12 or under, by speechocean762's own list of ages."""

Recordings = dict[str, list[np.ndarray]]


class People(NamedTuple):
    enrollments: Recordings
    clips: Recordings
    """Attempts of about 3 s, by those who can enroll and by others."""

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        def by_person(part: str) -> Recordings:
            return {p.name: [read(f) for f in sorted(p.glob("*.flac"))] for p in sorted((folder / part).iterdir())}

        return cls(by_person("enroll"), by_person("visits") | by_person("strangers"))

    @classmethod
    def from_speakers(cls, speakers: Sequence[Speaker]) -> Self:
        """People enroll with their first recordings, and make attempts in other sessions if they have any."""
        enrollments, clips = {}, {}
        for speaker in speakers:
            files, enrollment = speaker.files, []
            while len(files) > 2 and sum(map(len, enrollment)) < _ENROLLMENT:
                enrollment.append(read(files.pop(0)))
            if sum(map(len, enrollment)) >= _LEAST_ENROLLMENT:
                enrollments[speaker.name] = enrollment
                files = [file for file in files if file not in speaker.sessions[0]] or files
            else:
                files = speaker.files
            talk = np.concatenate([_trimmed(read(file))[: 2 * CLIP] for file in files[:: 1 + len(files) // 12]])
            if count := min(_CLIPS, len(talk) // CLIP):
                starts = np.linspace(0, len(talk) // CLIP, count, endpoint=False).astype(int) * CLIP
                clips[speaker.name] = [talk[start : start + CLIP] for start in starts]
        return cls(enrollments, clips)

    def through(self, channel: Channel) -> Self:
        def passed(recordings: Recordings, enrolling: bool) -> Recordings:
            heard = iter(channel([clip for own in recordings.values() for clip in own], enrolling))
            return {name: [next(heard) for _ in own] for name, own in recordings.items()}

        return type(self)(passed(self.enrollments, True), passed(self.clips, False))

    def thinned(self, members: int, clips: int) -> Self:
        """Fewer who can enroll, and fewer attempts by each person."""
        kept = dict(list(self.enrollments.items())[:members])
        return type(self)(kept, {name: own[:: -(-len(own) // clips)] for name, own in self.clips.items()})

    def attempts(self, seconds: float) -> list[tuple[str, np.ndarray]]:
        """Clips cut short, or one speaker's clips joined."""
        joined = max(1, round(seconds / 3))
        return [
            (name, np.concatenate(own[first : first + joined])[: round(seconds * SAMPLE_RATE) if seconds < 3 else None])
            for name, own in self.clips.items()
            for first in range(0, len(own) - joined + 1, joined)
        ]


def held_out(corpus: Corpus, split: Split) -> dict[str, People]:
    """By source or language, so that strangers have as much in common with members as they would in a home."""
    groups = defaultdict(list)
    for speaker in corpus.speakers(split):
        groups["children" if speaker.name in _CHILDREN else speaker.group].append(speaker)
    return {group: People.from_speakers(speakers) for group, speakers in sorted(groups.items())}


def _trimmed(samples: np.ndarray) -> np.ndarray:
    """Without the quiet at either end."""
    power = np.square(samples[: len(samples) // 800 * 800]).reshape(-1, 800).mean(axis=1)
    loud = np.flatnonzero(power >= 0.02 * np.quantile(power, 0.9))
    return samples[max(0, loud[0] - 2) * 800 : (loud[-1] + 2) * 800]
