"""Rows that look only at nearby points: neighbours and triplets, found in memory linear in n."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution import memory_left, spans, sweep
from mkl_cvx.kernels.grams import CombinedGrams, Grams
from mkl_cvx.kspace.block import Block
from mkl_cvx.kspace.pairs import ListedPairs, Pairs
from mkl_cvx.kspace.source import ListedRows

# Neighbours and triplets are listed, which takes about so many bytes for each.
_MOST_LISTED, _BYTES_EACH = 3e7, 100
# Squared distances are rounded to this share of a typical K(x, x). Those that are equal on paper
# then tie, however their tiles were summed, and the earlier point wins.
_RESOLUTION = 2.0**-40


class Triplets(ListedRows):
    """The points (i, j, l), with the margin d_mu(i, l)^2 - d_mu(i, j)^2."""

    def values(self, grams: Grams, members: Ints) -> Floats:
        (i, j, third), n = members, grams.shape[0]
        # K(i, i) cancels, which leaves K(l, l) - 2 K(i, l) - (K(j, j) - 2 K(i, j)). A pair is in
        # many triplets, and is evaluated once.
        pairs, where = np.unique(np.append(i * n + third, i * n + j), return_inverse=True)
        anchors, others = np.divmod(pairs, n)
        points, position = np.unique(others, return_inverse=True)
        terms = grams.pairs(points, points).take(position, 1) - 2 * grams.pairs(anchors, others)
        return terms.take(where[: len(i)], 1) - terms.take(where[len(i) :], 1)


def neighbors(pairs: Pairs, k: int, mu: Floats, balanced: bool) -> ListedPairs:
    """The pairs in which one point is among the other's k nearest, sorted by (i, j)."""
    _check_listed(min(pairs.size, k * pairs.grams.shape[0]), "neighbours")
    found = _nearest_pairs(pairs, k, mu, by_sign=False)
    if len(found.weights) == 0:
        raise ValueError("No point has a neighbour; two must form a pair of positive weight.")
    members = np.stack(found.points)
    listed = ListedPairs(
        pairs.grams, pairs.resources, members, found.weights, found.signs, found.offsets
    )
    return listed.at(np.lexsort(members[::-1])).normalized(balanced)


def triplets(pairs: Pairs, k: int, mu: Floats, point_weights: Floats | None) -> Triplets:
    """Each i with its k nearest j of its class and l of another; by i, then nearest first."""
    n = pairs.grams.shape[0]
    _check_listed(min(pairs.size, 2 * k * n), "neighbours")
    found = _nearest_pairs(pairs, k, mu, by_sign=True)
    assert found.signs is not None
    points, partners, pair = _ranked(found, k, by_sign=True)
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
    return Triplets(pairs.grams, pairs.resources, members, np.exp(logs - logs.max())).normalized()


def _check_listed(count: int, what: str) -> None:
    if count > (limit := min(_MOST_LISTED, memory_left() / _BYTES_EACH)):
        raise TooLargeError(
            f"That needs a list of {count:,} {what}; the limit is {limit:,.0f}. "
            "Use a smaller k, or fewer points."
        )


def _nearest_pairs(pairs: Pairs, k: int, mu: Floats, by_sign: bool) -> Block:
    """The pairs in which one point is among the other's k nearest, of each sign if ``by_sign``.

    Only pairs of positive weight are candidates. The block's one column is the squared distance.
    """
    p, resources = len(mu), pairs.resources
    resources.check_work(pairs.size * p)
    pairs.prepare(resources, None)
    # For each sign and point, a squared distance beyond which no pair is among its k nearest. It
    # only falls, so a search that sees an old value keeps more pairs, and the result is the same.
    radii = np.full((2, pairs.grams.shape[0]), np.inf)
    work = partial(_search, pairs, _Metric.of(pairs, mu), k, by_sign, radii)
    executor = resources.executor(p, pairs.size * p, pairs.data(), pairs.width)
    found: list[Block] = []
    held, capacity = 0, k * radii.size
    regions, total = pairs.regions()
    for block in sweep(work, regions, total, "neighbours", executor):
        found.append(block)
        if (held := held + len(block)) > capacity:
            found = [_pruned(Block.join(found), k, by_sign, radii)]
            held = len(found[0])
            capacity = max(capacity, 2 * held)
    return _pruned(Block.join(found), k, by_sign)


def _ranked(block: Block, k: int, by_sign: bool) -> tuple[Ints, Ints, Ints]:
    """Each point's k nearest in a block: the points, their partners, and the pairs' positions.

    They are sorted by point, then by sign if ``by_sign``, and then by distance.
    """
    (i, j), pair = block.points, np.tile(np.arange(len(block.weights)), 2)
    points, partners = np.append(i, j), np.append(j, i)
    assert block.signs is not None
    groups = 2 * points + (by_sign & (block.signs[pair] < 0))
    order = np.lexsort((partners, block.values[pair, 0], groups))
    groups = groups[order]
    near = np.ones(len(order), bool)
    near[k:] = groups[k:] != groups[:-k]
    return points[order[near]], partners[order[near]], pair[order[near]]


