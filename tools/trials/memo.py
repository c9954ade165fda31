"""Embedding any input only once, since many households hear the same attempts. Not for timing."""

import hashlib
import sqlite3
import threading
from pathlib import Path

import numpy as np

from edge_vp.embedding import Embedder, embed
from edge_vp.embedding.network import Network
from edge_vp.features.frontend import Frames


class RememberingNetwork(Network):
    """With a file to keep them in, the vectors also serve later runs."""

    def __init__(self, model: bytes, file: Path | None = None) -> None:
        super().__init__(model)
        self._model_digest, self._lock = hashlib.sha1(model), threading.Lock()
        self._known = sqlite3.connect(file or ":memory:", timeout=60, isolation_level=None, check_same_thread=False)
        self._known.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS vectors (input BLOB PRIMARY KEY, vector BLOB)"
        )

    def run(self, mel: np.ndarray) -> np.ndarray:
        digest = self._model_digest.copy()
        digest.update(np.ascontiguousarray(mel))
        with self._lock:
            row = self._known.execute("SELECT vector FROM vectors WHERE input = ?", [digest.digest()]).fetchone()
        if row:
            return np.frombuffer(row[0], np.float32)
        vector = super().run(mel)
        with self._lock:
            self._known.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [digest.digest(), vector.tobytes()])
        return vector


class RememberingEmbedder:
    """Streams give the same embedding for any block size, so it depends on the frames alone."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self.known: dict[bytes, np.ndarray] = {}

    def start(self) -> "_RememberingPool":
        return _RememberingPool(self)


class _RememberingPool:
    def __init__(self, memory: RememberingEmbedder) -> None:
        self._memory, self._key = memory, b""
        self._parts: list[Frames] = []

    def add(self, spoken: Frames) -> None:
        self._parts.append(spoken)
        self._key += spoken.mel[:, spoken.mel.shape[1] // 4].tobytes()

    def embedding(self) -> np.ndarray:
        if self._key not in self._memory.known:
            self._memory.known[self._key] = embed(self._memory.embedder, Frames.join(self._parts))
        return self._memory.known[self._key]
