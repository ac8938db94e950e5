"""Pairs of points: a list; or all or some of them, read in tiles and never listed."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.matrices import as_slice
from mkl_cvx.execution import Deadline, Resources, check_dense, sweep, tiles
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.block import Block, take_rows
from mkl_cvx.kspace.rule import Divisors, NoPairsError, PairRule, divisors, totals
from mkl_cvx.kspace.selected import Condition
from mkl_cvx.kspace.source import (
    SUBSET_MEMORY,
    KernelRows,
    ListedRows,
    RowSource,
    Subset,
    draw_balanced,
    draw_ranks,
)

_Tile = tuple[slice, slice]

# A subset with at most this share of the pairs computes its own rows, and not its parent's tiles.
_SMALL_SHARE = 1 / 8
_BYTES_A_LISTED_PAIR = 40


class ListedPairs(ListedRows):
    """Links, samples and neighbours."""

    def values(self, grams: Grams, members: Ints) -> Floats:
        return grams.pairs(members[0], members[1])

    def reweighted(self, v: Floats, balanced: bool) -> "ListedPairs":
        products = v[self.members].prod(axis=0)
        pairs = self.at(np.flatnonzero(products))
        pairs.weights = pairs.weights * products[products > 0]
        return pairs.normalized(balanced)


class AllPairs(KernelRows[_Tile]):
    """The pairs i < j, or i <= j with the diagonal, of all points or of some sorted ``points``.

    Weights whose total has no formula are added up before the first sweep, so that a sample of
    a huge space never pays for it.
    """

    has_signs = has_pairs = True

    def __init__(
        self, grams: Grams, resources: Resources, rule: PairRule, points: Ints | None = None
    ) -> None:
        self.points = np.arange(grams.shape[0]) if points is None else points
        self.n, self.skip = len(self.points), int(not rule.diagonal)
        super().__init__(grams, resources, self.n * (self.n + 1) // 2 - self.skip * self.n)
        if self.size == 0:
            raise NoPairsError("One point makes no pair; at least two are needed.")
        self.rule, self.has_offsets = rule, rule.targets is not None
        known = rule.totals(grams.shape[0])
        self._by_formula = None if known is None else divisors(known, rule.balanced)
        self._divisors = self._by_formula
        self.in_memory &= not grams.compact

    def prepare(self, resources: Resources, deadline: Deadline | None) -> None:
        """Add up the weights. A tile has few points, so those are centred as they come."""
        if self._divisors is None:
            work = partial(_tile_totals, self.rule, self.points, self.skip)
            executor = resources.executor(1, self.size, [self.rule])
            parts = sweep(work, *self.regions(), "pair weights", executor, deadline)
            self._divisors = divisors(sum(parts, np.zeros(2)), self.rule.balanced)

    def data(self) -> list[object]:
        return [self.rule, *super().data()]

    def regions(self) -> tuple[Iterator[_Tile], int]:
        return tiles((self.n, self.n), self.side, upper=True)

    def compute(self, region: _Tile, grams: Grams) -> Block:
        (rows, cols), (a, b) = region, _pairs_of(region, self.skip)
        i, j = (a, b) if self.n == grams.shape[0] else (self.points[a], self.points[b])
        if rows == cols and grams.held:
            values = grams.pairs(i, j).T
        else:
            values = grams.block(as_slice(self.points[rows]), as_slice(self.points[cols]))
            values = values.reshape(len(values), -1).T
            if rows == cols:
                side = rows.stop - rows.start
                values = take_rows(values, (a - rows.start) * side + b - rows.start)
        assert self._divisors is not None
        weights, signs, offsets = self.rule.describe(i, j, self._divisors)
        return Block(values, weights, offsets, signs, signs, (i, j))

    def places(self) -> Iterator[Ints]:
        for region in self.regions()[0]:
            i, j = _pairs_of(region, self.skip)
            if i.size:
                yield (i * self.n - i * (i + 1) // 2 - self.skip * (i + 1) + j).ravel()

    def at(self, ranks: Ints) -> ListedPairs:
        return self.listed(_Ranking(self.points, self.rule.labels, self.skip).pairs(ranks))

    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> ListedPairs:
        rule, scale = self.rule, self._by_formula or (1.0, 1.0)
        v = rule.point_weights
        points = self.points if v is None else np.flatnonzero(v)
        if balanced and rule.labels is not None:
            same, other = (_Ranking(points, rule.labels, self.skip, kind) for kind in (True, False))
            first, second = draw_balanced(len(same), len(other), size, rng)
            drawn = np.hstack([same.pairs(first), other.pairs(second)])
            return self._listed(drawn, scale).normalized(balanced=True)

        ranking = _Ranking(points, rule.labels, self.skip)

        def uniform(count: int) -> ListedPairs:
            return self._listed(ranking.pairs(draw_ranks(len(ranking), count, rng)), scale)

        if not balanced:
            return uniform(size).normalized(rule.balanced and self._by_formula is None)
        return _balanced_sample(uniform, size, rng)

    def reweighted(self, v: Floats, balanced: bool) -> "AllPairs":
        if self.rule.point_weights is not None:
            v = v * self.rule.point_weights
        rule = replace(self.rule, point_weights=v)
        return AllPairs(self.grams, self.resources, rule, np.flatnonzero(v))

    def select(self, kernels: Ints) -> Self:
        other = super().select(kernels)
        other.in_memory &= not self.grams.compact
        return other

    def where(self, keep: Condition) -> Subset:
        self.prepare(self.resources, None)
        if keep.mask is not None and not self.rule.balanced:
            points = self.points[keep.mask[self.points]]
            if not self.in_memory or len(points) ** 2 <= _SMALL_SHARE * self.n**2:
                return self._among(points)
        self.resources.local.check_work(self.size)
        return SomePairs.of(
            self, ((k, tile, None) for k, tile in enumerate(self.regions()[0])), keep
        )

    def row_points(self) -> Ints:
        return self.points[np.stack(np.triu_indices(self.n, self.skip))]

    def in_tile(self, tile: _Tile) -> tuple[Ints, Ints]:
        """The points of a tile's pairs, as index arrays that broadcast."""
        a, b = _pairs_of(tile, self.skip)
        return self.points[a], self.points[b]

    def listed(self, members: Ints) -> ListedPairs:
        """Some of the pairs, shape (2, m), with their weights unchanged."""
        assert self._divisors is not None
        return self._listed(members, self._divisors)

    def weight_of(self, i: Ints, j: Ints) -> float:
        """The total weight of some of the pairs."""
        assert self._divisors is not None
        return float(self.rule.describe(i, j, self._divisors)[0].sum())

    def _among(self, points: Ints) -> Subset:
        """All pairs of some of the points."""
        v, old = np.zeros(self.grams.shape[0]), self.rule.point_weights
        v[points] = 1 if old is None else old[points]
        try:
            pairs = AllPairs(
                self.grams, self.resources, replace(self.rule, point_weights=v), points
            )
            pairs.prepare(self.resources, None)
        except NoPairsError:
            return None
        assert pairs._divisors is not None
        assert self._divisors is not None
        return pairs.within_budget_of(self), pairs._divisors[0] / self._divisors[0]

    def _listed(self, members: Ints, scale: Divisors) -> ListedPairs:
        columns = self.rule.describe(members[0], members[1], scale)
        return ListedPairs(self.grams, self.resources, members, *columns)


