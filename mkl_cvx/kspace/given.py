"""Rows that the user computed."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mkl_cvx._checks import vector
from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.names import distinct
from mkl_cvx.execution import Resources, spans
from mkl_cvx.kspace.block import Block
from mkl_cvx.kspace.rule import real_numbers, unit_sum
from mkl_cvx.kspace.source import RowSource, draw_unsigned


class GivenRows(RowSource):
    """A matrix of rows, read ``step`` at a time. Subsets of it share the matrix."""

    rows: Ints | None = None
    columns: Ints | slice = slice(None)

    def __init__(self, A: NDArray[Any], weights: Floats, offsets: Floats | None, step: int) -> None:
        self.A, self.weights, self.offsets, self.step = A, weights, offsets, step
        self.size, self.has_offsets = len(A), offsets is not None
        self.in_memory = not isinstance(A, np.memmap)

    @classmethod
    def checked(
        cls,
        A: ArrayLike,
        weights: ArrayLike | None,
        offsets: ArrayLike | None,
        resources: Resources,
    ) -> "GivenRows":
        """Check a user's arrays. A is copied, unless it is too large for that."""
        A = _matrix(A)
        (m, p), step = A.shape, resources.plan(A.shape[1], A.size)[1] ** 2
        if 8 * A.size <= resources.memory / 2:
            A = np.array(A, dtype=float, order="C")
        for part in spans(m, step):
            if not (finite := np.isfinite(A[part])).all():
                row, column = divmod(int(finite.argmin()), p)
                raise ValueError(
                    f"A has NaN or infinity in row {part.start + row}, column {column}; "
                    "drop that row."
                )
        c = np.ones(m) if weights is None else vector("weights", weights, m)
        offsets = None if offsets is None else vector("offsets", offsets, m, signed=True)
        source = cls(A, unit_sum(c, "weights"), offsets, step)
        source.in_memory &= 8 * A.size <= resources.memory / 2
        return source

    def pieces(self) -> tuple[Iterator[slice], int]:
        parts = spans(self.size, self.step)
        return iter(parts), len(parts)

    def read(self, piece: slice, mu: Floats | None = None) -> list[Block]:
        values = self.A[piece if self.rows is None else self.rows[piece]]
        values = np.ascontiguousarray(values[:, self.columns], dtype=float)
        values = values if mu is None else (values @ mu)[:, None]
        offsets = None if self.offsets is None else self.offsets[piece]
        return [Block(values, self.weights[piece], offsets)]

    def places(self) -> Iterator[Ints]:
        return (np.arange(part.start, part.stop) for part in self.pieces()[0])

    def at(self, ranks: Ints) -> "GivenRows":
        other = copy.copy(self)
        other.rows = ranks if self.rows is None else self.rows[ranks]
        other.size, other.weights = len(ranks), self.weights[ranks]
        other.offsets = None if self.offsets is None else self.offsets[ranks]
        return other

    def select(self, kernels: Ints) -> "GivenRows":
        other = copy.copy(self)
        other.columns = kernels if isinstance(self.columns, slice) else self.columns[kernels]
        return other

    def masked(self, mask: Bools) -> "GivenRows":
        """Some rows, with weights that sum to 1."""
        rows = self.at(np.flatnonzero(mask))
        rows.weights = unit_sum(rows.weights, "weights of the rows chosen")
        return rows

    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> "GivenRows":
        drawn = self.at(draw_unsigned(self.weights, size, balanced, rng))
        A = np.asarray(self.A[drawn.rows][:, self.columns])
        return GivenRows(A, unit_sum(drawn.weights, "weights drawn"), drawn.offsets, self.step)


def default_names(p: int) -> list[str]:
    """The names of kernels that were given none."""
    return [f"K{k}" for k in range(p)]


def column_names(A: object, names: Sequence[str] | None, p: int) -> list[str]:
    """The names of the p columns of given rows."""
    given = getattr(A, "columns", default_names(p)) if names is None else names
    if isinstance(given, str) or len(given) != p:
        raise ValueError(f"names must have one entry for each of the {p} columns of A.")
    return distinct([str(name) for name in given])


def _matrix(given: ArrayLike) -> NDArray[Any]:
    if sparse.issparse(given):
        raise TypeError("A is sparse, but rows must be dense; use .toarray().")
    if np.ma.is_masked(given):
        raise ValueError("A has masked cells; drop those rows.")
    A = real_numbers("A", given)
    if A.ndim != 2 or A.size == 0:
        raise ValueError(f"A must have shape (n_rows, p) with at least one of each, got {A.shape}.")
    return A
