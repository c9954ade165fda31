"""Layer 2, for each method: from an attempt's embedding to the inputs of the calibration.

A person's inputs do not depend on who else is scored.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from edge_vp.bundle.schema import Background, EmbeddingMethod, MixtureMethod, Person, SupervectorMethod
from edge_vp.compute.kernel import kernel
from edge_vp.embedding import Cepstra, Embedder, Joined
from edge_vp.embedding.network import Network
from edge_vp.models.backend import BackEnd
from edge_vp.models.channel import Gallery
from edge_vp.models.gmm import Mixtures, expand
from edge_vp.models.vectors import unit

INDEX_DIMENSIONS = 48
PRECISION = 3.0
"""Of a person's components, for cosines in units of the back end's spread."""
_SHARED_INPUTS, _INPUTS_A_VIEW = 5, 7
_CONSISTENCIES = 0.4, 0.8
"""The range that the calibration has seen."""
_SUPERVECTOR_KNEE = 20
"""A shared channel multiplies the products of supervectors, so above this they count by their logarithm."""


class Scoring(Protocol):
    def inputs(self, embedding: np.ndarray, people: np.ndarray) -> np.ndarray:
        """(people, inputs)"""

    def index_points(self, embedding: np.ndarray) -> np.ndarray:
        """(points, dimensions) in the space of the codebooks."""


def make_embedder(background: Background, network: Network | None) -> Embedder:
    method = background.method
    if isinstance(method, MixtureMethod):
        return Cepstra()
    optional = [network] if network else []
    if isinstance(method, EmbeddingMethod):
        return Joined([method.encoder, *optional, method.supervector])
    return Joined([method.supervectors, *optional])


def load_network(background: Background) -> Network | None:
    model = getattr(background.method, "network", None)
    return None if model is None else Network(model.data)


def make_scoring(background: Background, people: Sequence[Person]) -> Scoring:
    method = background.method
    if isinstance(method, EmbeddingMethod):
        return EmbeddingScoring(method, people)
    return FrameScoring(method, people) if isinstance(method, MixtureMethod) else SupervectorScoring(method, people)


def input_count(back_ends: int) -> int:
    return _SHARED_INPUTS + _INPUTS_A_VIEW * back_ends


def columns(widths: Sequence[int]) -> list[slice]:
    ends = np.cumsum(widths).tolist()
    return [slice(end - width, end) for width, end in zip(widths, ends, strict=True)]


class _Table(NamedTuple):
    """Everyone's models under one back end."""

    means: np.ndarray
    """(people, components, dimensions)"""
    decoys: np.ndarray
    constants: np.ndarray
    """(people, components, 2) what each mean scores against the decoys and against the background."""
    scale: float


def _table(back_end: BackEnd, means: np.ndarray, decoys: np.ndarray) -> _Table:
    means, decoys = np.ascontiguousarray(means, np.float32), np.ascontiguousarray(decoys, np.float32)
    constants = (
        np.einsum("pkd,pkd->pk", means, decoys) / back_end.spread,
        _background_score(back_end, means.reshape(-1, means.shape[2])).reshape(means.shape[:2]),
    )
    return _Table(means, decoys, np.stack(constants, axis=2, dtype=np.float32), 1 / back_end.spread)


def _background_score(back_end: BackEnd, directions: np.ndarray) -> np.ndarray:
    """The UBM's log-likelihood, relative to that of an even spread over all directions."""
    width = directions.shape[1]
    return (back_end.ubm.log_likelihood(directions) - width / 2 * (np.log(width / 2 / np.pi) - 1)) / np.sqrt(width)