class _Marks(NamedTuple):
    """Which pairs of a tile are kept, at one bit each, and how many."""

    tile: _Tile
    bits: NDArray[np.uint8]
    size: int

    def kept(self) -> Ints:
        return np.flatnonzero(np.unpackbits(self.bits).view(bool))


class SomePairs(KernelRows[int]):
    """The marked pairs among `AllPairs`, whose tiles they read, and share if those are kept.

    ``marks`` has the tiles with any such pair, by number, and ``weight`` is that of all of them.
    """

    has_signs = has_pairs = True

    def __init__(self, whole: AllPairs, marks: dict[int, _Marks], weight: float) -> None:
        super().__init__(whole.grams, whole.resources, sum(each.size for each in marks.values()))
        self.whole, self.marks, self.weight = whole, marks, weight
        self.side, self.in_memory, self.has_offsets = whole.side, whole.in_memory, whole.has_offsets

    @classmethod
    def of(
        cls, whole: AllPairs, among: Iterator[tuple[int, _Tile, Ints | None]], keep: Condition
    ) -> Subset:
        """Mark the pairs that meet a condition, among all or some of those of each tile.

        The condition is evaluated here and now, so later changes to what it reads have no effect.
        """
        check_dense((whole.size // 64,))
        marks, weight = {}, 0.0
        for number, tile, candidates in among:
            i, j = np.broadcast_arrays(*whole.in_tile(tile))
            kept: Bools = keep(i, j) if i.size else np.zeros(0, bool)
            if candidates is not None:
                kept = kept & (np.bincount(candidates, minlength=i.size) > 0)
            if size := int(np.count_nonzero(kept)):
                marks[number] = _Marks(tile, np.packbits(kept), size)
                weight += whole.weight_of(i[kept.reshape(i.shape)], j[kept.reshape(j.shape)])
        if not weight:
            return None
        pairs, room = cls(whole, marks, weight), SUBSET_MEMORY * whole.resources.memory
        if pairs.size <= min(_SMALL_SHARE * whole.size, room / _BYTES_A_LISTED_PAIR):
            return whole.listed(pairs.row_points()).normalized().within_budget_of(whole), weight
        return pairs, weight

    @property
    def at_hand(self) -> bool:
        return self.in_memory and self.marks.keys() <= self.whole._kept.keys()

    def data(self) -> list[object]:
        return [*self.whole.data(), self]

    def regions(self) -> tuple[Iterator[int], int]:
        return iter(self.marks), len(self.marks)

    def compute(self, region: int, grams: Grams) -> Block:
        return self._marked(region, self.whole.compute(self.marks[region].tile, grams))

    def read(self, piece: tuple[int, int], mu: Floats | None = None) -> list[Block]:
        number = piece[1]
        return [self._marked(number, self.whole.read((number, self.marks[number].tile), mu)[0])]

    def places(self) -> Iterator[Ints]:
        n = self.grams.shape[0]
        counts = np.zeros(n, np.intp)
        for number in self.marks:
            counts += np.bincount(self._members(number)[0], minlength=n)
        free = np.cumsum(counts) - counts  # the place of each point's next pair
        for number in self.marks:
            i = self._members(number)[0]
            yield free[i] + np.arange(len(i)) - np.searchsorted(i, i)
            free += np.bincount(i, minlength=n)

    def row_points(self) -> Ints:
        members = np.hstack([self._members(number) for number in self.marks])
        return members[:, members[0].argsort(kind="stable")]

    def at(self, ranks: Ints) -> ListedPairs:
        ends = np.cumsum([each.size for each in self.marks.values()])
        parts = zip(
            self.marks.items(),
            ends,
            np.split(ranks, np.searchsorted(ranks, ends[:-1])),
            strict=True,
        )
        members = [
            self._members(k)[:, own - end + m.size] for (k, m), end, own in parts if len(own)
        ]
        pairs = self.whole.listed(np.hstack([np.empty((2, 0), np.intp), *members]))
        pairs.weights = pairs.weights / self.weight
        return pairs

    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> ListedPairs:
        def uniform(count: int) -> ListedPairs:
            return self.at(draw_ranks(self.size, count, rng))

        return _balanced_sample(uniform, size, rng) if balanced else uniform(size).normalized()

    def on(self, grams: Grams) -> "SomePairs":
        return SomePairs(self.whole.on(grams), self.marks, self.weight)

    def select(self, kernels: Ints) -> "SomePairs":
        whole = self.whole.select(kernels)
        whole.side = self.side  # which the marks depend on
        return SomePairs(whole, self.marks, self.weight)

    def where(self, keep: Condition) -> Subset:
        subset = SomePairs.of(self.whole, self._candidates(), keep)
        return subset and (subset[0], subset[1] / self.weight)

    def reweighted(self, v: Floats, balanced: bool) -> RowSource:
        whole, old = copy.copy(self.whole), self.whole.rule.point_weights
        whole.rule = replace(whole.rule, point_weights=v if old is None else v * old)
        if not (subset := SomePairs.of(whole, self._candidates(), Condition(v > 0))):
            raise NoPairsError("Every pair has weight zero; give more points a positive weight.")
        return subset[0]

    def _candidates(self) -> Iterator[tuple[int, _Tile, Ints]]:
        return ((number, marks.tile, marks.kept()) for number, marks in self.marks.items())

    def _members(self, number: int) -> Ints:
        marks = self.marks[number]
        members = np.stack(np.broadcast_arrays(*self.whole.in_tile(marks.tile)))
        return members.reshape(2, -1).take(marks.kept(), axis=1)

    def _marked(self, number: int, block: Block) -> Block:
        if self.marks[number].size < len(block):
            members = tuple(self._members(number))
            block = replace(
                replace(block, members=()).take(self.marks[number].kept()), members=members
            )
        return replace(block, weights=block.weights / self.weight)


# The sources whose rows are pairs of one set of points, in one order.
Pairs: TypeAlias = AllPairs | SomePairs | ListedPairs


class _Ranking:
    """Numbers the pairs of some points: all, or those of the same or of different classes.

    With the points sorted by class, the later partners of each are one range of positions.
    """

    def __init__(
        self, points: Ints, labels: Ints | None, skip: int, same: bool | None = None
    ) -> None:
        n = len(points)
        self.points = points if labels is None else points[labels[points].argsort(kind="stable")]
        first, self.stop = np.arange(n) + skip, np.full(n, n)
        if labels is not None and same is not None:
            sizes = np.bincount(labels[points])
            class_end = np.repeat(np.cumsum(sizes), sizes)
            first, self.stop = (first, class_end) if same else (class_end, self.stop)
        self.ends = np.cumsum(self.stop - first)

    def __len__(self) -> int:
        return int(self.ends[-1])

    def pairs(self, ranks: Ints) -> Ints:
        """The pairs i <= j at some ranks, shape (2, m)."""
        a = np.searchsorted(self.ends, ranks, side="right")
        i, j = self.points[a], self.points[self.stop[a] - (self.ends[a] - ranks)]
        return np.stack([np.minimum(i, j), np.maximum(i, j)])


def pairs_by(rule: PairRule, grams: Grams, resources: Resources) -> AllPairs | ListedPairs:
    """The pairs that a rule chooses."""
    if rule.links is None:
        return AllPairs(grams, resources, rule)
    members, signs = rule.links
    weights = rule.weights(members[0], members[1])
    weights = np.ones(len(signs)) if weights is None else weights
    return ListedPairs(grams, resources, members, weights, signs).normalized(rule.balanced)


def _balanced_sample(
    uniform: Callable[[int], ListedPairs], size: int, rng: np.random.Generator
) -> ListedPairs:
    """Pairs of both signs, sought among uniform draws, where no ranking tells the signs apart."""
    for count in (3 * size, max(10 * size, 1_000_000)):
        pool = uniform(count)
        assert pool.signs is not None
        if pool.size - abs(pool.signs.sum()) > size:
            break
    return pool.sample(size, True, rng)


def _pairs_of(tile: _Tile, skip: int) -> tuple[Ints, Ints]:
    """Index arrays that broadcast to the pairs of a tile."""
    rows, cols = tile
    i, j = np.arange(rows.start, rows.stop), np.arange(cols.start, cols.stop)
    if rows != cols:
        return i[:, None], j
    counts = rows.stop - skip - i
    j = np.arange(counts.sum())
    j += np.repeat(rows.stop - np.cumsum(counts), counts)
    return np.repeat(i, counts), j


def _tile_totals(rule: PairRule, points: Ints, skip: int, tile: _Tile) -> Floats:
    a, b = _pairs_of(tile, skip)
    weights, signs, _ = rule.describe(points[a], points[b], (1.0, 1.0))
    return totals(signs, weights)
