"""Layer 2: from the summary of an attempt to scores. A person's score does not depend on who else is scored."""

from collections.abc import Sequence

import numpy as np

from edge_vp.bundle.schema import Background, MixtureMethod, Person, VectorMethod
from edge_vp.models.channel import Gallery
from edge_vp.models.gmm import Mixtures, expand


def split_views(method: VectorMethod, summary: np.ndarray) -> list[np.ndarray]:
    parts, start = [], 0
    for view in method.views:
        parts.append(summary[start : start + len(view.channel.mean)])
        start += len(view.channel.mean)
    return parts


class VectorScorer:
    """The weighted sum of each view's cosine."""

    def __init__(self, method: VectorMethod, galleries: Sequence[Gallery]) -> None:
        self._method, self._galleries = method, galleries

    def scores(self, summary: np.ndarray, people: np.ndarray) -> np.ndarray:
        fused = np.zeros(len(people), np.float32)
        vectors = split_views(self._method, summary)
        for view, gallery, vector in zip(self._method.views, self._galleries, vectors, strict=True):
            fused += view.weight * gallery.cosines(view.channel.probe(vector), people)
        return fused


class MixtureScorer:
    """The mean log-likelihood ratio of a frame."""

    def __init__(self, method: MixtureMethod, people: Sequence[Person]) -> None:
        self._ubm = method.ubm
        self._mixtures = Mixtures([person.mixture for person in people if person.mixture] or [method.ubm])

    def scores(self, summary: np.ndarray, people: np.ndarray) -> np.ndarray:
        frames = expand(summary)
        background = self._ubm.log_likelihood_of_expanded(frames).sum()
        return (self._mixtures.total_log_likelihoods(frames, people) - background) / len(frames)


def make_scorer(
    background: Background, people: Sequence[Person], galleries: Sequence[Gallery]
) -> VectorScorer | MixtureScorer:
    if isinstance(background.method, MixtureMethod):
        return MixtureScorer(background.method, people)
    return VectorScorer(background.method, galleries)
