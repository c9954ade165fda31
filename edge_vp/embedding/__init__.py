"""Turning speech frames, as they arrive, into what a method scores. Every kind of embedder has this one interface."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from edge_vp.features.frontend import Frames


class Pool(Protocol):
    """The running state of one embedding."""

    def add(self, spoken: Frames) -> None: ...

    def embedding(self) -> np.ndarray: ...


class Embedder(Protocol):
    def start(self) -> Pool: ...


def embed(embedder: Embedder, spoken: Frames) -> np.ndarray:
    pool = embedder.start()
    pool.add(spoken)
    return pool.embedding()


class Joined:
    """Several embedders, with their vectors side by side."""

    def __init__(self, parts: Sequence[Embedder]) -> None:
        self.parts = parts

    def start(self) -> Pool:
        return _JoinedPool([part.start() for part in self.parts])


class _JoinedPool:
    def __init__(self, pools: Sequence[Pool]) -> None:
        self._pools = pools

    def add(self, spoken: Frames) -> None:
        for pool in self._pools:
            pool.add(spoken)

    def embedding(self) -> np.ndarray:
        return np.concatenate([pool.embedding() for pool in self._pools])


class Cepstra:
    """The paper profile scores the frames themselves."""

    def __init__(self) -> None:
        self._blocks: list[np.ndarray] = []

    def start(self) -> Pool:
        return Cepstra()

    def add(self, spoken: Frames) -> None:
        self._blocks.append(spoken.cepstra)

    def embedding(self) -> np.ndarray:
        return np.concatenate(self._blocks)
