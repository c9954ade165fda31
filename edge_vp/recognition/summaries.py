"""Boiling speech frames down, as they arrive, to what a method needs in order to score them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from edge_vp.bundle.schema import Background, MixtureMethod, VectorMethod
from edge_vp.features.encoder import Layer
from edge_vp.features.frontend import Frames, FrontEnd
from edge_vp.models.channel import unit
from edge_vp.models.gmm import mean_shifts
from edge_vp.models.network import Network
from edge_vp.simd import kernel, squared_length

NETWORK_FRAMES = 300
"""The network hears speech in pieces of this length, which bounds the work of any one step."""
_SHORTEST_PIECE = 40
_LEAST_SHARE_LOGIT = -0.5


class Part(Protocol):
    def add(self, frames: Frames) -> None: ...

    def summary(self) -> np.ndarray: ...


def ubm_inputs(front_end: FrontEnd, hidden_axes: Layer, frames: Frames) -> list[np.ndarray]:
    """What each UBM models, from the frames in which speech is not drowned by noise."""
    clear = frames.share_logit > _LEAST_SHARE_LOGIT
    cepstra, hidden, inputs = frames.cepstra, frames.hidden, []
    if not clear.all():
        cepstra, hidden = cepstra.compress(clear, axis=0), hidden.compress(clear, axis=0)
    for settings in front_end.cepstra:
        inputs.append(cepstra[:, : settings.width])
        cepstra = cepstra[:, settings.width :]
    return [*inputs, hidden_axes.dense(hidden)]


class Supervectors:
    """Each UBM's MAP-adapted mean shifts, each weighted by the root of the evidence for it."""

    def __init__(self, front_end: FrontEnd, method: VectorMethod) -> None:
        self._front_end, self._method = front_end, method
        self._statistics = [ubm.empty_statistics(ubm.means.shape[1]) for ubm in method.ubms]

    def add(self, frames: Frames) -> None:
        inputs = ubm_inputs(self._front_end, self._method.hidden_axes, frames)
        for ubm, rows, statistics in zip(self._method.ubms, inputs, self._statistics, strict=True):
            ubm.accumulate(rows, statistics)

    def summary(self) -> np.ndarray:
        parts = zip(self._method.ubms, self._statistics, strict=True)
        return np.concatenate([_to_unit(mean_shifts(*part, self._method.relevance, 0.5).ravel()) for part in parts])


class PooledVoice:
    """The mean and spread of the encoder's voice branch."""

    def __init__(self, voice: Layer) -> None:
        self._voice = voice
        self._moments = np.zeros((2, len(voice.bias)))
        self._frames = 0

    def add(self, frames: Frames) -> None:
        # Speech comes in pairs of frames that share their activations.
        _add_rectified(self._voice.dense(frames.hidden[self._frames % 2 :: 2]), self._moments)
        self._frames += frames.size

    def summary(self) -> np.ndarray:
        mean, square = self._moments / max(1, (self._frames + 1) // 2)
        return np.concatenate((mean, np.sqrt(np.maximum(square - mean**2, 1e-4))), dtype=np.float32)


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
        method, encoder = self.background.method, self.background.front_end.encoder
        if isinstance(method, MixtureMethod):
            return KeptFrames()
        parts: list[Part] = [Supervectors(self.background.front_end, method)]
        if encoder:
            parts.append(PooledVoice(encoder.voice))
        if self.network:
            parts.append(Embedding(self.network))
        return Joined(parts)

    def __call__(self, spoken: Frames) -> np.ndarray:
        part = self.start()
        part.add(spoken)
        return part.summary()


@kernel()
def _to_unit(vector: np.ndarray) -> np.ndarray:
    vector *= np.float32(1) / np.sqrt(squared_length(vector) + np.float32(1e-20))
    return vector


@kernel()
def _add_rectified(activations: np.ndarray, moments: np.ndarray) -> None:
    for t in range(len(activations)):
        for i in range(moments.shape[1]):
            value = max(activations[t, i], np.float32(0))
            moments[0, i] += value
            moments[1, i] += value * value