class EmbeddingScoring:
    """A person's inputs are 1, the inverse root of their seconds of speech, and three products of supervectors:
    theirs with their decoys', the attempt's with theirs, and the attempt's with their decoys'.

    For each back end there follow their consistency and what `_write_inputs` gives.
    """

    def __init__(self, method: EmbeddingMethod, people: Sequence[Person]) -> None:
        self._views = list(zip(method.back_ends, columns([len(b.mean) for b in method.back_ends]), strict=True))
        models = [person.model for person in people if person.model]
        self._tables = [
            _table(back_end, np.stack([m.means[:, own] for m in models]), np.stack([m.decoys[:, own] for m in models]))
            for back_end, own in (self._views if models else ())
        ]
        self._channel, self._supervector = method.channel, slice(self._views[-1][1].stop, None)
        self._gallery = Gallery.stack([model.supervectors for model in models]) if models else None
        self._rows = np.arange(2 * len(people)).reshape(-1, 2)
        self._fixed = np.zeros((len(people), input_count(len(self._views))), np.float32)
        """The inputs that do not depend on the attempt."""
        for row, person, model in zip(self._fixed, people, models, strict=True):
            to_decoys = model.supervectors.cosines(model.supervectors.probe(0), np.arange(2))[1]
            row[:3] = 1, min(person.speech_s, 30) ** -0.5, np.arcsinh(to_decoys / _SUPERVECTOR_KNEE)
            row[_SHARED_INPUTS::_INPUTS_A_VIEW] = np.log(1 - np.clip(model.consistency, *_CONSISTENCIES))

    def directions(self, embeddings: np.ndarray) -> list[np.ndarray]:
        return [back_end.directions(embeddings[:, own]) for back_end, own in self._views]

    def inputs(self, embedding: np.ndarray, people: np.ndarray) -> np.ndarray:
        assert self._gallery
        out, probe = self._fixed[people], self._channel.probe(embedding[self._supervector])
        own_and_decoys = self._gallery.cosines(probe, self._rows[people].ravel())
        out[:, 3:_SHARED_INPUTS] = np.arcsinh(own_and_decoys / _SUPERVECTOR_KNEE).reshape(-1, 2)
        for view, (direction, table) in enumerate(zip(self.directions(embedding[None]), self._tables, strict=True)):
            background = float(_background_score(self._views[view][0], direction)[0])
            _write_inputs(direction[0], background, table, people, out, input_count(view) + 1)
        return out

    def index_points(self, embedding: np.ndarray) -> np.ndarray:
        back_end, own = self._views[0]
        return unit(back_end.whitened(embedding[None, own])[:, :INDEX_DIMENSIONS])


@kernel()
def _write_inputs(
    x: np.ndarray, background: float, table: _Table, people: np.ndarray, out: np.ndarray, at: int
) -> None:
    """The person's log-likelihood; then the attempt's and the person's scores against the decoys and the background.

    Each component counts by its posterior, and the last input is that of the last one, which is the telephone's.
    """
    means, decoys, constants, scale = table
    for place, person in enumerate(people):
        likelihood = total = to_decoys = of_decoys = of_background = 0.0
        for k in range(means.shape[1]):
            likelihood = np.exp(PRECISION * scale * _dot(x, means[person, k]))
            total += likelihood
            to_decoys += likelihood * scale * _dot(x, decoys[person, k])
            of_decoys += likelihood * constants[person, k, 0]
            of_background += likelihood * constants[person, k, 1]
        row = out[place, at:]
        row[0], row[1], row[2] = np.log(total / means.shape[1]) / PRECISION, to_decoys / total, of_decoys / total
        row[3], row[4], row[5] = background, of_background / total, likelihood / total


@kernel(forceinline=True)
def _dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


class FrameScoring:
    """The mean log-likelihood ratio of a frame, and the same for the person's decoys."""

    def __init__(self, method: MixtureMethod, people: Sequence[Person]) -> None:
        models = [person.frame_model for person in people if person.frame_model]
        self._ubm, self._mixtures = method.ubm, Mixtures([model.gmm for model in models] or [method.ubm])
        self._inputs = np.array([(0, model.decoy_score, 1) for model in models], np.float32)

    def inputs(self, embedding: np.ndarray, people: np.ndarray) -> np.ndarray:
        frames, inputs = expand(embedding), self._inputs[people]
        background = self._ubm.log_likelihood_of_expanded(frames).sum()
        inputs[:, 0] = (self._mixtures.total_log_likelihoods(frames, people) - background) / len(frames)
        return inputs

    def index_points(self, embedding: np.ndarray) -> np.ndarray:
        return embedding


class SupervectorScoring:
    """Format 1: the weighted sum of each view's cosine."""

    def __init__(self, method: SupervectorMethod, people: Sequence[Person]) -> None:
        self._method, self._columns = method, columns([len(view.channel.mean) for view in method.views])
        self._galleries = [Gallery.stack(rows) for rows in zip(*(p.supervectors for p in people), strict=True)]

    def inputs(self, embedding: np.ndarray, people: np.ndarray) -> np.ndarray:
        fused = np.zeros(len(people), np.float32)
        for view, gallery, own in zip(self._method.views, self._galleries, self._columns, strict=True):
            fused += view.weight * gallery.cosines(view.channel.probe(embedding[own]), people)
        return fused[:, None]

    def index_points(self, embedding: np.ndarray) -> np.ndarray:
        method, pooled = self._method, len(self._method.supervectors.ubms)
        return unit(method.index_axes @ (embedding[self._columns[pooled]] - method.views[pooled].channel.mean))[None]
