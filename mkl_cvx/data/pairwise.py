"""Views that are matrices between points: a Gram matrix, distances, or a stack of Gram matrices."""

import copy
from collections.abc import Mapping, Sequence
from typing import ClassVar, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from mkl_cvx._checks import vector
from mkl_cvx._typing import Bools, Data, Floats, Index, Ints
from mkl_cvx.data.matching import as_text, common_index, is_numbering, locate, require_distinct
from mkl_cvx.data.matrices import MOVE_AXIS, Matrices, looks_symmetric, require_finite, spaced
from mkl_cvx.data.names import distinct
from mkl_cvx.data.tables import unmasked
from mkl_cvx.execution import check_dense


class Pairwise:
    """Matrices with a row for each point. Indexing takes rows, and keeps every column.

    ``rows`` holds the points' rows in ``matrices``, and ``own`` their own columns, or -1.
    """

    kind: ClassVar[str]
    names: list[str] | None = None  # of the matrices, if there can be several
    index: pd.Index = None
    columns: pd.Index = None
    diagonal: Floats | None = None

    def __init__(self, matrices: Matrices, own: Ints | None) -> None:
        self.matrices = matrices
        self.rows = np.arange(len(matrices[0]))
        self.own = self._all_own = np.full(len(self.rows), -1) if own is None else own

    @property
    def shape(self) -> tuple[int, int]:
        """The number of points, and of the points that they are compared with."""
        return len(self.rows), self.matrices[0].shape[1]

    def blank(self) -> Bools:
        """Which points have a row of nothing but NaN."""
        matrix = self.matrices[0]
        found: Bools = np.isnan(matrix[np.ix_(self.rows, spaced(self.shape[1], 8))]).all(axis=1)
        found[found] = np.isnan(matrix[self.rows[found]]).all(axis=1)
        return found

    def averaged(self, which: Bools) -> Self:
        """With some matrices replaced by (K + K') / 2, among the rows that have a column."""
        check_dense((int(which.sum()), *self.matrices[0].shape))
        rows = np.flatnonzero(self._all_own >= 0)
        square = np.ix_(rows, self._all_own[rows])
        other = copy.copy(self)
        other.matrices = list(self.matrices)
        for k in np.flatnonzero(which):
            other.matrices[k] = matrix = np.array(self.matrices[k], dtype=float)
            matrix[square] = (matrix[square] + matrix[square].T) / 2
        return other

    def __getitem__(self, index: Index) -> Self:
        part = copy.copy(self)
        where: Ints = np.atleast_1d(np.arange(len(self.rows))[index])
        part.rows, part.own = self.rows[where], self.own[where]
        part.index = None if self.index is None else self.index[where]
        part.diagonal = None if self.diagonal is None else self.diagonal[where]
        return part

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        name = type(self).__name__
        raise TypeError(f'{name} is one view, not an array. Pass Views({{"name": {name}(...)}}).')

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.shape[0]} x {self.shape[1]}>"


class _OneMatrix(Pairwise):
    def __init__(self, values: Data) -> None:
        name = type(self).__name__
        matrix = real_array(values, name)
        if matrix.ndim != 2 or matrix.size == 0:
            hint = " Expand the result of pdist with squareform." * (matrix.ndim == 1)
            raise ValueError(f"{name} takes one matrix, but got shape {matrix.shape}.{hint}")
        if isinstance(values, pd.DataFrame):
            self.index, self.columns = values.index, values.columns
        own = self._own_by_label()
        if own is None and looks_symmetric(matrix):  # then labels on either axis hold for both
            own = np.arange(len(matrix))
            self.index = self.columns = self.columns if is_numbering(self.index) else self.index
        super().__init__(matrix[None], own)

    @property
    def matrix(self) -> Floats:
        """The whole matrix, as it was given."""
        matrix: Floats = self.matrices[0]
        return matrix

    def _own_by_label(self) -> Ints | None:
        numbered = [is_numbering(self.index), is_numbering(self.columns)]
        if all(numbered):
            return None
        require_distinct(header := as_text(self.columns), f"The header of {type(self).__name__}")
        own: Ints = header.get_indexer(as_text(self.index))
        return own if not any(numbered) or (own >= 0).all() else None


