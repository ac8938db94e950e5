"""Row sources: the interface between a choice of rows and the code that sweeps over them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Deadline, Resources, spans, sweep
from mkl_cvx.kernels.grams import CombinedGrams, Grams
from mkl_cvx.kspace.block import Block, sparse_product
from mkl_cvx.kspace.derived import SelectedGrams
from mkl_cvx.kspace.rule import divisors, totals, unit_sum
from mkl_cvx.kspace.selected import Condition

Region = TypeVar("Region")
# Some rows, with weights that sum to 1 again, and the weight that they had; None if that is 0.
Subset: TypeAlias = "tuple[RowSource, float] | None"

# The share of the memory budget that one subset of a larger space may take.
SUBSET_MEMORY = 1 / 16

NO_POINTS = (
    "These rows belong to no points: they were given as numbers, or joined from spaces that have "
    "different points or kinds of rows. Ask each space of pairs on its own."
)


class RowSource(ABC):
    """Rows with weights that sum to 1, cut into pieces that can be read in any process.

    Attributes
    ----------
    size : int
        How many things can be sampled: pairs, triplets or rows.
    width : int
        About how many coordinates of a point go into a row.
    has_offsets, has_signs, has_pairs, in_memory, compiled : bool
        See `Sweeps`.
    """

    size: int
    width = 1
    has_offsets = has_signs = has_pairs = in_memory = compiled = False

    @property
    def n_rows(self) -> int:
        return self.size

    @property
    def at_hand(self) -> bool:
        """Whether every row is in memory already."""
        return self.in_memory

    @abstractmethod
    def pieces(self) -> tuple[Iterator[Any], int]:
        """Small picklable names for the pieces, the same every time; and their number."""

    @abstractmethod
    def read(self, piece: Any, mu: Floats | None = None) -> list[Block]:
        """The blocks of a piece, none empty. Given mu, ``values @ mu`` is their only column."""

    @abstractmethod
    def places(self) -> Iterator[Ints]:
        """For each block of a sweep, where its rows stand in `KSpace.rows`."""

    @abstractmethod
    def at(self, ranks: Ints) -> "RowSource":
        """The things at some sorted ranks below ``size``, with their weights unchanged."""

    @abstractmethod
    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> "RowSource":
        """Draw without replacement, and make the weights sum to 1 again."""

    def on(self, grams: Grams) -> "RowSource":
        """The same choice of rows, with the values of other kernels on the same points."""
        raise ValueError("These rows do not come from one set of kernels, so they take no others.")

    def select(self, kernels: Ints) -> "RowSource":
        """The same rows, with the columns of some kernels."""
        raise ValueError(f"The rows of {type(self).__name__} cannot be cut to some kernels.")

    def where(self, keep: Condition) -> Subset:
        """The rows whose points meet a condition, in the same order."""
        raise ValueError(NO_POINTS)

    def row_points(self) -> Ints:
        """The r points of each row, in the order of `KSpace.rows`; shape (r, n_rows)."""
        raise ValueError(NO_POINTS)

    def reweighted(self, v: Floats, balanced: bool) -> "RowSource":
        """The pairs of points with v > 0, their weights multiplied by v_i v_j and normalised."""
        raise ValueError("Only the pairs of one set of points can be reweighted by their points.")

    def prepare(self, resources: Resources, deadline: Deadline | None) -> None:  # noqa: B027
        """Do the work that is deferred until the first sweep."""

    def data(self) -> list[object]:
        """What a cluster should hold between sweeps, each object after those inside it."""
        return [self]


class KernelRows(RowSource, Generic[Region]):
    """Rows that are computed from kernel values a region at a time, and kept if they fit."""

    def __init__(self, grams: Grams, resources: Resources, size: int) -> None:
        p, n = len(grams.names), grams.shape[0]
        self.grams, self.resources, self.size = grams, resources, size
        self.compiled, self.width = grams.compiled, grams.width
        self.side = resources.plan(p, p * n * n / 2, grams.width)[1]
        self.in_memory = resources.client is None and 8 * size * (p + 4) <= resources.memory / 2
        self._kept: dict[int, Block] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    @abstractmethod
    def regions(self) -> tuple[Iterator[Region], int]:
        """The parts that are computed at a time, and their number."""

    @abstractmethod
    def compute(self, region: Region, grams: Grams) -> Block:
        """The rows of a region, from any kernels on the same points."""

    @property
    def at_hand(self) -> bool:
        return self.in_memory and len(self._kept) == self.regions()[1]

    def pieces(self) -> tuple[Iterator[tuple[int, Region]], int]:
        regions, count = self.regions()
        return enumerate(regions), count

    def read(self, piece: tuple[int, Region], mu: Floats | None = None) -> list[Block]:
        (number, region), grams = piece, self.grams
        if not self.in_memory:
            block = self.compute(region, grams if mu is None else CombinedGrams(grams, mu))
        else:
            if number not in self._kept:
                self._kept[number] = self.compute(region, grams)
            block = self._kept[number]
            if mu is not None:
                block = replace(block, values=sparse_product(block.values, mu)[:, None])
        return [block] if len(block) else []

    def on(self, grams: Grams) -> Self:
        other = copy.copy(self)  # which leaves the kept rows behind
        other.grams = grams
        return other

    def select(self, kernels: Ints) -> Self:
        other = copy.copy(self)
        KernelRows.__init__(other, SelectedGrams(self.grams, kernels), self.resources, self.size)
        return other

    def within_budget_of(self, whole: "KernelRows[Any]") -> Self:
        """Keep these rows only if ``whole`` keeps its own or they are few, as subsets add up."""
        size = 8 * self.size * (len(self.grams.names) + 4)
        self.in_memory &= whole.in_memory or size <= SUBSET_MEMORY * self.resources.memory
        return self

    def data(self) -> list[object]:
        return [self.grams, self]


class ListedRows(KernelRows[slice]):
    """A row for each of m listed tuples of points. A subclass gives its `values`, and no more.

    Parameters
    ----------
    grams : Grams
    resources : Resources
        Those of the space: ``space.kernels.grams`` and ``space.resources``.
    members : integer array of shape (r, m)
        The r points of each row, counted from 0.
    weights : non-negative array of shape (m,)
        `KSpace.with_rows` scales them to sum to 1.
    signs, offsets : arrays of shape (m,), optional
        A sign multiplies its row, and lets it have an intercept.
    """

    def __init__(
        self,
        grams: Grams,
        resources: Resources,
        members: Ints,
        weights: Floats,
        signs: Floats | None = None,
        offsets: Floats | None = None,
    ) -> None:
        members, weights = np.asarray(members), np.asarray(weights, dtype=float)
        _check_listed(members, weights, (signs, offsets), grams.shape[0])
        super().__init__(grams, resources, len(weights))
        self.members, self.weights, self.signs, self.offsets = members, weights, signs, offsets
        self.has_signs, self.has_offsets = signs is not None, offsets is not None
        self.has_pairs = self.has_signs and len(members) == 2
        self._centred = False

    @abstractmethod
    def values(self, grams: Grams, members: Ints) -> Floats:
        """The rows of some columns of ``members``, shape (p, m). They are linear in the kernels."""

    def regions(self) -> tuple[Iterator[slice], int]:
        # Listed rows need more memory each than those of a tile, so a region has a quarter as many.
        parts = spans(self.size, max(1, self.side**2 // 4))
        return iter(parts), len(parts)

    def compute(self, region: slice, grams: Grams) -> Block:
        members, weights, signs, offsets = self._columns(region)
        return Block(self.values(grams, members).T, weights, offsets, signs, signs, tuple(members))

    def places(self) -> Iterator[Ints]:
        return (np.arange(part.start, part.stop) for part in self.regions()[0])

    def at(self, ranks: Ints) -> Self:
        return self._of(*self._columns(ranks))

    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> Self:
        if not balanced or self.signs is None:
            return self.at(draw_unsigned(self.weights, size, balanced, rng)).normalized()
        same, other = (np.flatnonzero(sign * self.signs * self.weights > 0) for sign in (1, -1))
        first, second = draw_balanced(len(same), len(other), size, rng)
        return self.at(np.append(same[first], other[second])).normalized(balanced=True)

    def where(self, keep: Condition) -> Subset:
        rows = self.at(np.flatnonzero(keep(*self.members)))
        weight = float(rows.weights.sum())
        return (rows.normalized().within_budget_of(self), weight) if weight else None

    def row_points(self) -> Ints:
        return self.members.astype(np.intp)

    def normalized(self, balanced: bool = False) -> Self:
        """Make the weights sum to 1; if balanced, to 1/2 for each sign."""
        if self.signs is None:
            weights = unit_sum(self.weights, "weights of the rows")
        else:
            same, different = divisors(totals(self.signs, self.weights), balanced)
            weights = self.weights / np.where(self.signs > 0, same, different)
        return self._of(self.members, weights, self.signs, self.offsets)

    def prepare(self, resources: Resources, deadline: Deadline | None) -> None:
        """Centre the points ahead: one region of a list may hold thousands of new ones."""
        grams = self.grams
        if not self._centred and (parts := grams.pending(self.members.ravel())):
            executor = resources.local.executor(len(grams.names), grams.size, width=grams.width)
            for _ in sweep(grams.prepare, parts, len(parts), "centring", executor, deadline):
                pass
        self._centred = True

    def _columns(self, index: Ints | slice) -> tuple[Ints, Floats, Floats | None, Floats | None]:
        signs, offsets = (None if c is None else c[index] for c in (self.signs, self.offsets))
        return self.members[:, index], self.weights[index], signs, offsets

    def _of(
        self, members: Ints, weights: Floats, signs: Floats | None, offsets: Floats | None
    ) -> Self:
        """Another list, with whatever else a subclass holds."""
        other = copy.copy(self)
        ListedRows.__init__(other, self.grams, self.resources, members, weights, signs, offsets)
        return other


def _check_listed(
    members: Ints, weights: Floats, columns: tuple[Floats | None, ...], n: int
) -> None:
    if members.ndim != 2 or members.dtype.kind not in "iu":
        raise ValueError("members must be integers of shape (points in a row, m).")
    if any(np.shape(c) != members.shape[1:] for c in (weights, *columns) if c is not None):
        raise ValueError(
            f"members has shape {members.shape}, so weights, signs and offsets need an entry for "
            f"each of its {members.shape[1]} columns. If its rows are the tuples, transpose it."
        )
    if members.min(initial=0) < 0 or members.max(initial=0) >= n:
        raise ValueError(f"members must be positions of points, from 0 to {n - 1}.")
    if not (weights >= 0).all():
        raise ValueError("The weights of the rows must be non-negative.")


def draw_ranks(total: int, size: int, rng: np.random.Generator) -> Ints:
    """Distinct ranks below a total, sorted; all of them if there are too few."""
    return np.sort(rng.choice(total, min(size, total), replace=False))


def draw_balanced(
    same: int, different: int, size: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Ranks among the pairs of each kind, half and half; if one kind runs out, the other fills."""
    n_same = min(same, max(size // 2, size - different))
    return draw_ranks(same, n_same, rng), draw_ranks(different, size - n_same, rng)


def draw_unsigned(weights: Floats, size: int, balanced: bool, rng: np.random.Generator) -> Ints:
    """Distinct rows of positive weight, sorted, where there are no kinds to balance."""
    if balanced:
        raise ValueError(
            "Triplets and given rows are not same-class or different-class, so there is nothing "
            "to balance; use balanced=False."
        )
    counted = np.flatnonzero(weights)
    return counted[draw_ranks(len(counted), size, rng)]
