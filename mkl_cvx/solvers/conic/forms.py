"""Conic programs as matrices, and the few ways in which the solvers combine them."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.conic.cones import Cones, Run

Sparse: TypeAlias = sparse.coo_array


@dataclass(frozen=True)
class ConicForm:
    """Minimise v'Pv / 2 + q.v + constant subject to b - Av in the cones. P and A are COO arrays.

    For multipliers y in the dual cones with Pv + q + A'y = 0, the optimum is at least
    constant - v'Pv / 2 - b.y.
    """

    P: Sparse
    q: Floats
    A: Sparse
    b: Floats
    cones: Cones
    constant: float = 0.0

    @staticmethod
    def orthant(l2: Floats | float, linear: Floats, constant: float) -> "ConicForm":
        """l2 ||v||^2 / 2 + linear.v + constant over v >= 0."""
        n, k = len(linear), np.arange(len(linear))
        P, A = matrix(np.full(n, l2), k, k, (n, n)), matrix(-np.ones(n), k, k, (n, n))
        return ConicForm(P, linear, A, np.zeros(n), Cones((Run("nonneg", 1, n),)), constant)

    def moved(self, columns: Ints, size: int) -> "ConicForm":
        """The same program in a vector of some size, with variable k at ``columns[k]``."""
        P, A, q = self.P, self.A, np.zeros(size)
        q[columns] = self.q
        P = matrix(P.data, columns[P.row], columns[P.col], (size, size))
        return replace(self, P=P, q=q, A=matrix(A.data, A.row, columns[A.col], (len(self.b), size)))

    def shifted(self, start: Floats) -> "ConicForm":
        """The program in the step v - start."""
        slope = times(self.P, start)
        constant = self.constant + float(start @ (self.q + slope / 2))
        return replace(self, q=self.q + slope, b=self.b - times(self.A, start), constant=constant)

    def composed(self, T: Sparse) -> "ConicForm":
        """The program in u, where v = T u."""
        P = (T.T @ (self.P @ T)).tocoo() if self.P.nnz else sparse.coo_array((T.shape[1],) * 2)
        return replace(self, P=P, q=self.q @ T, A=(self.A @ T).tocoo())

    def tilted(self, slope: Floats) -> "ConicForm":
        """With slope.u added, where u is the start of v."""
        q = self.q.copy()
        q[: len(slope)] += slope
        return replace(self, q=q)

    def curved(self, *blocks: tuple[Ints, Floats]) -> "ConicForm":
        """With u'Hu / 2 added for each (columns, H), where u = v[columns]. A 1-D H is diagonal."""
        parts = [(self.P.data, self.P.row, self.P.col)]
        for columns, H in blocks:
            places = np.nonzero(H)
            parts.append((H[places], columns[places[0]], columns[places[-1]]))
        data, i, j = map(np.concatenate, zip(*parts, strict=True))
        return replace(self, P=matrix(data, i, j, self.P.shape))

    def limited(self, A: Sparse, b: Floats, costs: Floats) -> "ConicForm":
        """With the inequalities A v <= b added, and with new last variables of these costs."""
        size, cones = len(self.q) + len(costs), self.cones + Cones((Run("nonneg", 1, len(b)),))
        P = matrix(self.P.data, self.P.row, self.P.col, (size, size))
        A = _joined(self.A, A, len(self.b), (len(self.b) + len(b), size))
        return ConicForm(P, np.append(self.q, costs), A, np.append(self.b, b), cones, self.constant)


@dataclass(frozen=True)
class Iterate:
    """Where a solver ended, feasible or not: the variables, the multipliers and the slacks.

    ``stop`` is the status to report if the caller's own gap turns out too large.
    """

    v: Floats
    y: Floats
    s: Floats
    stop: str = "inaccurate"
    iterations: int = 0
    unbounded: bool = False
    infeasible: bool = False

    def head(self, form: ConicForm) -> "Iterate":
        """The part that belongs to the first form of a sum."""
        m = len(form.b)
        return replace(self, v=self.v[: len(form.q)], y=self.y[:m], s=self.s[:m])


def matrix(data: ArrayLike, rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Sparse:
    """A COO array from entries of any shape."""
    return sparse.coo_array((np.ravel(data), (np.ravel(rows), np.ravel(columns))), shape=shape)


def times(M: Sparse, v: Floats) -> Floats:
    """M v for a COO array, whose own product loses its dimension when there is one row."""
    return np.bincount(M.row, M.data * v[M.col], M.shape[0]).astype(float)


def _joined(first: Sparse, second: Sparse, down: int, shape: tuple[int, int]) -> Sparse:
    parts = zip(
        (first.data, first.row, first.col),
        (second.data, second.row + down, second.col),
        strict=True,
    )
    data, rows, columns = map(np.concatenate, parts)
    return matrix(data, rows, columns, shape)
