"""A bank of linear kernels on single columns, as in genomics, where each kernel has rank one.

Centred and scaled, K_k(x, z) = u_k(x) u_k(z) with u_k(x) = (x_k - mean_k) factor_k(x). So a tile
is one product, and sum_k mu_k K_k is a product of matrices that forms no kernel at all.
"""

import numpy as np

from mkl_cvx._typing import Floats, Index, Ints
from mkl_cvx.kernels.grams.base import Grams
from mkl_cvx.kernels.grams.scaling import LazyShifts, ScaledGrams, Shifts


def scaled_training(raw: Grams, center: bool, shifts: Shifts) -> Grams:
    """Square kernels, with the shifts that the statistics of their own points give."""
    if isinstance(shifts, LazyShifts) or (U := raw.roots()) is None:
        return ScaledGrams(raw, shifts, shifts)
    if center:
        count = len(U) if raw.present is None else np.maximum(raw.present.sum(axis=1), 1)
        U -= U.sum(axis=0) / count
    U *= shifts.table[1].T
    return RankOneGrams(U, raw)


class RankOneGrams(Grams):
    """K_k(x_i, x_j) = U[i, k] U[j, k], for the kernels and points of ``raw``."""

    def __init__(self, U: Floats, raw: Grams) -> None:
        self.U, self.names, self.shape, self.square = U, raw.names, raw.shape, True
        self.present = self.present_columns = raw.present
        self.compiled = raw.compiled

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        # The kernels of a pair lie side by side, since there are many and a tile is narrow.
        return np.moveaxis(self._at(rows, kernels)[:, None] * self._at(cols, kernels), -1, 0)

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return (self._at(i, kernels) * self._at(j, kernels)).T

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        return (self.U[rows] * mu) @ self.U[cols].T

    def _at(self, points: Index, kernels: Ints | None) -> Floats:
        if kernels is None:
            return self.U[points]
        if isinstance(points, slice):
            return self.U[points].take(kernels, axis=1)
        return self.U[np.ix_(points, kernels)]