class Gram(_OneMatrix):
    """A view that is a kernel matrix, K[i, j] = K(x_i, x_j).

    It is not copied, unless it is slightly asymmetric; then it is averaged with its transpose.

    Parameters
    ----------
    K : array or DataFrame of shape (n, n), or (n_new, n_train) for new points
        A DataFrame's rows and columns are matched by label, and it may have columns to spare.
        Without labels, the columns of new points are the training points, in their order.
    diagonal : array of shape (n_new,), optional
        K(x, x) for new points. Only kernels that are normalised by their diagonal need it.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> mkl.Views({"kinship": mkl.Gram([[1.0, 0.5], [0.5, 1.0]])})
    <Views of 2 points: kinship (gram)>
    """

    kind = "gram"

    def __init__(self, K: Data, diagonal: ArrayLike | None = None) -> None:
        super().__init__(K)
        if isinstance(diagonal, pd.Series) and not is_numbering(self.index):
            diagonal = diagonal.reindex(self.index)
        if diagonal is not None:
            self.diagonal = vector("diagonal", diagonal, len(self.rows))


class Distances(_OneMatrix):
    """A view that is a matrix of distances, D[i, j] = d(x_i, x_j).

    Parameters
    ----------
    D : array or DataFrame of shape (n, n), or (n_new, n_train) for new points
        Read and matched with the points as for `Gram`.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> mkl.Views({"km": mkl.Distances([[0, 12], [12, 0]])})
    <Views of 2 points: km (distances)>
    """

    kind = "distances"

    def __init__(self, D: Data) -> None:
        super().__init__(D)
        self.diagonal = np.zeros(len(self.rows))


class Stack(Pairwise):
    """The Gram matrices of an (n, n, p) stack, a list or a dict, as one view.

    Nothing is copied, but for DataFrames that must be brought into the order of the first.
    """

    kind = "gram"
    names: list[str]
    keyed = False  # whether the names are a dict's keys

    @classmethod
    def square(cls, K: Data, names: Sequence[str] | None = None) -> "Stack":
        """Matrices among the training points."""
        aligned = _aligned(K, square=True)
        matrices = _matrices(aligned)
        p, (a, b) = len(matrices), matrices[0].shape
        if names is None:
            names = list(K) if _is_dict(K) else [f"K{k}" for k in range(p)]
        if len(names) != p:
            raise ValueError(f"names has {len(names)} entries for {p} kernels; give one for each.")
        stack = cls(matrices, np.arange(a))
        stack.names, stack.keyed = distinct([str(name) for name in names]), _is_dict(K)
        if a != b:
            if b != p:  # NaN is the more telling complaint
                require_finite(matrices, stack.rows, np.arange(b), stack.names)
            hint = MOVE_AXIS if b == p else "Pass the kernels between the training points."
            raise ValueError(
                f"K must be square in its first two axes, (n, n, p); got {(a, b, p)}. {hint}"
            )
        stack.index = _point_labels(K)
        return stack

    @classmethod
    def cross(
        cls, K: Data, names: list[str], n_train: int, labels: list[str] | None = None
    ) -> "Stack":
        """Matrices between new and training points, (n_new, n_train, p).

        A dict is matched with the kernels' names, and labelled columns with the training labels.
        """
        if _is_dict(K):
            found = locate(as_text(names), as_text(K), "K", "Its keys must name the kernels.")
            K = [list(K.values())[k] for k in found]
        matrices = _matrices(_aligned(K, square=False, columns=labels))
        shape = (*matrices[0].shape, len(matrices))
        if shape[1] not in (n_train, len(labels or ())) or shape[2] != len(names):
            raise ValueError(
                f"The stack must have shape (n_new, {n_train}, {len(names)}): new points, training "
                f"points, and the p = {len(names)} kernels used in training. Got {shape}."
            )
        stack = cls(matrices, None)
        stack.names = names
        return stack


