"""The embedding of format 1's default profile: each UBM's supervector, then pooled activations of the detector."""

import msgspec
import numpy as np

from edge_vp.compute.kernel import kernel
from edge_vp.embedding.supervector import LEAST_SHARE_LOGIT
from edge_vp.features.detector import Layer
from edge_vp.features.frontend import Frames
from edge_vp.models.gmm import Gmm, supervector


class Supervectors(msgspec.Struct, frozen=True):
    ubms: tuple[Gmm, ...]
    """One for each of the front end's cepstra, and a last one for the detector's activations."""
    hidden_axes: Layer
    """Projects those activations on to their principal axes."""
    relevance: float
    voice: Layer

    def start(self) -> "_Pool":
        return _Pool(self)


class _Pool:
    def __init__(self, model: Supervectors) -> None:
        self._model = model
        self._statistics = [ubm.empty_statistics(ubm.means.shape[1]) for ubm in model.ubms]
        self._moments = np.zeros((2, len(model.voice.bias)))
        self._frames = 0

    def add(self, spoken: Frames) -> None:
        # Speech comes in pairs of frames that share their activations, so one of each pair stands for both.
        model, paired = self._model, slice(self._frames % 2, None, 2)
        self._frames += spoken.size
        clear, hidden = spoken.share_logit > LEAST_SHARE_LOGIT, spoken.hidden[paired]
        cepstra = spoken.cepstra[clear]
        for ubm, statistics in zip(model.ubms[:-1], self._statistics, strict=False):
            ubm.accumulate(cepstra[:, : ubm.means.shape[1]], statistics)
            cepstra = cepstra[:, ubm.means.shape[1] :]
        model.ubms[-1].accumulate(model.hidden_axes.dense(hidden)[clear[paired]], self._statistics[-1], weight=2.0)
        _add_rectified(model.voice.dense(hidden), self._moments)

    def embedding(self) -> np.ndarray:
        parts = zip(self._model.ubms, self._statistics, strict=True)
        supervectors = [supervector(*part, self._model.relevance) for part in parts]
        return np.concatenate((*supervectors, _mean_and_spread(self._moments, max(1, (self._frames + 1) // 2))))


@kernel()
def _mean_and_spread(moments: np.ndarray, count: int) -> np.ndarray:
    out = np.empty(moments.shape, np.float32)
    for i in range(moments.shape[1]):
        out[0, i] = mean = moments[0, i] / count
        out[1, i] = np.sqrt(max(moments[1, i] / count - mean * mean, 1e-4))
    return out.ravel()


@kernel()
def _add_rectified(activations: np.ndarray, moments: np.ndarray) -> None:
    for t in range(len(activations)):
        for i in range(moments.shape[1]):
            value = max(activations[t, i], np.float32(0))
            moments[0, i] += value
            moments[1, i] += value * value
