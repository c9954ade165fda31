"""Boiling speech frames down, as they arrive, to what a method needs in order to score them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from edge_vp.bundle.schema import Background, MixtureMethod, VectorMethod
from edge_vp.compute.kernel import kernel
from edge_vp.features.encoder import Layer
from edge_vp.features.frontend import Frames, FrontEnd
from edge_vp.models.channel import unit
from edge_vp.models.gmm import supervector
from edge_vp.models.network import Network

NETWORK_FRAMES = 300
"""The network hears speech in pieces of this length, which bounds the work of any one step."""
_SHORTEST_PIECE = 40
_LEAST_SHARE_LOGIT = -0.5


class Part(Protocol):
    def add(self, frames: Frames) -> None: ...

    def summary(self) -> np.ndarray: ...


def ubm_inputs(front_end: FrontEnd, hidden_axes: Layer, frames: Frames, paired: slice) -> list[np.ndarray]:
    """What each UBM models, where speech is not drowned by noise. Activations come from the `paired` rows alone."""
    clear = frames.share_logit > _LEAST_SHARE_LOGIT
    cepstra, projected, inputs = frames.cepstra, hidden_axes.dense(frames.hidden[paired]), []
    if np.count_nonzero(clear) < len(clear):
        cepstra, projected = cepstra.compress(clear, axis=0), projected.compress(clear[paired], axis=0)
    for settings in front_end.cepstra:
        inputs.append(cepstra[:, : settings.width])
        cepstra = cepstra[:, settings.width :]
    return [*inputs, projected]


class Voice:
    """Each UBM's supervector, then the mean and spread of the encoder's voice branch."""

    def __init__(self, front_end: FrontEnd, method: VectorMethod) -> None:
        assert front_end.encoder
        self._front_end, self._method, self._branch = front_end, method, front_end.encoder.voice
        self._statistics = [ubm.empty_statistics(ubm.means.shape[1]) for ubm in method.ubms]
        self._moments = np.zeros((2, len(self._branch.bias)))
        self._frames = 0

    def add(self, frames: Frames) -> None:
        # Speech comes in pairs of frames that share their activations, so one of each pair stands for both.
        paired = slice(self._frames % 2, None, 2)
        self._frames += frames.size
        inputs = ubm_inputs(self._front_end, self._method.hidden_axes, frames, paired)
        weights = [1.0] * len(self._front_end.cepstra) + [2.0]
        for ubm, rows, statistics, weight in zip(self._method.ubms, inputs, self._statistics, weights, strict=True):
            ubm.accumulate(rows, statistics, weight=weight)
        _add_rectified(self._branch.dense(frames.hidden[paired]), self._moments)

    def summary(self) -> np.ndarray:
        parts = zip(self._method.ubms, self._statistics, strict=True)
        supervectors = [supervector(*part, self._method.relevance) for part in parts]
        return np.concatenate((*supervectors, _mean_and_spread(self._moments, max(1, (self._frames + 1) // 2))))


class Embedding:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._pending = np.empty((0, 80), np.float32)
        self._total: np.ndarray | float = 0.0

    def add(self, frames: Frames) -> None:
        self._pending = np.concatenate((self._pending, frames.mel))
        while len(self._pending) >= NETWORK_FRAMES:
            self._total = self._total + self._weighted(self._pending[:NETWORK_FRAMES])
            self._pending = self._pending[NETWORK_FRAMES:]

    def summary(self) -> np.ndarray:
        total = self._total
        if len(self._pending) >= _SHORTEST_PIECE or isinstance(total, float):
            total = total + self._weighted(np.resize(self._pending, (max(len(self._pending), _SHORTEST_PIECE), 80)))
        return unit(np.asarray(total))

    def _weighted(self, mel: np.ndarray) -> np.ndarray:
        return len(mel) * unit(self._network.embed(mel))


class Joined:
    """Several parts side by side."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts

    def add(self, frames: Frames) -> None:
        for part in self.parts:
            part.add(frames)

    def summary(self) -> np.ndarray:
        return np.concatenate([part.summary() for part in self.parts])


class KeptFrames:
    def __init__(self) -> None:
        self._blocks: list[np.ndarray] = []

    def add(self, frames: Frames) -> None:
        self._blocks.append(frames.cepstra)

    def summary(self) -> np.ndarray:
        return np.concatenate(self._blocks)


class Summariser:
    def __init__(self, background: Background) -> None:
        self.background = background
        model = getattr(background.method, "network", None)
        self.network = None if model is None else Network(model.data)

    def start(self) -> Part:
        method = self.background.method
        if isinstance(method, MixtureMethod):
            return KeptFrames()
        voice = Voice(self.background.front_end, method)
        return Joined([voice, Embedding(self.network)]) if self.network else voice

    def __call__(self, spoken: Frames) -> np.ndarray:
        part = self.start()
        part.add(spoken)
        return part.summary()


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
