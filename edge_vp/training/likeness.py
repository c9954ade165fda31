"""Enrollments that will cause trouble: two people under one name, or two names for one voice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_vp.bundle.schema import VectorMethod
from edge_vp.recognition.judge import Judge, threshold_for
from edge_vp.recognition.scoring import split_views
from edge_vp.recognition.shortlist import shortlist

_TRIAL_S = 2.8
_MOST_PIECES = 60
_TWO_VOICES = 0.38
"""Pieces by two people are at most this alike, relative to pieces by either one."""


class Likeness(NamedTuple):
    name: str
    other: str
    score: float
    """What this person's speech scores as the other, on average."""
    threshold: float

    @property
    def confusable(self) -> bool:
        return self.score > self.threshold


def holds_two_voices(method: VectorMethod, summaries: Sequence[np.ndarray]) -> bool:
    return split_ratio(method, summaries) < _TWO_VOICES


def split_ratio(method: VectorMethod, summaries: Sequence[np.ndarray]) -> float:
    """Over the best split into two groups, the likeness across them relative to that within them."""
    summaries = summaries[:: -(-len(summaries) // _MOST_PIECES)]
    count = len(summaries)
    alike = np.zeros((count, count))
    by_view = list(zip(method.views, zip(*(split_views(method, s) for s in summaries), strict=True), strict=True))
    # Supervectors are left out: they would take one person in two rooms for two people.
    for view, vectors in by_view[len(method.ubms) :]:
        alike += view.weight * view.channel.cosines(vectors)
    np.fill_diagonal(alike, 0)
    centring = np.eye(count) - 1 / count
    order = np.linalg.eigh(centring @ alike @ centring)[1][:, -1].argsort()
    alike = alike[np.ix_(order, order)]

    def ratio(cut: int) -> float:
        within = (alike[:cut, :cut].sum() + alike[cut:, cut:].sum()) / (cut**2 + (count - cut) ** 2 - count)
        return float(alike[:cut, cut:].mean() / max(within, 1e-6))

    return min(map(ratio, range(2, count - 1)), default=1.0)


def likenesses(judge: Judge) -> list[Likeness]:
    """For each person whose trial attempts are stored, who else they sound most like."""
    found = []
    threshold = threshold_for(judge.bundle.rates.event, max(1, len(judge.names)))
    for index, person in enumerate(judge.bundle.people):
        trials = [trial.astype(np.float32) for trial in person.trials]
        others = np.setdiff1d(shortlist(judge.bundle, trials[0], judge.effort), index) if trials else np.empty(0)
        if len(others):
            scores = np.mean([judge.scores(trial, others, _TRIAL_S) for trial in trials], axis=0)
            found.append(Likeness(person.name, judge.names[others[scores.argmax()]], float(scores.max()), threshold))
    return found
