"""Views that are matrices between points: a Gram matrix, or distances."""

import copy
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mkl_cvx._checks import vector
from mkl_cvx._typing import Bools, Floats, Index, Ints
from mkl_cvx.data.matching import as_text, is_numbering, require_distinct
from mkl_cvx.data.tables import unmasked

# A matrix from a file is rounded. Entries that differ by this share of the largest count as equal.
ROUNDING = 1e-4


class Pairwise:
    """A matrix with a row for each point. Indexing takes rows, and keeps every column.

    ``rows`` holds the points' rows in ``matrix``, and ``own`` their own columns, or -1.
    """

    kind: ClassVar[str]
    index: Any
    columns: Any

    def __init__(self, values: Any) -> None:
        name = type(self).__name__
        self.matrix = real_array(values, name)
        if self.matrix.ndim != 2 or self.matrix.size == 0:
            hint = " Expand the result of pdist with squareform." * (self.matrix.ndim == 1)
            raise ValueError(f"{name} takes one matrix, but got shape {self.matrix.shape}.{hint}")
        labelled = isinstance(values, pd.DataFrame)
        self.index, self.columns = (values.index, values.columns) if labelled else (None, None)
        self.rows = np.arange(len(self.matrix))
        self.own = np.full(len(self.matrix), -1)
        self.diagonal: Floats | None = None
        if not (is_numbering(self.index) and is_numbering(self.columns)):
            require_distinct(header := as_text(self.columns), f"The header of {name}")
            own = header.get_indexer(as_text(self.index))
            if not (is_numbering(self.index) or is_numbering(self.columns)) or (own >= 0).all():
                self.own = own
                return
        if looks_symmetric(self.matrix):  # then labels on either axis hold for both
            self.own = self.rows
            self.index = self.columns = self.columns if is_numbering(self.index) else self.index

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of the points that they are compared with."""
        return len(self.rows), self.matrix.shape[1]

    def blank(self) -> Bools:
        """Which points have a row of nothing but NaN."""
        found: Bools = np.isnan(np.fmax.reduce(self.matrix, axis=1))[self.rows]
        return found

    def __getitem__(self, index: Index) -> Self:
        part = copy.copy(self)
        where: Ints = np.atleast_1d(np.arange(len(self.rows))[index])
        part.rows, part.own = self.rows[where], self.own[where]
        part.index = None if self.index is None else self.index[where]
        part.diagonal = None if self.diagonal is None else self.diagonal[where]
        return part

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        name = type(self).__name__
        raise TypeError(f'{name} is one view, not an array. Pass Views({{"name": {name}(...)}}).')

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.shape[0]} x {self.shape[1]}>"


class Gram(Pairwise):
    """A view that is a kernel matrix, K[i, j] = K(x_i, x_j). It is not copied.

    Parameters
    ----------
    K : array or DataFrame of shape (n, n), or (n_new, n_train) for new points
        A DataFrame's rows and columns are matched by label, and it may have columns to spare.
        Without labels, the columns of new points are the training points, in their order.
    diagonal : array of shape (n_new,), optional
        K(x, x) for new points. Only kernels that are normalised by their diagonal need it.
    """

    kind = "gram"

    def __init__(self, K: Any, diagonal: ArrayLike | None = None) -> None:
        super().__init__(K)
        if isinstance(diagonal, pd.Series) and not is_numbering(self.index):
            diagonal = diagonal.reindex(self.index)
        if diagonal is not None:
            self.diagonal = vector("diagonal", diagonal, len(self.rows))


class Distances(Pairwise):
    """A view that is a matrix of distances, D[i, j] = d(x_i, x_j). It is not copied.

    Parameters
    ----------
    D : array or DataFrame of shape (n, n), or (n_new, n_train) for new points
        Matched with the points as for `Gram`.
    """

    kind = "distances"

    def __init__(self, D: Any) -> None:
        super().__init__(D)
        self.diagonal = np.zeros(len(self.rows))


def real_array(values: Any, name: str) -> Any:
    """Values as a real array, without a copy if they are one already."""
    if sparse.issparse(values):
        raise TypeError(f"{name} is sparse, but must be dense; use .toarray().")
    array = values if isinstance(values, np.memmap) else np.asarray(unmasked(values))
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported; {name} must be real.")
    try:
        if array.dtype.kind in "fiub":
            return array
        return np.where(pd.isna(array), np.array(None), array).astype(float)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must hold numbers only ({error}). Labels belong in a DataFrame's index."
        ) from None


def spaced(n: int, most: int) -> Ints:
    """Up to ``most`` evenly spaced positions below n."""
    return np.linspace(0, n - 1, min(n, most)).astype(np.intp)


def refuse_distances(diagonal: Floats, least: float, most: float, name: str) -> None:
    """Refuse as a kernel a matrix with this diagonal and range, if it looks like distances."""
    if most > 0 and max(np.abs(diagonal).max(), -least) <= 1e-6 * most:
        raise ValueError(
            f"{name} looks like distances: its diagonal is zero and nothing is negative. Pass "
            "Distances(D) as a view, or a kernel such as exp(-D / D.mean()). If these are "
            "similarities, restore their diagonal."
        )


def looks_symmetric(matrix: Any) -> bool:
    """Whether a matrix is square, and symmetric but for rounding in a sample of its rows.

    A point that lacks the view may have NaN in its row alone.
    """
    if matrix.shape[0] != matrix.shape[1]:
        return False
    probe = spaced(matrix.shape[0], 64)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        strips = matrix[probe].toarray(), matrix[:, probe].toarray()
    else:
        strips = matrix[probe], matrix[:, probe]
    rows, mirror = np.asarray(strips[0], float), np.asarray(strips[1], float).T
    known = np.isfinite(rows) & np.isfinite(mirror)
    known[np.arange(len(probe)), probe] = False
    if not known.any():
        return np.array_equal(np.isnan(rows), np.isnan(mirror))
    largest = np.abs(rows[np.isfinite(rows)]).max()
    return bool(np.abs(rows[known] - mirror[known]).max() <= ROUNDING * largest)
