"""Layer 2: from the summary of an attempt to raw scores. A person's score does not depend on who else is scored."""

from collections.abc import Sequence

import numpy as np

from edge_vp.bundle.schema import Background, MixtureMethod, Person, VectorMethod
from edge_vp.models.channel import Gallery
from edge_vp.models.gmm import expand

COHORT_NEAREST = 60
"""An attempt is measured against this many cohort voices that are most like it."""


def split_views(method: VectorMethod, summary: np.ndarray) -> list[np.ndarray]:
    parts, start = [], 0
    for view in method.views:
        parts.append(summary[start : start + len(view.channel.mean)])
        start += len(view.channel.mean)
    return parts


class VectorScorer:
    """Fused cosines, in standard deviations above the cohort."""

    def __init__(self, method: VectorMethod, galleries: Sequence[Gallery], people: int) -> None:
        self._method, self._galleries = method, galleries
        self._cohort = np.arange(people, len(galleries[0].loadings))

    def scores(self, summary: np.ndarray, people: np.ndarray, *, leave_out: int | None = None) -> np.ndarray:
        """`leave_out` is the attempt's own place in the cohort, when it has one."""
        rows = np.concatenate((people, self._cohort if leave_out is None else np.delete(self._cohort, leave_out)))
        fused = np.zeros(len(rows), np.float32)
        vectors = split_views(self._method, summary)
        for view, gallery, vector in zip(self._method.views, self._galleries, vectors, strict=True):
            fused += view.weight * gallery.cosines(view.channel.probe(vector), rows)
        cohort = fused[len(people) :]
        nearest = np.sort(cohort)[-COHORT_NEAREST:]
        return (fused[: len(people)] - nearest.mean()) / (nearest.std() + 1e-6)


class MixtureScorer:
    """The mean log-likelihood ratio of a frame."""

    def __init__(self, method: MixtureMethod, people: Sequence[Person]) -> None:
        self._ubm = method.ubm
        self._mixtures = [person.mixture for person in people if person.mixture]

    def scores(self, summary: np.ndarray, people: np.ndarray, *, leave_out: int | None = None) -> np.ndarray:
        frames = expand(summary)
        models = [self._ubm, *(self._mixtures[person] for person in people)]
        totals = np.array([model.log_likelihood_of_expanded(frames).sum() for model in models])
        return (totals[1:] - totals[0]) / len(frames)


def make_scorer(
    background: Background, people: Sequence[Person], galleries: Sequence[Gallery]
) -> VectorScorer | MixtureScorer:
    if isinstance(background.method, MixtureMethod):
        return MixtureScorer(background.method, people)
    return VectorScorer(background.method, galleries, len(people))
