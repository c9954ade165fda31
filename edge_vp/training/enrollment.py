"""From one person's recordings to their models."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.bundle.schema import MixtureMethod, Person
from edge_vp.errors import EnrollmentError
from edge_vp.features.frontend import Frames, FrontEnd
from edge_vp.models.channel import Gallery
from edge_vp.models.codebook import train_codebook
from edge_vp.models.gmm import fit_gmm
from edge_vp.recognition.evidence import Quality
from edge_vp.recognition.scoring import split_views
from edge_vp.recognition.shortlist import index_points
from edge_vp.recognition.summaries import Summariser
from edge_vp.training import profiles, rooms
from edge_vp.training.cohort import describe_room
from edge_vp.training.likeness import holds_two_voices

LEAST_SPEECH_S = 6.0
ADVISED_SPEECH_S = 25.0
PIECE_S = 3.0
_COPIES = 3
_COPIES_SHARE = 0.3
_LONGEST_COPY = 60 * SAMPLE_RATE
_SHORTEST_COPY_FRAMES = 300
_SECTION_SAMPLES, _ROOM_FRAMES = 90 * SAMPLE_RATE, 9000
_TRIALS = 3
_FAULTS = {
    "no_speech": "does not sound like speech; record the person talking",
    "clipped": "is clipped; lower the microphone gain and record again",
    "narrowband": "is telephone-band audio; record at 16 kHz or more, best with the microphone that will listen",
    "too_noisy": "is too noisy; record again in quiet, closer to the microphone",
}


class Member(NamedTuple):
    person: Person
    rows: tuple[Gallery, ...]
    """One row for each view; none for the mixture method."""
    warnings: tuple[str, ...] = ()


def pieces(spoken: Frames, hop_s: float, seconds: float = PIECE_S) -> list[Frames]:
    """Equal parts, none longer than `seconds`."""
    count = -(-spoken.size // round(seconds / hop_s))
    return [spoken.take(slice(i * spoken.size // count, (i + 1) * spoken.size // count)) for i in range(count)]


def piece_summaries(summariser: Summariser, spoken: Frames) -> list[np.ndarray]:
    return [summariser(piece) for piece in pieces(spoken, summariser.background.front_end.hop_s)]


def as_trial(summary: np.ndarray) -> np.ndarray:
    """Fit to store: half the size, and frames out of order, so that no words can be recovered."""
    return (summary[summary[:, -1].argsort()] if summary.ndim == 2 else summary).astype(np.float16)


def enroll(summariser: Summariser, name: str, recordings: Sequence[np.ndarray], *, copies: int = _COPIES) -> Member:
    front_end, method = summariser.background.front_end, summariser.background.method
    quality, whole = Quality(summariser), summariser.start()
    summaries: list[np.ndarray] = []
    room_mel: list[np.ndarray] = []
    for frames in _sections(front_end, recordings):
        spoken = frames.spoken()
        quality.add(spoken)
        whole.add(spoken)
        summaries += piece_summaries(summariser, spoken)
        room_mel.append(frames.mel[: _ROOM_FRAMES // (1 + len(room_mel))].copy())
    speech_s = _usable_speech_s(quality, name)
    warnings = []
    if speech_s < ADVISED_SPEECH_S / 2:
        warnings.append(f"{name} has only {speech_s:.0f} s of speech and will often be missed; add recordings")
    trials = tuple(as_trial(summary) for summary in summaries[:: -(-len(summaries) // _TRIALS)])
    room = describe_room(np.concatenate(room_mel), front_end.hop_s)
    points = np.concatenate([index_points(method, summary) for summary in summaries])
    if isinstance(method, MixtureMethod):
        codebook = train_codebook(points, profiles.PAPER_CODEWORDS, profiles.CODEWORDS_KEPT)
        person = Person(name, speech_s, room, codebook, trials, fit_gmm(whole.summary(), method.components))
        return Member(person, (), tuple(warnings))

    if holds_two_voices(method, summaries):
        warnings.append(f"the recordings of {name} seem to hold two people, and both would pass; keep only one")
    # Copies through other rooms let the person be known somewhere else than where they enrolled.
    rng = np.random.default_rng(quality.frames)
    samples = np.concatenate([samples[:_LONGEST_COPY] for samples in recordings])[:_LONGEST_COPY]
    heard = (front_end.frames(rooms.corrupt(rng, samples)).spoken() for _ in range(copies))
    elsewhere = [summariser(copy) for copy in heard if copy.size > _SHORTEST_COPY_FRAMES]
    vector = whole.summary()
    if elsewhere:
        vector = (1 - _COPIES_SHARE) * vector + _COPIES_SHARE * np.mean(elsewhere, axis=0)
    points = np.concatenate([points, *(index_points(method, summary) for summary in elsewhere)])
    codebook = train_codebook(points, profiles.CODEWORDS, profiles.CODEWORDS_KEPT)
    parts = zip(method.views, split_views(method, vector), strict=True)
    rows = tuple(Gallery.of(view.channel, part) for view, part in parts)
    return Member(Person(name, speech_s, room, codebook, trials), rows, tuple(warnings))


def _sections(front_end: FrontEnd, recordings: Sequence[np.ndarray]) -> Iterator[Frames]:
    """The frames of all recordings, a few minutes at a time, so that memory stays small."""
    gathered: list[Frames] = []
    for samples in recordings:
        for start in range(0, len(samples), _SECTION_SAMPLES):
            gathered.append(front_end.frames(samples[start : start + _SECTION_SAMPLES]))
            if sum(frames.size for frames in gathered) * front_end.hop_s * SAMPLE_RATE >= _SECTION_SAMPLES:
                yield Frames.join(gathered)
                gathered = []
    if gathered:
        yield Frames.join(gathered)


def _usable_speech_s(quality: Quality, name: str) -> float:
    if quality.speech_s < LEAST_SPEECH_S:
        raise EnrollmentError(
            f"{name} has {quality.speech_s:.1f} s of usable speech and needs {LEAST_SPEECH_S:g} s; "
            "record about 30 s of talking"
        )
    if fault := quality.fault():
        raise EnrollmentError(f"the audio of {name} {_FAULTS[fault]}")
    return quality.speech_s
