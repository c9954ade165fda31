"""Small operations on rows of vectors."""

import numpy as np


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(np.einsum("...i,...i", vector, vector) + np.float32(1e-20))[..., None]


def class_means(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(classes, dimensions), where `classes` counts from 0 with no gaps."""
    sums = np.zeros((classes.max() + 1, vectors.shape[1]), vectors.dtype)
    np.add.at(sums, classes, vectors)
    return sums / np.bincount(classes).astype(vectors.dtype)[:, None]
