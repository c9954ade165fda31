"""Carrying rows from one block to the next."""

import numpy as np

from edge_vp.compute.kernel import kernel
from edge_vp.compute.simd import copy


@kernel()
def extend(past: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The rows of `past`, then those of the block. `past` then holds the last of them, ready for the next block."""
    if past.shape[1:] != block.shape[1:]:
        raise ValueError("a block has the wrong number of columns")
    joined = np.empty((len(past) + len(block),) + block.shape[1:], block.dtype)  # noqa: RUF005
    flat = joined.ravel()
    copy(past.ravel(), flat)
    copy(block.ravel(), flat[past.size :])
    copy(flat[block.size :], past.ravel())
    return joined


@kernel()
def delay(past: np.ndarray, block: np.ndarray) -> np.ndarray:
    """As many rows as came in, older by the length of `past`."""
    return extend(past, block)[: len(block)]
