"""Putting labelled recordings to a recogniser. Each file is one attempt."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_blocks
from edge_vp.enrollment.store import VoiceStore
from edge_vp.enrollment.voices import digest, recordings_by_person
from edge_vp.errors import EnrollmentError
from edge_vp.parallel import Progress, each, silently
from edge_vp.recognition.recognizer import Recognizer
from edge_vp.recognition.result import Reason

MOST_ATTEMPTS = 100_000
MOST_SCORES = 50_000_000
"""Attempts times people."""
_OPENING_SAMPLES = 4 * SAMPLE_RATE


class Labelled(NamedTuple):
    file: Path
    truth: str | None
    """Who speaks, or None for a stranger."""


class Outcome(NamedTuple):
    file: Path
    truth: str | None
    speaker: str | None
    reason: Reason
    verified: str | None
    """Who a verify request without a claim let in."""
    speech_s: float
    scores: np.ndarray | None
    """One for each member; None if the audio was too poor for anyone to be named."""


def labelled_files(names: tuple[str, ...], members: Path, strangers: Path | None) -> list[Labelled]:
    people = recordings_by_person(members)
    # Taken for a stranger, a misspelt member would be reported as a break-in.
    if unknown := sorted(people.keys() - set(names)):
        raise EnrollmentError(
            f"{members}: {unknown[0]} is not in the bundle; rename that folder, or move it to the --strangers folder"
        )
    files = [Labelled(file, name) for name, own in people.items() for file in own]
    if strangers:
        if not (others := audio_files(strangers)):
            raise EnrollmentError(f"{strangers}: holds no audio files; add recordings of people who are not enrolled")
        own = {os.path.realpath(attempt.file) for attempt in files}
        if both := [file for file in others if os.path.realpath(file) in own]:
            raise EnrollmentError(f"{both[0]}: is among both members and strangers; keep the two folders apart")
        files += [Labelled(file, None) for file in others]
    if len(files) > (most := min(MOST_ATTEMPTS, MOST_SCORES // len(names))):
        raise EnrollmentError(f"{len(files)} attempts are past the limit of {most} for this bundle; evaluate a sample")
    return files


def enrolled_among(files: list[Labelled], voices: VoiceStore) -> int:
    """How many attempts begin, sample for sample, like a recording in the voices folder."""
    folders = voices.folders() if os.access(voices.root, os.R_OK) else {}
    tried = {truth for _, truth in files}
    enrolled = [file for name, folder in folders.items() if name in tried for file in audio_files(folder)]
    openings = set(each(_opening, enrolled))
    return sum(opening in openings for opening in each(_opening, [file for file, truth in files if truth in folders]))


def _opening(file: Path) -> bytes:
    samples = np.empty(0, np.float32)
    for block in read_blocks(file):
        if len(samples := np.concatenate((samples, block))) >= _OPENING_SAMPLES:
            break
    return digest(samples[:_OPENING_SAMPLES])


def try_all(recognizer: Recognizer, files: list[Labelled], progress: Progress = silently) -> list[Outcome]:
    return each(lambda labelled: _try(recognizer, *labelled), files, "Evaluating", progress)


def _try(recognizer: Recognizer, file: Path, truth: str | None) -> Outcome:
    result = recognizer.identify_file(file, all_scores=True)
    judged = result.scores and result.reason in ("match", "no_match", "ambiguous")
    scores = np.array([result.scores[name] for name in recognizer.names], np.float32) if judged else None
    verification = recognizer.verification()
    verdict = next(filter(None, map(verification.push, read_blocks(file))), None) or verification.finish()
    return Outcome(file, truth, result.speaker, result.reason, verdict.speaker, result.speech_ms / 1000, scores)