@dataclass(frozen=True)
class _Metric:
    """The distance under K_mu, from mu_k K_k(x, x): summed over k, or (n, p) beside ``present``."""

    mu: Floats
    diagonal: Floats
    present: Floats | None
    resolution: float

    @classmethod
    def of(cls, pairs: Pairs, mu: Floats) -> "_Metric":
        grams = pairs.grams
        p, n, present = len(grams.names), grams.shape[0], grams.present
        points = np.unique(pairs.members) if isinstance(pairs, ListedPairs) else np.arange(n)
        diagonal = np.zeros((n, 1 if present is None else p))
        for part in spans(len(points), pairs.side**2):
            values = grams.pairs(points[part], points[part]).T * mu
            diagonal[points[part]] = values.sum(1, keepdims=True) if present is None else values
        typical = float(np.median(np.abs(diagonal[points].sum(axis=1))))
        resolution = _RESOLUTION * 2.0 ** np.frexp(typical)[1] if typical else 0.0
        if present is None:
            return cls(mu, diagonal[:, 0], None, resolution)
        return cls(mu, diagonal * present.T, np.ascontiguousarray(present.T, float), resolution)

    def squared(self, i: Ints, j: Ints, total: Floats) -> Floats:
        """Squared distances from the sum of the kernels, up to a factor; inf if none is shared."""
        own, has = self.diagonal, self.present
        if has is None:
            squares = (own[i] + own[j]).ravel() - 2 * total
        else:  # a point lies at the origin of a kernel that it lacks, so that adds 0 to the total
            dot = partial(np.einsum, "...k,...k")
            sums = (dot(own[i], has[j]) + dot(has[i], own[j])).ravel() - 2 * total
            shared = dot(has[i] * self.mu, has[j]).ravel()
            squares = np.divide(sums, shared, out=np.full(len(sums), np.inf), where=shared > 0)
        return np.rint(squares / self.resolution) if self.resolution else squares


def _search(
    pairs: Pairs,
    metric: _Metric,
    k: int,
    by_sign: bool,
    radii: Floats,
    region: Any,
) -> Block:
    """The pairs of one region that may be among the nearest."""
    block = pairs.compute(region, CombinedGrams(pairs.grams, metric.mu))
    assert block.signs is not None
    (i, j), kinds = block.members, [block.signs > 0, block.signs < 0] if by_sign else [True]
    squares = metric.squared(i, j, block.values[:, 0])
    counts = (block.weights > 0) & (i != j).ravel() & (squares < np.inf)
    wanted = np.zeros(len(block), bool)
    for kind, limits in zip(kinds, radii, strict=False):
        near = counts & kind & (squares <= np.maximum(limits[i], limits[j]).ravel())
        if not isinstance(pairs, ListedPairs) and np.count_nonzero(near) > 4 * k * pairs.side:
            near = _shortlist(block.points[0], block.points[1], squares, near, k)
        wanted |= near
    block = replace(block, values=squares[:, None], factors=None).take(np.flatnonzero(wanted))
    return _pruned(block, k, by_sign) if len(block) > 8 * k * pairs.side else block


def _shortlist(i: Ints, j: Ints, squares: Floats, wanted: Bools, k: int) -> Bools:
    """The wanted pairs of a tile that are within the k-th least of their row or their column."""
    # Number the tile's points without gaps, as those of a subset may lie far apart.
    i, j = (np.cumsum(np.bincount(side) > 0)[side] - 1 for side in (i - i.min(), j - j.min()))
    tile = np.full((i.max() + 1, j.max() + 1), np.inf)
    if k >= min(tile.shape):
        return wanted
    tile[i, j] = np.where(wanted, squares, np.inf)
    across, down = np.partition(tile, k - 1)[:, k - 1], np.partition(tile.T, k - 1)[:, k - 1]
    near: Bools = squares <= np.maximum(across[i], down[j])
    return wanted & near


def _pruned(block: Block, k: int, by_sign: bool, radii: Floats | None = None) -> Block:
    """The pairs that are among some point's k nearest. Each k-th distance goes into ``radii``."""
    points, _, pair = _ranked(block, k, by_sign)
    if radii is not None and block.signs is not None:
        lists = points + radii.shape[1] * (by_sign & (block.signs[pair] < 0))
        last = np.flatnonzero(lists[k - 1 :] == lists[: max(len(lists) - k + 1, 0)]) + k - 1
        radii.flat[lists[last]] = block.values[pair[last], 0]
    return block.take(np.unique(pair))
