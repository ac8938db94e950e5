"""The rows that look only at nearby points: neighbours and triplets."""

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution import Resources
from mkl_cvx.kspace.nearest import nearest_pairs, ranked
from mkl_cvx.kspace.sources import AllPairs, ListedPairs, Triplets
from mkl_cvx.kspace.sources.weights import unit_sum

# Neighbours and triplets are listed, and listing this many takes a few GB.
MAX_LISTED = 3e7


def neighbors(
    pairs: AllPairs | ListedPairs, k: int, balanced: bool, resources: Resources
) -> ListedPairs:
    """The pairs in which one point is among the other's k nearest, sorted by (i, j)."""
    _check_listed(min(pairs.size, k * pairs.supply.grams.shape[0]), "neighbours")
    found = nearest_pairs(pairs, k, False, resources)
    if len(found.weights) == 0:
        raise ValueError("No point has a neighbour; two must form a pair of positive weight.")
    assert found.signs is not None
    i, j = found.points
    listed = ListedPairs(pairs.supply, i, j, found.signs, found.weights, found.offsets)
    return listed.at(np.lexsort((j, i))).normalized(balanced)


def triplets(
    pairs: AllPairs | ListedPairs, k: int, point_weights: Floats | None, resources: Resources
) -> Triplets:
    """Each i with its k nearest j of its class and l of another; by i, then nearest first."""
    n = pairs.supply.grams.shape[0]
    _check_listed(min(pairs.size, 2 * k * n), "neighbours")
    found = nearest_pairs(pairs, k, True, resources)
    assert found.signs is not None
    points, partners, pair = ranked(found, k, by_sign=True)
    same = found.signs[pair] > 0
    n_different = np.bincount(points[~same], minlength=n)
    # A point's partners of other classes follow those of its own.
    first_different = np.cumsum(np.bincount(points, minlength=n)) - n_different
    near = np.flatnonzero(same)
    counts = n_different[points[near]]
    if counts.sum() == 0:
        raise ValueError(
            "There is no triplet: no point has both a same-class and a different-class partner "
            "in a pair of positive weight. Use more points, or more pairs."
        )
    _check_listed(counts.sum(), "triplets")
    near = np.repeat(near, counts)
    i = points[near]
    far = first_different[i] + np.arange(len(i)) - np.repeat(np.cumsum(counts) - counts, counts)
    # c_ij c_il holds v_i twice. Logarithms, because the product can underflow.
    logs = np.log(found.weights[pair[near]]) + np.log(found.weights[pair[far]])
    if point_weights is not None:
        logs -= np.log(point_weights[i])
    members = np.stack([i, partners[near], partners[far]])
    return Triplets(pairs.supply, members, unit_sum(np.exp(logs - logs.max()), "weights"))


def _check_listed(count: int, what: str) -> None:
    if count > MAX_LISTED:
        raise TooLargeError(
            f"That needs a list of {count:,} {what}; the limit is {MAX_LISTED:,.0f}. "
            "Use a smaller k, or fewer points."
        )
