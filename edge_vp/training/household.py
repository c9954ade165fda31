"""Putting people together into a bundle."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_vp.bundle.schema import Background, Bundle, Person, Rates
from edge_vp.embedding import Embedder, embed
from edge_vp.errors import EnrollmentError
from edge_vp.models.calibration import Calibration
from edge_vp.models.vptree import VpTree
from edge_vp.recognition.scoring import make_scoring
from edge_vp.training.speaker import as_trial
from edge_vp.training.speech import PIECE_S, evenly, find_speech

MOST_PEOPLE = 20_000
_TRIALS, _PEOPLE_WITH_TRIALS = 3, 128
"""More would only make bundles and daemons larger."""
_UNSEEN_STRANGERS = 3
"""Those recorded on site are weighed against this many attempts that score as the calibration expects."""


def assemble(
    background: Background, people: Sequence[Person], rates: Rates, strangers: Sequence[np.ndarray] = ()
) -> Bundle:
    """Everything shared is derived afresh from these people, so nothing of anyone else is left in it."""
    if len(people) > MOST_PEOPLE:
        raise EnrollmentError(f"a bundle holds at most {MOST_PEOPLE} people, and this one would hold {len(people)}")
    if not people:
        floats, integers = np.empty(0, np.float32), np.empty(0, np.int32)
        return Bundle(background, (), VpTree(floats, floats, integers, floats, integers), rates, tuple(strangers))
    people = sorted(people, key=lambda person: person.name)
    offsets = _stranger_offsets(background, people, strangers).tolist()
    people = [
        replace(
            person, stranger_offset=offset, trials=tuple(evenly(person.trials, _TRIALS * (index < _PEOPLE_WITH_TRIALS)))
        )
        for index, (person, offset) in enumerate(zip(people, offsets, strict=True))
    ]
    owners = np.repeat(np.arange(len(people)), [len(person.codebook) for person in people])
    tree = VpTree.build(np.concatenate([person.codebook for person in people]), owners)
    return Bundle(background, tuple(people), tree, rates, tuple(strangers))


def stranger_trials(background: Background, embedder: Embedder, recording: np.ndarray) -> list[np.ndarray]:
    """What a bundle keeps of someone who is not enrolled."""
    return [as_trial(embed(embedder, piece)) for piece in find_speech(background.front_end, [recording]).pieces]


def _stranger_offsets(background: Background, people: Sequence[Person], strangers: Sequence[np.ndarray]) -> np.ndarray:
    """Strangers' likelihood ratios average 1 if they are true. Where those on site average more, they are scaled.

    Never upwards: a few who sound unlike a member prove nothing about the next one.
    """
    if not (strangers and isinstance(background.calibration, Calibration)):
        return np.zeros(len(people))
    scoring, everyone = make_scoring(background, people), np.arange(len(people))
    snr = float(np.median([person.snr for person in people]))
    inputs = (scoring.inputs(trial.astype(np.float32), everyone) for trial in strangers)
    total = sum(np.exp(background.calibration.scores(rows, PIECE_S, snr)) for rows in inputs)
    return np.log((_UNSEEN_STRANGERS + total) / (_UNSEEN_STRANGERS + len(strangers))).clip(0)
