"""K-space: the pairs of points, as rows of kernel values."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, vector
from mkl_cvx._typing import Data, Floats, Ints, Seed
from mkl_cvx.data.labels import class_codes
from mkl_cvx.data.points import by_position, count_points
from mkl_cvx.execution import DEFAULT_MEMORY, Resources, check_dense
from mkl_cvx.kernels.bank import KernelBank, Kernels, as_bank, fit_copy, is_precomputed
from mkl_cvx.kernels.grams import Grams, read_square, screen
from mkl_cvx.kspace.block import Block
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.kspace.sources.pairs import AllPairs, ListedPairs, Pairs
from mkl_cvx.kspace.sweeps import Sweeps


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
        pairs: Pairs
        self.labels: Ints | None = None
        if y is None:
            if diagonal:
                raise ValueError("diagonal=True needs labels y; links give no diagonal pairs.")
            links = ListedPairs.from_links(must_link, cannot_link, np.ones(n) if v is None else v)
            pairs = links.normalized(balanced)
        elif must_link is None and cannot_link is None:
            self.labels = class_codes(y, n)
            pairs = AllPairs(self.labels, v, balanced, diagonal)
        else:
            raise ValueError("Give either labels y or must_link and cannot_link pairs, not both.")
        self.names = grams.names
        self.info = SpaceInfo(
            n_points=n,
            n_pairs=pairs.count(),
            balanced=bool(balanced),
            diagonal=bool(diagonal),
            point_weights=v is not None,
            links=y is None,
            n_classes=None if self.labels is None else len(np.unique(self.labels)),
        )
        self.sweeps = Sweeps(pairs, grams, Resources(memory, n_threads, tile))
        self._X: Data = None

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
            grams, on_sample = fitted.state_.among(X)
        else:
            limits = (
                options.get("memory", DEFAULT_MEMORY),
                options.get("n_threads"),
                options.get("tile"),
            )
            fitted, raw = fit_copy(fitted, X, 0, Resources(*limits))
            grams = fitted.state_.scaled(raw)
        space = described(cls(grams, y, **options), fitted, on_sample)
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
        return self.sweeps.n_rows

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
        pairs = self.sweeps.pairs.sample(n_pairs, balanced, np.random.default_rng(random_state))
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
        values = vector("w", _on_points(w, self._X) if callable(w) else w, self.n_points)
        space.sweeps = self.sweeps.weighted(values)
        space.info = replace(self.info, weighted=True, w_max=float(values.max()))
        return space

    def blocks(self) -> Iterator[Block]:
        """The rows, a block at a time."""
        return self.sweeps.map(lambda block: block, "rows")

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

    def _on(self, pairs: ListedPairs, **facts: Any) -> "KSpace":
        space = copy.copy(self)
        space.sweeps = self.sweeps.over(pairs)
        space.info = replace(self.info, n_pairs=pairs.count(), **facts)
        return space


def described(space: KSpace, bank: KernelBank, on_sample: bool | None = True) -> KSpace:
    """Record in a new space what its bank knows about the kernels."""
    fitted = on_sample if bank.state_.has_statistics else None if is_precomputed(bank) else False
    space.info = replace(
        space.info, fitted_kernels=fitted, kappa=bank.kappa_, indefinite=tuple(bank.indefinite_)
    )
    return space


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
