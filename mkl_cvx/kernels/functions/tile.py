"""A tile of pairs, holding the distances and inner products that its kernels share."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.points import Source
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import Matrix, Positions
from mkl_cvx.kernels.functions import measures

Measure = Callable[[Matrix, Matrix, bool], Floats]

# A tile keeps its latest measures: this many, or as many as hold this many values.
_KEPT, _KEPT_VALUES = 4, 2**17


class Tile:
    """Every left point against every right point, or, if paired, the t-th against the t-th.

    The points are `Points` or, in the tile that a kernel writes on, one source of them.
    """

    def __init__(
        self, left: Any, right: Any, *, paired: bool = False, compiled: bool = False
    ) -> None:
        self.left, self.right, self.paired, self.compiled = left, right, paired, compiled
        self.shape: tuple[int, ...] = (len(left),) if paired else (len(left), len(right))
        self._shared: dict[Hashable, Floats] = {}
        self._latest: tuple[Source, Tile] | None = None
        self._scaled: tuple[Floats, Tile] | None = None

    def of(self, source: Source | None) -> "Tile":
        """The same pairs in one source."""
        assert source is not None
        if self._latest is None or self._latest[0] != source:
            left = self.left.part(source)
            right = left if self.right is self.left else self.right.part(source)
            self._latest = source, Tile(left, right, paired=self.paired, compiled=self.compiled)
        return self._latest[1]

    def scaled(self, factors: Floats) -> "Tile":
        """The same pairs of one source, with each column multiplied by its factor."""
        if self._scaled is None or not np.array_equal(self._scaled[0], factors):
            left = self.left.scaled(factors)
            right = left if self.right is self.left else self.right.scaled(factors)
            self._scaled = factors, Tile(left, right, paired=self.paired, compiled=self.compiled)
        return self._scaled[1]

    def dot(self, columns: Positions) -> Floats:
        """Inner products."""
        return self._measure(measures.dot, columns)

    def squared_distance(self, columns: Positions) -> Floats:
        """Squared Euclidean distances."""
        if not self._is_dense_grid:
            return self._measure(measures.squared_distance, columns)
        if len(columns) >= measures.WIDE:
            return self._share((measures.squared_distance, columns), lambda: self._by_dot(columns))
        measure = _compiled_squared_distance if self.compiled else measures.squared_distance
        return self._measure(measure, columns)

    def cityblock(self, columns: Positions) -> Floats:
        """L1 distances."""
        return self._measure(measures.cityblock, columns)

    def hamming(self, columns: Positions) -> Floats:
        """The fraction of columns that differ."""
        return self._measure(measures.hamming, columns)

    def between(
        self, measure: Measure, key: Hashable, make: Callable[[TableView], Matrix]
    ) -> Floats:
        """A measure between the features ``make(points)``; the key tells those from others."""

        def compute() -> Floats:
            X, Z = (points.features(key, make) for points in (self.left, self.right))
            return measure(X, Z, self.paired)

        return self._share((measure, key), compute)

    def entries(self, k: int) -> Floats:
        """The entries of matrix k of a Gram or distance view."""
        return self._share(k, lambda: self.left.values(k, self.right, self.paired))

    def decay(self, distance: Floats, gamma: float, out: Floats) -> None:
        """Write exp(-gamma * distance) to ``out``."""
        if self.compiled:
            from mkl_cvx.kernels.compiled import decay

            decay(distance.reshape(-1), gamma, out.reshape(-1))
        else:
            np.exp(np.multiply(distance, -gamma, out=out), out=out)

    def gaussian(self, columns: Positions, gamma: float, out: Floats) -> None:
        """Write exp(-gamma ||x - z||^2) to ``out``."""
        if self.compiled and len(columns) == 1 and out.ndim == 2 and self._is_dense_grid:
            from mkl_cvx.kernels.compiled import gaussian

            x, z = (points.numbers[:, columns[0]].copy() for points in (self.left, self.right))
            gaussian(x, z, gamma, out)
        else:
            self.decay(self.squared_distance(columns), gamma, out)

    @property
    def _is_dense_grid(self) -> bool:
        return not (self.paired or issparse(self.left.numbers))

    def _by_dot(self, columns: Positions) -> Floats:
        """Near the origin, ||x||^2 + ||z||^2 - 2 x.z loses no digits, and x.z may be at hand."""
        X, Z = self.left.columns(columns), self.right.columns(columns)
        left, right, origin = measures.dot(X, X, True), measures.dot(Z, Z, True), X.mean(axis=0)
        if origin @ origin > 0.9 * left.mean():
            return np.asarray(measures.squared_distance(X, Z, False))
        return np.asarray(np.maximum(left[:, None] + right - 2 * self.dot(columns), 0))

    def _measure(self, measure: Measure, columns: Positions) -> Floats:
        return self._share(
            (measure, columns),
            lambda: measure(self.left.columns(columns), self.right.columns(columns), self.paired),
        )

    def _share(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        shared = self._shared
        if key not in shared:
            if len(shared) >= _KEPT and len(shared) * math.prod(self.shape) > _KEPT_VALUES:
                del shared[next(iter(shared))]
            shared[key] = compute()
        return shared[key]


class ColumnTiles(Tile):
    """A tile for each of k single columns, stacked. One formula then gives k kernels at once."""

    def __init__(self, tile: Tile, columns: Ints) -> None:
        super().__init__(tile.left, tile.right, paired=tile.paired, compiled=tile.compiled)
        self.shape = (len(columns), *tile.shape)
        X, Z = (points.numbers[:, columns].T for points in (tile.left, tile.right))
        X, Z = (M.toarray(order="C") if issparse(M) else np.ascontiguousarray(M) for M in (X, Z))
        self._x, self._z = (X, Z) if self.paired else (X[:, :, None], Z[:, None, :])

    def dot(self, columns: Positions) -> Floats:
        return np.asarray(self._x * self._z)

    def squared_distance(self, columns: Positions) -> Floats:
        return np.asarray(np.square(self._x - self._z))

    def cityblock(self, columns: Positions) -> Floats:
        return np.asarray(np.abs(self._x - self._z))

    def hamming(self, columns: Positions) -> Floats:
        return np.asarray(self._x != self._z, dtype=float)


def _compiled_squared_distance(X: Floats, Z: Floats, paired: bool) -> Matrix:
    from mkl_cvx.kernels.compiled import squared_distance

    return squared_distance(np.ascontiguousarray(X), np.ascontiguousarray(Z))
