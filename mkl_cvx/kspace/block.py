"""A block of K-space rows."""

from dataclasses import dataclass, replace

import numpy as np

from mkl_cvx._typing import Floats, Ints


@dataclass(frozen=True)
class Block:
    """m pairs. Row t is ``factors[t] * values[t]``; the product is left to those who need it.

    Attributes
    ----------
    values : array of shape (m, p)
        The kernel values z_t.
    signs : array of shape (m,)
        +1 for the same class, -1 otherwise.
    factors : array of shape (m,)
        The signs, times w_j in a weighted space.
    weights : array of shape (m,)
        The pair weights c_t, which sum to 1 over the whole space.
    i, j : arrays that broadcast to m entries
        The two points of each pair.
    """

    values: Floats
    signs: Floats
    factors: Floats
    weights: Floats
    i: Ints
    j: Ints

    @property
    def rows(self) -> Floats:
        """The rows a_t, shape (m, p)."""
        return self.values * self.factors[:, None]

    @property
    def points(self) -> tuple[Ints, Ints]:
        """The first and second point of each pair, each of shape (m,)."""
        i, j = np.broadcast_arrays(self.i, self.j)
        return i.ravel(), j.ravel()

    def both_orders(self, w: Floats) -> list["Block"]:
        """The pairs (i, j) scaled by w_j and the pairs (j, i) scaled by w_i, sharing values."""
        signs = self.signs.reshape(np.broadcast_shapes(self.i.shape, self.j.shape))
        weights = self.weights / 2
        return [
            replace(self, factors=(signs * w[j]).ravel(), weights=weights, i=i, j=j)
            for i, j in ((self.i, self.j), (self.j, self.i))
        ]


def take_rows(matrix: Floats, rows: Ints) -> Floats:
    """``matrix[rows]``, read along the matrix's own layout, which is several times faster."""
    return matrix.take(rows, axis=0) if matrix.flags.c_contiguous else matrix.T.take(rows, axis=1).T


def sparse_product(matrix: Floats, x: Floats) -> Floats:
    """``matrix @ x``, skipping the columns of zero weight where the layout makes that faster."""
    if (
        isinstance(matrix, np.ndarray)
        and matrix.flags.f_contiguous
        and 3 * np.count_nonzero(x) < len(x)
    ):
        used = np.flatnonzero(x)
        return x[used] @ matrix.T[used]
    return matrix @ x
