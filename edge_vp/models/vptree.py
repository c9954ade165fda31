"""A flat vantage-point tree, searched best first with a bound on the leaves visited."""

from typing import Self

import msgspec
import numpy as np

from edge_vp.compute.kernel import kernel
from edge_vp.compute.simd import LANES, above, fma, load, lowest_bit, splat, store

LEAF_SIZE = 64
_FAR = 1e15
"""Fills the unused places of a leaf; its square still fits in float32."""
_SAMPLE = 1024


class VpTree(msgspec.Struct, frozen=True):
    """Node 0 is the root. A child of -1 - i is leaf i."""

    vantages: np.ndarray
    """(nodes, dimensions)"""
    radii: np.ndarray
    """(nodes,) the first child's points are no farther than this from the vantage point, the second's no nearer."""
    children: np.ndarray
    """(nodes, 2)"""
    leaves: np.ndarray
    """(leaves, dimensions, LEAF_SIZE), so that one vector holds the same coordinate of many points."""
    labels: np.ndarray
    """(leaves, LEAF_SIZE) each point's label, -1 in unused places."""

    @classmethod
    def build(cls, points: np.ndarray, labels: np.ndarray) -> Self:
        points = np.ascontiguousarray(points, np.float32)
        count = max(2, -(-len(points) // LEAF_SIZE))
        tree = cls(
            np.zeros((count - 1, points.shape[1]), np.float32),
            np.zeros(count - 1, np.float32),
            np.zeros((count - 1, 2), np.int32),
            np.full((count, points.shape[1], LEAF_SIZE), _FAR, np.float32),
            np.full((count, LEAF_SIZE), -1, np.int32),
        )
        rng, nodes = np.random.default_rng(0), iter(range(count))

        def grow(members: np.ndarray, first_leaf: int, leaves: int) -> int:
            if leaves == 1:
                tree.leaves[first_leaf, :, : len(members)] = points[members].T
                tree.labels[first_leaf, : len(members)] = labels[members]
                return -1 - first_leaf
            node, inner = next(nodes), leaves // 2
            tree.vantages[node] = _vantage(rng, points[members])
            distances = np.linalg.norm(points[members] - tree.vantages[node], axis=1)
            # The median, moved just enough that every leaf comes out full.
            order, split = np.argsort(distances, kind="stable"), len(members) * inner // leaves
            tree.radii[node] = (distances[order[max(split - 1, 0)]] + distances[order[split]]) / 2
            tree.children[node] = (
                grow(members[order[:split]], first_leaf, inner),
                grow(members[order[split:]], first_leaf + inner, leaves - inner),
            )
            return node

        grow(np.arange(len(points)), 0, count)
        return tree

    def search(
        self, queries: np.ndarray, neighbours: int, max_leaves: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and squared distances, each (queries, neighbours) in no order; the label -1 means none was found.

        Without `max_leaves` the answer is exact.
        """
        if queries.shape[1] != self.vantages.shape[1]:
            raise ValueError(f"expected {self.vantages.shape[1]} dimensions, got {queries.shape[1]}")
        arrays = msgspec.structs.astuple(self)
        return _search(*arrays, np.ascontiguousarray(queries, np.float32), neighbours, max_leaves or len(self.leaves))


def _vantage(rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    """A point well outside the cloud along its longest axis, so that its sphere cuts few neighbourhoods."""
    sample = points[rng.permutation(len(points))[:_SAMPLE]].astype(np.float64)
    centre = sample.mean(axis=0)
    variances, axes = np.linalg.eigh((sample - centre).T @ (sample - centre) / len(sample))
    return centre + 6 * np.sqrt(variances.sum().clip(0)) * axes[:, -1]


@kernel(forceinline=True)
def _replace_top(keys: np.ndarray, values: np.ndarray, size: int, key: float, value: int) -> None:
    """Put an entry in place of the largest of a binary heap."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += keys[child + 1] > keys[child]
        if keys[child] <= key:
            break
        keys[at], values[at] = keys[child], values[child]
        at = child
    keys[at], values[at] = key, value


@kernel(forceinline=True)
def _push(keys: np.ndarray, values: np.ndarray, size: int, key: float, value: int) -> None:
    at = size
    while at > 0:
        parent = (at - 1) >> 1
        if keys[parent] >= key:
            break
        keys[at], values[at] = keys[parent], values[parent]
        at = parent
    keys[at], values[at] = key, value


@kernel()
def _search(
    vantages: np.ndarray,
    radii: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
    labels: np.ndarray,
    queries: np.ndarray,
    neighbours: int,
    max_leaves: int,
) -> tuple[np.ndarray, np.ndarray]:
    dimensions = queries.shape[1]
    found = np.full((len(queries), neighbours), -1, np.int32)
    distances = np.full((len(queries), neighbours), _FAR, np.float32)
    # Branches not taken, by minus their estimated distance; each also has a true lower bound for pruning.
    keys, waiting = np.empty(len(leaves), np.float32), np.empty(len(leaves), np.int32)
    bounds = np.empty(2 * len(leaves), np.float32)
    squares = np.empty(LEAF_SIZE, np.float32)
    minus_one = splat(np.float32(-1))
    for q in range(len(queries)):
        nearest, owners = distances[q], found[q]
        keys[0], waiting[0], bounds[len(leaves)] = 0, 0, 0
        size, visited = 1, 0
        while size and visited < max_leaves:
            key, node = keys[0], waiting[0]
            size -= 1
            _replace_top(keys, waiting, size, keys[size], waiting[size])
            bound = bounds[len(leaves) + node]
            if bound * np.float32(0.99) > nearest[0]:  # the margin covers rounding
                continue
            while node >= 0:
                square = np.float32(0)
                for i in range(dimensions):
                    square += (queries[q, i] - vantages[node, i]) * (queries[q, i] - vantages[node, i])
                gap = np.sqrt(square) - radii[node]
                outside = np.intp(gap > 0)
                other = children[node, 1 - outside]
                bounds[len(leaves) + other] = max(bound, gap * gap)
                _push(keys, waiting, size, key - gap * gap, other)
                size += 1
                node = children[node, outside]
            leaf = -1 - node
            visited += 1
            s0 = s1 = s2 = s3 = splat(np.float32(0))
            for i in range(dimensions):
                x, at = splat(queries[q, i]), (leaf * dimensions + i) * LEAF_SIZE
                d0, d1 = fma(load(leaves, at), minus_one, x), fma(load(leaves, at + LANES), minus_one, x)
                d2, d3 = (
                    fma(load(leaves, at + 2 * LANES), minus_one, x),
                    fma(load(leaves, at + 3 * LANES), minus_one, x),
                )
                s0, s1, s2, s3 = fma(d0, d0, s0), fma(d1, d1, s1), fma(d2, d2, s2), fma(d3, d3, s3)
            worst, closer = splat(nearest[0]), 0
            for part, sums in enumerate((s0, s1, s2, s3)):
                store(squares, part * LANES, sums)
                closer |= above(worst, sums) << (part * LANES)
            while closer:
                place = lowest_bit(closer)
                closer &= closer - 1
                if squares[place] < nearest[0]:
                    _replace_top(nearest, owners, neighbours, squares[place], labels[leaf, place])
    return found, distances
