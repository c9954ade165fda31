"""Speech of people who are not enrolled, and telling when one of them has become a member."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_vp.audio.files import audio_files, read_audio
from edge_vp.bundle.schema import Background, Bundle, StrangerOrigin
from edge_vp.embedding import Embedder
from edge_vp.enrollment.voices import MOST_MINUTES, digest
from edge_vp.parallel import Progress, each
from edge_vp.recognition.scorer import Scorer
from edge_vp.training.household import stranger_trials
from edge_vp.training.speech import PIECE_S, evenly

MOST_TRIALS = 300


class Stranger(NamedTuple):
    embedding: np.ndarray
    origin: StrangerOrigin


def strangers_of(bundle: Bundle) -> list[Stranger]:
    origins = bundle.sources.origins or [StrangerOrigin(None, b"")] * len(bundle.strangers)
    return list(map(Stranger, bundle.strangers, origins))


def hear_stranger(
    background: Background, embedder: Embedder, samples: np.ndarray, folder: str | None = None
) -> list[Stranger]:
    origin = StrangerOrigin(_name_digest(folder) if folder else None, digest(samples))
    return [Stranger(trial, origin) for trial in stranger_trials(background, embedder, samples)]


def read_strangers(background: Background, embedder: Embedder, folder: Path, progress: Progress) -> list[Stranger]:
    def read(file: Path) -> list[Stranger]:
        top, *below = file.relative_to(folder).parts
        samples = read_audio(file, max_seconds=60 * MOST_MINUTES)
        return hear_stranger(background, embedder, samples, top if below else None)

    found = each(read, evenly(audio_files(folder), MOST_TRIALS), "Strangers", progress)
    return [stranger for some in found for stranger in some]


def recordings_of_members(
    strangers: Sequence[Stranger], names: Collection[str], recordings: Collection[bytes]
) -> set[bytes]:
    """Those that were enrolled, or lie in a folder with a member's name."""
    folders = set(map(_name_digest, names))
    return {o.recording for _, o in strangers if o.folder in folders or o.recording in recordings}


def recordings_in_voice(strangers: Sequence[Stranger], scorer: Scorer, name: str) -> set[bytes]:
    """Those of a folder that passes as this member, and loose ones that pass verify. `scorer` counts no strangers."""
    index, rates = scorer.names.index(name), scorer.bundle.rates
    groups = defaultdict(list)
    for stranger in strangers:
        groups[stranger.origin.folder or stranger.origin.recording].append(stranger)
    snr, theirs = scorer.bundle.people[index].snr, set()
    for group in groups.values():
        scores = [scorer.scores(one.embedding.astype(np.float32), np.array([index]), PIECE_S, snr) for one in group]
        if np.median(scores) > scorer.rule.threshold(rates.event if group[0].origin.folder else rates.verify, 1):
            theirs |= {one.origin.recording for one in group}
    return theirs


def _name_digest(name: str) -> bytes:
    return digest(unicodedata.normalize("NFC", name).strip().casefold())
