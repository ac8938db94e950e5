"""K-space: the pairs of points, as rows of kernel values."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from mkl_cvx._checks import integer, vector
from mkl_cvx._sweep import Watch, sweep
from mkl_cvx._typing import Data, Floats, Ints, Seed
from mkl_cvx.kernels.bank import KernelBank, Kernels, as_bank, is_precomputed
from mkl_cvx.kernels.grams import (
    DEFAULT_MEMORY,
    CombinedGrams,
    Grams,
    Resources,
    StoredGrams,
    check_dense,
    check_work,
)
from mkl_cvx.kernels.points import by_position, count_points
from mkl_cvx.kernels.stacks import read_square, screen
from mkl_cvx.kspace.block import Block, sparse_product
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.kspace.labels import class_codes
from mkl_cvx.kspace.pairs import AllPairs, ListedPairs, Pairs

R = TypeVar("R")


class Options(TypedDict, total=False):
    """The keyword arguments of `KSpace`."""

    balanced: bool
    diagonal: bool
    point_weights: ArrayLike | None
    must_link: ArrayLike | None
    cannot_link: ArrayLike | None
    memory: float
    n_threads: int | None
    tile: int | None


class KSpace:
    """The pairs t = (i, j) that stage one classifies, each with a row a_t and a weight c_t.

    The row is a_t = s_t (K_1(x_i, x_j), ..., K_p(x_i, x_j)), with s_t = +1 for the same class and
    -1 otherwise. The weights sum to 1. Build one with `from_data` or `from_grams`; both take
    the keyword arguments below.

    Parameters
    ----------
    balanced : bool, default False
        Give same-class and different-class pairs half of the weight each.
    diagonal : bool, default False
        Include the pairs (i, i).
    point_weights : array of shape (n,), optional
        Make c_ij proportional to the product of the two points' weights.
    must_link, cannot_link : sequences of (i, j), optional
        Use just these pairs, with s = +1 and s = -1, in place of labels.
    memory : float, default 1e9
        The budget in bytes. Rows are kept if they fit in half of it, else recomputed in tiles.
    n_threads : int, optional
        Threads for a sweep. By default large sweeps use every core that BLAS may use.
    tile : int, optional
        The side of a tile; by default up to 256, as the budget allows.

    Attributes
    ----------
    names : list of p str
    info : SpaceInfo
    """

    def __init__(
        self,
        grams: Grams,
        y: Any = None,
        *,
        balanced: bool = False,
        diagonal: bool = False,
        point_weights: ArrayLike | None = None,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
        memory: float = DEFAULT_MEMORY,
        n_threads: int | None = None,
        tile: int | None = None,
    ) -> None:
        n = grams.shape[0]
        v = None if point_weights is None else vector("point_weights", point_weights, n)
        self._pairs: Pairs
        self._labels: Ints | None = None
        if y is None:
            if diagonal:
                raise ValueError("diagonal=True needs labels y; links give no diagonal pairs.")
            links = ListedPairs.from_links(must_link, cannot_link, np.ones(n) if v is None else v)
            self._pairs = links.normalized(balanced)
        elif must_link is None and cannot_link is None:
            self._labels = class_codes(y, n)
            self._pairs = AllPairs(self._labels, v, balanced, diagonal)
        else:
            raise ValueError("Give either labels y or must_link and cannot_link pairs, not both.")
        self.names = grams.names
        self.info = SpaceInfo(
            n_points=n,
            n_pairs=self._pairs.count(),
            balanced=bool(balanced),
            diagonal=bool(diagonal),
            point_weights=v is not None,
            links=y is None,
            n_classes=None if self._labels is None else len(np.unique(self._labels)),
        )
        self._resources = Resources(memory, n_threads, tile)
        self._grams = grams
        self._X: Data = None
        self._w: Floats | None = None
        self._kept: dict[tuple[int, int], Block] = {}

    @classmethod
    def from_data(
        cls, X: Data, y: Any = None, bank: KernelBank | Kernels = None, **options: Unpack[Options]
    ) -> "KSpace":
        """All pairs of the points X. Rows are computed when needed.

        Parameters
        ----------
        X : array or DataFrame of shape (n, d), or a sequence of n objects
        y : n labels of any type
        bank : KernelBank or list of kernels, optional
            An unfitted bank is copied and fitted on X. A fitted one keeps its statistics, which
            suits held-out points. By default, `default_kernels` on standardised columns.
        **options
            See `KSpace`.
        """
        fitted = as_bank(bank)
        if y is not None and not is_precomputed(fitted):
            class_codes(y, count_points(X))  # fail before fitting
        on_sample: bool | None = True
        if hasattr(fitted, "names_"):
            grams, on_sample = fitted._among(X)
        else:
            fitted = clone(fitted)
            limits = (
                options.get("memory", DEFAULT_MEMORY),
                options.get("n_threads"),
                options.get("tile"),
            )
            grams = fitted._scaled(fitted._fit(X, 0, Resources(*limits)))
        space = cls(grams, y, **options)._described(fitted, on_sample)
        space._X = X
        return space

    @classmethod
    def from_grams(
        cls, K: Any, y: Any = None, names: Sequence[str] | None = None, **options: Unpack[Options]
    ) -> "KSpace":
        """All pairs, from Gram matrices used exactly as given: neither copied nor centred.

        Parameters
        ----------
        K : array of shape (n, n, p), or a list of p arrays of shape (n, n)
            May be float32 or memory-mapped. Leave it unchanged while the space is in use.
        y : n labels of any type
        names : p str, optional
        **options
            See `KSpace`.
        """
        grams = read_square(K, names)
        space = cls(grams, y, **options)
        space.info = replace(space.info, indefinite=tuple(screen(grams)))
        return space

    @property
    def n_points(self) -> int:
        """The number of points, n."""
        return self.info.n_points

    @property
    def n_kernels(self) -> int:
        """The number of kernels, p."""
        return len(self.names)

    @property
    def n_pairs(self) -> int:
        """The number of unordered pairs."""
        return self.info.n_pairs

    @property
    def n_rows(self) -> int:
        """The number of rows: one for each pair, or two in a weighted space."""
        return self.n_pairs * (1 if self._w is None else 2)

    def sample(self, n_pairs: int, balanced: bool = False, random_state: Seed = None) -> "KSpace":
        """A sample of the pairs without replacement, drawn without listing them all.

        Parameters
        ----------
        n_pairs : int
        balanced : bool, default False
            Draw equally many same-class and different-class pairs. If one kind runs out, the
            other fills the sample, and each kind still carries half of the weight.
        random_state : int or generator, optional
        """
        if integer("n_pairs", n_pairs, 2 if balanced else 1) > self.n_pairs:
            raise ValueError(
                f"Cannot sample {n_pairs:,} of {self.n_pairs:,} pairs without replacement; "
                "ask for fewer, or use the whole space."
            )
        pairs = self._pairs.sample(n_pairs, balanced, np.random.default_rng(random_state))
        sampled_from = self.info.sampled_from or self.n_pairs
        return self._on(pairs, sampled_from=sampled_from, balanced=balanced or self.info.balanced)

    def weighted(self, w: ArrayLike | Callable[[Any], Any]) -> "KSpace":
        """The ordered pairs (i, j) with rows w_j a_ij, for a given weight function.

        Parameters
        ----------
        w : non-negative array of shape (n,), or callable
            A callable takes the X of `from_data` and returns n weights, or takes one point.
        """
        if callable(w) and self._X is None:
            raise ValueError("A callable w needs points; use from_data, or pass w as an array.")
        space = copy.copy(self)
        space._w = vector("w", _on_points(w, self._X) if callable(w) else w, self.n_points)
        space.info = replace(self.info, weighted=True, w_max=float(space._w.max()))
        return space

    def blocks(self) -> Iterator[Block]:
        """The rows, a block at a time."""
        return self._map(lambda block: block, "rows")

    def rows(self) -> tuple[Floats, Floats]:
        """Every row at once: A of shape (n_rows, p) and the weights c of shape (n_rows,)."""
        check_dense((self.n_rows, self.n_kernels))
        A, c = np.empty((self.n_rows, self.n_kernels)), np.empty(self.n_rows)
        start = 0
        for block in self.blocks():
            part = slice(start, start := start + len(block.weights))
            np.multiply(block.values, block.factors[:, None], out=A[part])
            c[part] = block.weights
        return A, c

    def __repr__(self) -> str:
        return f"<KSpace: {self.n_kernels} kernels on {self.info}>"

    # The methods below serve the later layers of this package.

    def _map(
        self,
        function: Callable[[Block], R],
        label: str,
        watch: Watch | None = None,
        grams: Grams | None = None,
    ) -> Iterator[R]:
        """Apply a function to every block, on threads; unless rows are kept, of any grams."""
        self._check_work()
        threads, side = self._resources.plan(self.n_kernels, self.n_pairs * self.n_kernels)
        keep = self._keeps_rows

        def work(numbered: tuple[int, Any]) -> list[R]:
            key = (side, numbered[0])
            block = self._kept.get(key)
            if block is None:
                block = self._pairs.read(numbered[1], grams or self._grams)
                if keep:
                    self._kept[key] = block
            if len(block.weights) == 0:
                return []
            return [
                function(b) for b in ([block] if self._w is None else block.both_orders(self._w))
            ]

        if any(key[0] != side for key in list(self._kept)[:1]):
            self._kept.clear()
        pieces, count = self._pairs.pieces(side)
        # Rows in memory are quick to finish, so only a sweep that recomputes them is cut short.
        for results in sweep(
            work, enumerate(pieces), count, label, threads, None if keep else watch
        ):
            yield from results

    def _map_margins(
        self,
        function: Callable[[Block, Floats], R],
        mu: Floats,
        label: str,
        watch: Watch | None = None,
    ) -> Iterator[R]:
        """Apply a function to every block and its margins a_t.mu, at the least cost."""
        if self._keeps_rows:
            return self._map(
                lambda b: function(b, sparse_product(b.values, mu) * b.factors), label, watch
            )
        combined = CombinedGrams(self._grams, mu)
        return self._map(lambda b: function(b, b.values[:, 0] * b.factors), label, watch, combined)

    def _check_work(self) -> None:
        check_work(self.n_pairs * self.n_kernels)

    @property
    def _keeps_rows(self) -> bool:
        grams = self._grams
        if isinstance(grams, StoredGrams) and isinstance(self._pairs, AllPairs):
            first = grams.matrices[0]
            if isinstance(first, np.memmap) or first.dtype != np.float64:
                return False  # whoever stores a stack this way wants no second copy
        return 8 * self.n_pairs * (self.n_kernels + 4) <= self._resources.memory / 2

    def _pilot(self, n_rows: int) -> "KSpace":
        """A fixed random sample for a solver's first guess; repeats do no harm there."""
        size = n_rows * self.n_pairs // self.n_rows
        pairs = self._pairs.at(np.sort(np.random.default_rng(0).integers(self.n_pairs, size=size)))
        total = pairs.weights.sum() or 1.0
        return self._on(replace(pairs, weights=pairs.weights / total))

    def _on(self, pairs: ListedPairs, **facts: Any) -> "KSpace":
        space = copy.copy(self)
        space._pairs, space._kept = pairs, {}
        space.info = replace(self.info, n_pairs=pairs.count(), **facts)
        return space

    def _described(self, bank: KernelBank, on_sample: bool | None = True) -> "KSpace":
        """Record what the bank knows about its kernels."""
        fitted = on_sample if bank._has_statistics else None if is_precomputed(bank) else False
        self.info = replace(
            self.info, fitted_kernels=fitted, kappa=bank.kappa_, indefinite=tuple(bank.indefinite_)
        )
        return self


def _on_points(function: Callable[[Any], Any], X: Data) -> Any:
    """Evaluate a function that takes either all points or one."""
    n, points = len(X), by_position(X)

    def takes_all(some: Data) -> bool:
        try:
            return bool(np.shape(function(some)) == (len(some),))
        except (TypeError, ValueError, LookupError, AttributeError):
            return False

    # On a square table, a function of one point can return n values by accident.
    if takes_all(points[:-1] if getattr(X, "shape", None) == (n, n) else X):
        return function(X)
    return [function(points[i]) for i in range(n)]
