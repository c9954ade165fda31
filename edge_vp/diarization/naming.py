"""Names for speakers: an enrolled person's, else a camera's, else a number. In doubt a speaker is numbered."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from edge_vp.diarization import FRAME_S, NOBODY
from edge_vp.diarization.meeting import Speaker
from edge_vp.diarization.recording import Recording
from edge_vp.diarization.rttm import as_field
from edge_vp.models.channel import unit
from edge_vp.recognition.evidence import MOST_SPEECH_S, Evidence
from edge_vp.recognition.judge import Judge
from edge_vp.recognition.result import Result

_EDGE_FRAMES = 25
"""So near another speaker's turn, speech may be theirs."""
_SNIPPET_FRAMES = 100
_MOTION_STEP = 10
CAMERA_SURENESS = 2.75
"""A camera must follow a speaker this many standard deviations better than chance."""


def identify_speakers(recording: Recording, labels: np.ndarray, judge: Judge) -> list[Result]:
    """One attempt a speaker, so that the bundle's false-accept rate holds for each stranger in the meeting."""
    front_end = judge.bundle.background.front_end
    evidence = [Evidence(judge.summariser) for _ in range(labels.max() + 1)]
    chosen, first = _snippets(labels), 0
    for frames in recording.sections(front_end):
        at = np.rint((first + np.arange(frames.size)) * front_end.hop_s / FRAME_S).astype(int)
        owners = np.where(frames.speech, chosen[np.minimum(at, len(chosen) - 1)], NOBODY)
        for speaker, gathered in enumerate(evidence):
            gathered.add(frames, np.flatnonzero(owners == speaker)[: gathered.room_for()], first)
        first += frames.size
    return [judge.decide(gathered, judge.bundle.rates.event) for gathered in evidence]


def _snippets(labels: np.ndarray) -> np.ndarray:
    """The labels, kept only for as much speech as an attempt takes, from all over each speaker's turns."""
    width = 2 * _EDGE_FRAMES + 1
    alone = maximum_filter1d(labels, width) == minimum_filter1d(np.where(labels == NOBODY, len(labels), labels), width)
    chosen, wanted = np.full_like(labels, NOBODY), round(MOST_SPEECH_S / FRAME_S / _SNIPPET_FRAMES)
    for speaker in range(labels.max() + 1):
        rows = np.flatnonzero(alone & (labels == speaker))
        snippets = np.array_split(rows, max(1, len(rows) // _SNIPPET_FRAMES))
        for index in np.linspace(0, len(snippets), wanted, endpoint=False):
            chosen[snippets[int(index + len(snippets) / wanted / 2)]] = speaker
    return chosen


def match_cameras(labels: np.ndarray, intensity: np.ndarray) -> dict[int, int]:
    """Speaker to camera, where each is the other's best match and chance does not explain it."""
    talking = (labels[::_MOTION_STEP] == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
    # Compressed, so that a change of light or someone walking out counts for little more than a gesture.
    moving = np.sqrt(np.minimum(intensity[::_MOTION_STEP], np.quantile(intensity[::_MOTION_STEP], 0.97, axis=0)))
    talking, moving = (_centred_unit(rows) for rows in (talking, moving.T))
    agreement = np.arctanh(0.999 * talking @ moving.T)
    # Both signals change slowly, so they hold far fewer independent observations than steps (Bartlett's formula).
    own, seen = (np.abs(np.fft.fft(rows)) ** 2 for rows in (talking, moving))
    chance = np.sqrt(own @ seen.T) / talking.shape[1]
    return {
        speaker: int(camera)
        for speaker, camera in enumerate(agreement.argmax(axis=1))
        if agreement[:, camera].argmax() == speaker
        and agreement[speaker, camera] > CAMERA_SURENESS * chance[speaker, camera]
    }


def _centred_unit(rows: np.ndarray) -> np.ndarray:
    return unit(rows - rows.mean(axis=1, keepdims=True))


def name_speakers(enrolled: Sequence[str | None], cameras: Sequence[str | None]) -> tuple[Speaker, ...]:
    """No two names are the same, even as RTTM spells them."""
    taken: set[str] = set()

    def claim(name: str | None) -> str | None:
        if name is None or as_field(name) in taken:
            return None
        taken.add(as_field(name))
        return name

    people = [claim(name) for name in enrolled]
    named = [person or claim(camera) for person, camera in zip(people, cameras, strict=True)]
    numbers = filter(None, (claim(f"speaker_{number}") for number in count(1)))
    return tuple(
        Speaker(name or next(numbers), person is not None, camera)
        for name, person, camera in zip(named, people, cameras, strict=True)
    )
