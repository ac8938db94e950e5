"""Kernels for counts and histograms. They read their columns as given, never standardised."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.sparse import diags_array, issparse

from mkl_cvx._checks import positive
from mkl_cvx._typing import Floats
from mkl_cvx.data.matrices import spaced
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import Matrix
from mkl_cvx.kernels.functions import measures
from mkl_cvx.kernels.functions.algebra import Kernel, inverse_root
from mkl_cvx.kernels.functions.tile import Measure, Tile

# The mean distance that sets a default gamma is taken among at most this many points.
_SAMPLE = 500


class _OnCounts(Kernel):
    psd = True
    _as_given = True

    def _counts(self, points: TableView) -> Matrix:
        counts = points.columns(self.positions)
        if (least := counts.min()) < 0:
            raise ValueError(
                f"Kernel {self.name} needs counts or histograms, but its columns hold {least:g}. "
                "Give it the values before any centring, or choose another kernel."
            )
        return counts

    def _between(self, tile: Tile, measure: Measure) -> Floats:
        return tile.between(measure, ("counts", self.positions), self._counts)


@dataclass(frozen=True, repr=False)
class Cosine(_OnCounts):
    """K(x, z) = x.z / (||x|| ||z||), and 0 for a row of zeros.

    Parameters
    ----------
    sqrt : bool, default False
        Take square roots first, which damps large counts. Nothing may be negative.
    idf : bool, default False
        Then multiply each column by 1 + log((1 + n) / (1 + m)), where m of the n training points
        are not zero in it. This stresses rare words.

    Examples
    --------
    >>> Cosine()([[3, 4]], [[6, 8], [1, 0]]).round(3)
    array([[1. , 0.6]])
    """

    sqrt: bool = False
    idf: bool = False
    weights: Floats | None = field(default=None, kw_only=True, compare=False)  # the learned idf

    sup = 1.0
    _weighable = True

    def learn(self, points: TableView) -> Self:
        if not self.idf:
            return self
        filled = (points.columns(self.positions) != 0).sum(axis=0)
        return self.changed(weights=1 + np.log((1 + len(points)) / (1 + filled)), learned=True)

    def write(self, tile: Tile, out: Floats) -> None:
        key = ("cosine", self.sqrt, self.idf, self.positions)
        out[...] = tile.between(measures.dot, key, self._directions)

    def _column_factors(self, weights: Floats) -> Floats:
        return weights if self.sqrt else np.sqrt(weights)

    def _directions(self, points: TableView) -> Matrix:
        X = self._counts(points) ** 0.5 if self.sqrt else points.columns(self.positions)
        if self.weights is not None:
            X = X @ diags_array(self.weights) if issparse(X) else X * self.weights
        factors = inverse_root(measures.dot(X, X, True))
        if not (factors > 0)[abs(X).sum(axis=1) > 1e150].all():
            raise ValueError(f"Kernel {self.name} overflows; divide its columns by a constant.")
        return (diags_array(factors) @ X).tocsr() if issparse(X) else X * factors[:, None]


@dataclass(frozen=True, repr=False)
class ChiSquared(_OnCounts):
    """K(x, z) = exp(-gamma sum_d (x_d - z_d)^2 / (x_d + z_d)), for non-negative columns.

    Parameters
    ----------
    gamma : float, optional
        By default, one over the mean of that sum between the training points; of more than 500,
        that many are taken, evenly spaced.

    Examples
    --------
    >>> ChiSquared(1)([[1, 0]], [[0, 1]]).round(3)
    array([[0.135]])
    """

    gamma: float | None = None

    sup = 1.0

    def __post_init__(self) -> None:
        if self.gamma is not None:
            self._set("gamma", positive("gamma", self.gamma))
        super().__post_init__()

    def learn(self, points: TableView) -> Self:
        if self.gamma is not None:
            return self
        sample = points.take(spaced(len(points), _SAMPLE))
        total = self._between(Tile(sample, sample), measures.chi_squared).sum()
        gamma = float(len(sample) * (len(sample) - 1) / total) if total else 1.0
        return self.changed(gamma=gamma, learned=True)

    def write(self, tile: Tile, out: Floats) -> None:
        tile.decay(self._between(tile, measures.chi_squared), self.gamma or 1.0, out)


@dataclass(frozen=True, repr=False)
class Intersection(_OnCounts):
    """K(x, z) = sum_d min(x_d, z_d), the histogram intersection, for non-negative columns.

    Examples
    --------
    >>> Intersection()([[3, 1]], [[2, 5]])
    array([[3.]])
    """

    def write(self, tile: Tile, out: Floats) -> None:
        out[...] = self._between(tile, measures.intersection)
