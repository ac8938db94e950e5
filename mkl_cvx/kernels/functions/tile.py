"""A tile of pairs, holding the distances and inner products that its kernels share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from mkl_cvx._typing import Floats
from mkl_cvx.data.points import Points

# From this many columns a matrix product beats summing squared differences.
_WIDE = 32


class Tile:
    """Every left point against every right point, or, if paired, the t-th against the t-th."""

    def __init__(
        self, left: Points, right: Points, *, paired: bool = False, compiled: bool = False
    ) -> None:
        self.left, self.right, self.paired, self.compiled = left, right, paired, compiled
        self.shape = (len(left),) if paired else (len(left), len(right))
        self._shared: dict[tuple[Any, ...], Floats] = {}

    def dot(self, columns: tuple[int, ...]) -> Floats:
        """Inner products."""
        return self._share(_row_dot if self.paired else _dot, columns)

    def squared_distance(self, columns: tuple[int, ...]) -> Floats:
        """Squared Euclidean distances."""
        if self.paired:
            return self._share(_row_squared_distance, columns)
        if self.compiled and len(columns) < _WIDE:
            from mkl_cvx import _compiled

            return self._share(_compiled.squared_distance, columns)
        return self._share(_squared_distance, columns)

    def cityblock(self, columns: tuple[int, ...]) -> Floats:
        """L1 distances."""
        return self._share(_row_cityblock if self.paired else _cityblock, columns)

    def hamming(self, columns: tuple[int, ...]) -> Floats:
        """The fraction of columns that differ."""
        return self._share(_row_hamming if self.paired else _hamming, columns)

    def decay(self, distance: Floats, gamma: float, out: Floats) -> None:
        """Write exp(-gamma * distance) to ``out``."""
        if self.compiled:
            from mkl_cvx import _compiled

            _compiled.decay(distance.reshape(-1), gamma, out.reshape(-1))
        else:
            np.exp(np.multiply(distance, -gamma, out=out), out=out)

    def _share(self, measure: Callable[[Floats, Floats], Any], columns: tuple[int, ...]) -> Floats:
        key = (measure, columns)
        if key not in self._shared:
            self._shared[key] = measure(
                self.left.numbers.take(columns, axis=1), self.right.numbers.take(columns, axis=1)
            )
        return self._shared[key]


def _dot(X: Floats, Z: Floats) -> Any:
    return np.dot(X, Z.T)


def _squared_distance(X: Floats, Z: Floats) -> Any:
    if X.shape[1] < _WIDE:
        return cdist(X, Z, "sqeuclidean")
    origin = X.mean(axis=0)  # expanding the square far from the origin would lose digits
    X, Z = X - origin, Z - origin
    return np.maximum(_row_dot(X, X)[:, None] + _row_dot(Z, Z) - 2 * _dot(X, Z), 0)


def _cityblock(X: Floats, Z: Floats) -> Any:
    return cdist(X, Z, "cityblock")


def _hamming(X: Floats, Z: Floats) -> Any:
    return cdist(X, Z, "hamming")


def _row_dot(X: Floats, Z: Floats) -> Any:
    return np.einsum("td,td->t", X, Z)


def _row_squared_distance(X: Floats, Z: Floats) -> Any:
    difference = X - Z
    return _row_dot(difference, difference)


def _row_cityblock(X: Floats, Z: Floats) -> Any:
    return np.abs(X - Z).sum(axis=1)


def _row_hamming(X: Floats, Z: Floats) -> Any:
    return (X != Z).mean(axis=1)
