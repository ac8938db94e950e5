"""A block of K-space rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import spans

_IN_CACHE = 2**15


@dataclass(frozen=True)
class Block:
    """m rows. Row t is ``factors[t] * values[t]``; the product is left to those who need it.

    Attributes
    ----------
    values : array of shape (m, p)
        For pairs, the kernel values z_t.
    signs : array of shape (m,), or None
        +1 for the same class, -1 otherwise; None for rows that have no sign.
    factors : array of shape (m,), or None for all ones
        For pairs, the signs, times w_j in a weighted space.
    weights : array of shape (m,)
        The weights c_t, which sum to 1 over the whole space.
    i, j : arrays that broadcast to m entries, or None
        The two points of each pair.
    offsets : array of shape (m,), or None for all zeros
        What is added to each margin.
    third : array of shape (m,), or None
        The other-class point of each triplet.
    """

    values: Floats
    signs: Floats | None
    factors: Floats | None
    weights: Floats
    i: Ints | None
    j: Ints | None
    offsets: Floats | None = None
    third: Ints | None = None

    @staticmethod
    def of(rows: Floats, weights: Floats, offsets: Floats | None = None) -> "Block":
        """Rows that belong to no points."""
        return Block(rows, None, None, weights, None, None, offsets)

    @staticmethod
    def join(blocks: Iterable["Block"], by_column: bool = False) -> "Block":
        """One new block with the factors multiplied in; it has signs and points if all parts do.

        Laid out ``by_column``, its margins read only the kernels in use.
        """
        parts = list(blocks)
        weights = np.concatenate([part.weights for part in parts])
        rows = np.empty((len(weights), parts[0].values.shape[1]), order="F" if by_column else "C")
        start = 0
        for part in parts:
            target = rows[start : (start := start + len(part))]
            for strip in spans(len(part), max(16, _IN_CACHE // rows.shape[1])):
                target[strip] = part.values[strip]  # by strips, a change of layout stays in cache
            if part.factors is not None:
                target *= part.factors[:, None]

        def joined(columns: list[Any]) -> Any:
            return None if any(column is None for column in columns) else np.concatenate(columns)

        points = [(None, None) if part.i is None else part.points for part in parts]
        i, j = (joined([pair[side] for pair in points]) for side in (0, 1))
        offsets = None
        if any(part.offsets is not None for part in parts):
            offsets = joined([np.zeros(len(b)) if b.offsets is None else b.offsets for b in parts])
        signs, third = joined([b.signs for b in parts]), joined([b.third for b in parts])
        return Block(rows, signs, None, weights, i, j, offsets, third)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def rows(self) -> Floats:
        """The rows a_t, shape (m, p)."""
        return self.values if self.factors is None else self.values * self.factors[:, None]

    @property
    def points(self) -> tuple[Ints, Ints]:
        """The first and second point of each pair, each of shape (m,)."""
        if self.i is None or self.j is None:
            raise ValueError(
                "These rows belong to no points: they were given as numbers, or joined from "
                "spaces that have different points. Ask about each space of pairs on its own."
            )
        i, j = np.broadcast_arrays(self.i, self.j)
        return i.ravel(), j.ravel()

    def both_orders(self, w: Floats) -> list["Block"]:
        """The pairs (i, j) scaled by w_j and the pairs (j, i) scaled by w_i, sharing values."""
        assert self.signs is not None
        assert self.i is not None
        assert self.j is not None
        signs = self.signs.reshape(np.broadcast_shapes(self.i.shape, self.j.shape))
        weights = self.weights / 2
        return [
            replace(self, factors=(signs * w[j]).ravel(), weights=weights, i=i, j=j)
            for i, j in ((self.i, self.j), (self.j, self.i))
        ]

    def take(self, index: Ints | slice) -> "Block":
        """Some of the rows."""
        values = self.values[index] if isinstance(index, slice) else take_rows(self.values, index)
        columns = (self.signs, self.factors, self.weights, self.offsets, self.third)
        taken: list[Any] = [None if column is None else column[index] for column in columns]
        i = j = None
        if self.i is not None and self.j is not None:
            i, j = (side.flat[index] for side in np.broadcast_arrays(self.i, self.j))
        signs, factors, weights, offsets, third = taken
        return Block(values, signs, factors, weights, i, j, offsets, third)

    def cells(self, rows: Ints, columns: Ints) -> Floats:
        """Some columns of some rows a_t."""
        cells = _take_cells(self.values, rows, columns)
        return cells if self.factors is None else cells * self.factors[rows, None]

    def product(self, x: Floats) -> Floats:
        """A x, shape (m,). Entries of x beyond the columns are ignored."""
        product = sparse_product(self.values, x[: self.values.shape[1]])
        if self.factors is not None:
            product *= self.factors
        return product

    def margins(self, x: Floats) -> Floats:
        """A x + offsets, shape (m,)."""
        return self.product(x) if self.offsets is None else self.product(x) + self.offsets

    def row_sum(self, alpha: Floats) -> Floats:
        """A'alpha, shape (p,)."""
        return (alpha if self.factors is None else alpha * self.factors) @ self.values


def take_rows(matrix: Floats, rows: Ints) -> Floats:
    """``matrix[rows]``, read along the matrix's own layout, which is several times faster."""
    return matrix.take(rows, axis=0) if matrix.flags.c_contiguous else matrix.T.take(rows, axis=1).T


def _take_cells(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    """``matrix[np.ix_(rows, columns)]``, several times faster."""
    if matrix.flags.c_contiguous:
        return np.asarray(matrix.take(rows[:, None] * matrix.shape[1] + columns))
    if matrix.flags.f_contiguous:
        return _take_cells(matrix.T, columns, rows).T
    return matrix[np.ix_(rows, columns)]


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