def real_array(values: Data, name: str) -> Data:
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


def _is_dict(K: Data) -> bool:
    return isinstance(K, Mapping) and not sparse.issparse(K)  # SciPy's DOK format is a dict too


def _listed(K: Data) -> list[Data]:
    if _is_dict(K):
        return list(K.values())
    return list(K) if isinstance(K, list | tuple) else [K]


def _point_labels(K: Data) -> pd.Index | None:
    """The labels of the points of square matrices, in the order that `_aligned` gives them."""
    for frame in _listed(K):
        if isinstance(frame, pd.DataFrame) and not is_numbering(frame.columns):
            rows, columns = as_text(frame.index), as_text(frame.columns)
            return frame.index if rows.is_unique and set(rows) == set(columns) else None
    return None


def _aligned(K: Data, square: bool, columns: list[str] | None = None) -> Data:
    """K with the rows and columns of its DataFrames in one order."""
    matrices = _listed(K)
    frames = {k: M for k, M in enumerate(matrices) if isinstance(M, pd.DataFrame)}
    if not frames:
        return matrices if _is_dict(K) else K
    for k, frame in frames.items():
        if square and not frame.index.equals(frame.columns):
            rows, header = as_text(frame.index), as_text(frame.columns)
            if not rows.equals(header) and set(rows) == set(header):
                frame = frame.iloc[:, locate(rows, header, f"Gram matrix {k}", "")]
            if len(rows) == len(header):
                matrices[k] = frame.set_axis(frame.index, axis=1)
        elif columns is not None and not is_numbering(frame.columns):
            remedy = "It needs a column for each training point."
            found = locate(as_text(columns), as_text(frame.columns), f"Gram matrix {k}", remedy)
            matrices[k] = frame.iloc[:, found].set_axis(columns, axis=1)
    for axis in (0, 1):
        labels = {f"K{k}": M.axes[axis] if k in frames else None for k, M in enumerate(matrices)}
        first, *others = (index for index in labels.values() if index is not None)
        if all(first.equals(other) for other in others):
            continue
        order = common_index(labels, None, union=True)
        for k in frames:
            if not is_numbering(index := labels[f"K{k}"], order):
                remedy = "Compute all the matrices on the same points."
                matrices[k] = matrices[k].take(
                    locate(order, index, f"Gram matrix {k}", remedy), axis
                )
    return matrices[0] if isinstance(K, pd.DataFrame) else matrices


def _matrices(K: Data) -> Matrices:
    """A (p, a, b) view of an array, or the list of matrices itself."""
    if isinstance(K, list | tuple) and len(K) > 0 and (sparse.issparse(K[0]) or np.ndim(K[0]) == 2):
        matrices = [real_array(matrix, "A Gram matrix") for matrix in K]
        for k, matrix in enumerate(matrices):
            if matrix.shape != matrices[0].shape:
                raise ValueError(
                    f"Gram matrix {k} has shape {matrix.shape} and matrix 0 has shape "
                    f"{matrices[0].shape}; compute them all on the same points."
                )
        return matrices
    stack = real_array(K, "K")
    if stack.ndim not in (2, 3):
        raise ValueError(
            f"K must be an (n, n, p) stack or a list of (n, n) matrices, got shape {stack.shape}. "
            "Reshape your data."
        )
    if stack.size == 0:
        raise ValueError(
            f"K has 0 feature(s) (shape={stack.shape}) while a minimum of 1 is required."
        )
    return stack[None] if stack.ndim == 2 else np.moveaxis(stack, -1, 0)
