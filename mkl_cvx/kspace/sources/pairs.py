"""Which pairs count and with what weight: all of them, or a list."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import spans, tiles
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.block import Block, take_rows


class Pairs(ABC):
    """A set of unordered pairs with signs and weights, cut into pieces of at most side^2."""

    @abstractmethod
    def count(self, same: bool | None = None) -> int:
        """How many pairs there are: in all, or of the same or of different classes."""

    @abstractmethod
    def at(self, ranks: Ints, same: bool | None = None) -> "ListedPairs":
        """The pairs at some ranks below ``count(same)``; their weights do not sum to 1."""

    @abstractmethod
    def pieces(self, side: int) -> tuple[Iterator[Any], int]:
        """The pieces, and their number."""

    @abstractmethod
    def read(self, piece: Any, grams: Grams) -> Block:
        """The block of one piece."""

    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> "ListedPairs":
        """Draw without replacement."""

        def draw(size: int, same: bool | None) -> ListedPairs:
            return self.at(np.sort(rng.choice(self.count(same), size, replace=False)), same)

        if not balanced:
            return draw(size, None).normalized()
        # If one kind has too few pairs, all are taken and the weights restore the balance.
        n_same = min(self.count(True), max(size // 2, size - self.count(False)))
        same, different = draw(n_same, True), draw(size - n_same, False)
        columns = zip(vars(same).values(), vars(different).values(), strict=True)
        return ListedPairs(*map(np.concatenate, columns)).normalized(balanced=True)


@dataclass(frozen=True)
class ListedPairs(Pairs):
    """Pairs given one by one."""

    i: Ints
    j: Ints
    signs: Floats
    weights: Floats

    @classmethod
    def from_links(cls, must_link: Any, cannot_link: Any, point_weights: Floats) -> "ListedPairs":
        """Must-link pairs as same-class and cannot-link pairs as different-class."""
        n = len(point_weights)
        must, cannot = _links("must_link", must_link, n), _links("cannot_link", cannot_link, n)
        if len(must) + len(cannot) == 0:
            raise ValueError("Give labels y, or at least one must_link or cannot_link pair.")
        if len(both := np.intersect1d(must, cannot)):
            pair = divmod(int(both[0]), n)
            raise ValueError(f"The pair {pair} is both must_link and cannot_link; drop one.")
        i, j = np.divmod(np.concatenate([must, cannot]), n)
        signs = np.repeat([1.0, -1.0], [len(must), len(cannot)])
        return cls(i, j, signs, point_weights[i] * point_weights[j])

    def normalized(self, balanced: bool = False) -> "ListedPairs":
        """Make the weights sum to 1; if balanced, to 1/2 for each sign."""
        same = self.signs > 0
        scales = _class_scales(self.weights[same].sum(), self.weights[~same].sum(), balanced)
        return replace(self, weights=self.weights * np.where(same, *scales))

    def count(self, same: bool | None = None) -> int:
        return len(self.i) if same is None else int(np.sum((self.signs > 0) == same))

    def at(self, ranks: Ints, same: bool | None = None) -> "ListedPairs":
        t = ranks if same is None else np.flatnonzero((self.signs > 0) == same)[ranks]
        return ListedPairs(self.i[t], self.j[t], self.signs[t], self.weights[t])

    def pieces(self, side: int) -> tuple[Iterator[slice], int]:
        pieces = spans(len(self.i), max(1, side * side // 4))
        return iter(pieces), len(pieces)

    def read(self, piece: slice, grams: Grams) -> Block:
        i, j, signs = self.i[piece], self.j[piece], self.signs[piece]
        return Block(grams.pairs(i, j).T, signs, signs, self.weights[piece], i, j)


class AllPairs(Pairs):
    """Every pair i < j, or i <= j, with weight proportional to v_i v_j. None is ever listed."""

    def __init__(
        self, labels: Ints, point_weights: Floats | None, balanced: bool, diagonal: bool
    ) -> None:
        self.labels = labels.astype(np.min_scalar_type(labels.max()))  # narrow codes compare faster
        self.point_weights, self.skip = point_weights, int(not diagonal)
        v = np.ones(len(labels)) if point_weights is None else point_weights
        per_class, squares = np.bincount(labels, v), np.bincount(labels, v * v)
        same = (per_class**2 + (squares if diagonal else -squares)).sum() / 2
        different = per_class @ (per_class.sum() - per_class) / 2
        self.scales = _class_scales(same, different, balanced)

    def count(self, same: bool | None = None) -> int:
        first, stop = self._partners(same)
        return int((stop - first).sum())

    def at(self, ranks: Ints, same: bool | None = None) -> ListedPairs:
        first, stop = self._partners(same)
        ends: Ints = np.cumsum(stop - first)
        a = np.searchsorted(ends, ranks, side="right")
        i, j = self._order[a], self._order[stop[a] - (ends[a] - ranks)]
        i, j = np.minimum(i, j), np.maximum(i, j)
        return ListedPairs(i, j, *self._describe(i, j))

    def pieces(self, side: int) -> tuple[Iterator[tuple[slice, slice]], int]:
        return tiles((len(self.labels),) * 2, side, upper=True)

    def read(self, piece: tuple[slice, slice], grams: Grams) -> Block:
        rows, cols = piece
        values = grams.block(rows, cols)
        k, a, b = values.shape
        values = values.reshape(k, a * b).T
        i, j = np.arange(rows.start, rows.stop)[:, None], np.arange(cols.start, cols.stop)
        if rows == cols:
            upper = np.flatnonzero(j - i >= self.skip)
            i, j = rows.start + upper // b, rows.start + upper % b
            values = take_rows(values, upper)
        signs, weights = self._describe(i, j)
        return Block(values, signs, signs, weights, i, j)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.labels, kind="stable")

    def _partners(self, same: bool | None) -> tuple[Ints, Ints]:
        """With points sorted by class, the later partners of each are one range of positions."""
        n = len(self.labels)
        later, end = np.arange(n) + self.skip, np.full(n, n)
        if same is None:
            return later, end
        sizes = np.bincount(self.labels)
        class_end = np.repeat(np.cumsum(sizes), sizes)
        return (later, class_end) if same else (class_end, end)

    def _describe(self, i: Ints, j: Ints) -> tuple[Floats, Floats]:
        same = (self.labels[i] == self.labels[j]).ravel()
        signs = (2 * same.view(np.int8) - 1).astype(float)
        if self.scales[0] == self.scales[1]:
            weights = np.full(len(same), self.scales[0])
        else:
            weights = np.where(same, *self.scales)
        if self.point_weights is not None:
            weights *= (self.point_weights[i] * self.point_weights[j]).ravel()
        return signs, weights


def _class_scales(same: float, different: float, balanced: bool) -> tuple[float, float]:
    """What to multiply same-class and different-class weights by, given their totals."""
    if balanced and min(same, different) <= 0:
        kind = "same-class" if same <= 0 else "different-class"
        raise ValueError(
            f"There is no {kind} pair of positive weight to balance; use balanced=False."
        )
    if same + different <= 0:
        raise ValueError("Every pair has weight zero; give more points a positive point weight.")
    return (0.5 / same, 0.5 / different) if balanced else (1 / (same + different),) * 2


def _links(name: str, links: Any, n: int) -> Ints:
    """Distinct pairs, each coded as i n + j with i < j."""
    pairs = np.asarray([] if links is None else list(links))
    if pairs.size == 0:
        return np.empty(0, dtype=np.intp)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be a sequence of pairs of point positions, such as [(0, 3)]."
        )
    i, j = np.sort(pairs.astype(np.intp), axis=1).T
    if (bad := (i < 0) | (j >= n) | (i == j)).any():
        raise ValueError(
            f"{name} has the pair {tuple(pairs[bad][0].tolist())}; "
            f"a pair needs two different positions from 0 to {n - 1}."
        )
    return np.unique(i * n + j)
