"""Carrying rows from one block to the next."""

import numpy as np


class History:
    """Puts the last rows that it saw in front of each new block."""

    def __init__(self, rows: int, fill: float = 0) -> None:
        self._rows = rows
        self._past: np.ndarray | float = fill

    def extend(self, block: np.ndarray) -> np.ndarray:
        joined = np.empty((self._rows + len(block), *block.shape[1:]), block.dtype)
        joined[: self._rows], joined[self._rows :] = self._past, block
        self._past = joined[len(block) :]
        return joined

    def delay(self, block: np.ndarray) -> np.ndarray:
        """As many rows as came in, that much older."""
        return self.extend(block)[: len(block)]
