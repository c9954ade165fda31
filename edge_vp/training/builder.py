"""Building a bundle from folders of recordings."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import AUDIO_SUFFIXES, audio_files, read_audio
from edge_vp.bundle.format import turn_to_write, write
from edge_vp.bundle.schema import Background, Person, Rates
from edge_vp.embedding import Embedder
from edge_vp.errors import EnrollmentError
from edge_vp.parallel import Progress, each, silently
from edge_vp.recognition.scorer import Scorer
from edge_vp.recognition.scoring import make_embedder
from edge_vp.training.background import shipped_background, with_speakers
from edge_vp.training.checks import holds_two_voices, similarities, weakness
from edge_vp.training.household import assemble, stranger_trials
from edge_vp.training.network import read_network, with_network
from edge_vp.training.speaker import enroll
from edge_vp.training.voices import MOST_MINUTES, read_recordings, recordings_by_person

Location = str | PathLike[str]
_MOST_STRANGER_TRIALS = 300
_BACKGROUND_SPEAKERS, _BACKGROUND_SAMPLES = 1000, 30 * SAMPLE_RATE


class Report(NamedTuple):
    speech_s: dict[str, float]
    """Seconds of usable speech, by name."""
    warnings: list[str]


def build(
    voices: Location,
    output: Location,
    *,
    profile: str = "default",
    network: Location | None = None,
    background: Location | None = None,
    strangers: Location | None = None,
    false_accept_rate: float = Rates().event,
    verify_false_accept_rate: float = Rates().verify,
    progress: Progress = silently,
) -> Report:
    """Write a bundle for the people in `voices`. On any error an existing file stays as it was."""
    rates = Rates(false_accept_rate, verify_false_accept_rate)
    with turn_to_write(Path(output)):
        people = recordings_by_person(Path(voices))
        model = shipped_background(profile)
        if background:
            model = _own_background(model, Path(background), progress)
        loaded = None
        if network:
            weights, loaded = read_network(network)
            model = with_network(model, weights, loaded, progress)
        embedder = make_embedder(model, loaded)
        members = each(
            lambda n: enroll(model, embedder, n, read_recordings(n, people[n])), list(people), "Enrolling", progress
        )
        trials = _stranger_trials(model, embedder, Path(strangers), progress) if strangers else []
        bundle = assemble(model, members, rates, trials)
        write(Path(output), bundle)
    loose = [p for p in sorted(Path(voices).iterdir()) if p.suffix.lower() in AUDIO_SUFFIXES and p.is_file()]
    unused = [f"{path} was not used; move it into a person's folder" for path in loose if path.name[0] != "."]
    return Report(
        {person.name: person.speech_s for person in bundle.people}, unused + warnings(Scorer(bundle, loaded), members)
    )


def warnings(scorer: Scorer, members: Sequence[Person]) -> list[str]:
    """About these people, as `enroll` gave them, and about the whole household."""
    bundle, names = scorer.bundle, {member.name for member in members}
    pairs = {tuple(sorted(alike[:2])) for alike in similarities(scorer) if alike.confusable}
    mixed = [
        f"the recordings of {member.name} seem to hold two people, and both would pass; keep only one"
        for member in members
        if holds_two_voices(bundle.background, member.trials)
    ]
    weak = [note for person in bundle.people if person.name in names and (note := weakness(bundle, person))]
    return (
        mixed
        + weak
        + [
            f"{one} and {other} sound alike, so each may be unknown or taken for the other; "
            "check that they are two people, and add recordings of both"
            for one, other in sorted(pairs)
        ]
    )


def _own_background(shipped: Background, folder: Path, progress: Progress) -> Background:
    people = list(recordings_by_person(folder).values())[:_BACKGROUND_SPEAKERS]

    def opening(files: list[Path]) -> np.ndarray:
        samples = np.empty(0, np.float32)
        for file in files:
            if len(samples) < _BACKGROUND_SAMPLES:
                samples = np.concatenate((samples, read_audio(file, max_seconds=60 * MOST_MINUTES)))
        return samples[:_BACKGROUND_SAMPLES].copy()

    voices = each(opening, people, "Reading", progress)
    return with_speakers(shipped, voices, progress)


def _stranger_trials(background: Background, embedder: Embedder, folder: Path, progress: Progress) -> list[np.ndarray]:
    def trials(file: Path) -> list[np.ndarray]:
        return stranger_trials(background, embedder, read_audio(file, max_seconds=60 * MOST_MINUTES))

    files = audio_files(folder)
    files = files[:: max(1, len(files) // _MOST_STRANGER_TRIALS)]
    found = [trial for some in each(trials, files, "Strangers", progress) for trial in some]
    if not found:
        raise EnrollmentError(f"{folder}: holds no usable speech; add recordings of people who are not enrolled")
    return found[:: -(-len(found) // _MOST_STRANGER_TRIALS)]
