"""What kind a view is, and which of its rows are blank."""

from collections.abc import Mapping
from numbers import Number

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, issparse

from mkl_cvx._typing import Bools, Data, Ints
from mkl_cvx.data.matrices import looks_symmetric
from mkl_cvx.data.pairwise import Pairwise
from mkl_cvx.data.tables import (
    as_table,
    column_kinds,
    is_categorical,
    looks_like_sequences,
    plain_numbers,
    unmasked,
)

# A dense view holds counts if nothing is negative, and it has so many zeros and columns or more.
_ZEROS, _COLUMNS = 0.8, 10
# A sparse view of dummy columns is made dense, if it has no more columns than this.
_DENSE_COLUMNS = 2000
# Columns exclude each other by design if chance would have filled two of them in so many rows.
_CLASHES = 5

MATRICES = ("gram", "distances")


def read_view(view: Data) -> tuple[str, Data, Ints]:
    """A view's kind, its data in a form that takes rows, and each given row's place or -1."""
    if isinstance(view, Pairwise):
        return view.kind, view, _places(view.blank())
    if is_sparse(view):
        if view.ndim != 2 or 0 in view.shape:
            raise ValueError(f"A sparse view must have shape (n, d), got {view.shape}.")
        matrix = csr_array(view if issparse(view) else view.sparse.to_coo())
        kind = "sparse" if (matrix.data < 0).any() else "counts"
        if matrix.shape[1] <= _DENSE_COLUMNS and has_dummies(matrix):
            kind = "table"
        return kind, matrix if issparse(view) else view, _places(_sparse_blank(matrix))
    if isinstance(view, Mapping):
        raise TypeError("It is a dict. Pass Series(d) for items by label, or DataFrame(d).")
    if isinstance(view, str | set) or not hasattr(view, "__len__"):
        raise TypeError(f"A view needs a row or an item for each point, got {view!r}.")
    view = unmasked(view)
    if is_categorical(view):
        view = pd.DataFrame(view)
    if isinstance(view, list | tuple | range) or len(getattr(view, "shape", ())) == 1:
        return _read_items(view)
    table, flat = as_table(view)
    if flat:
        return "objects", table.to_numpy()[:, 0], np.arange(len(table))
    blank = table.isna().to_numpy().all(axis=1)
    data = view if isinstance(view, pd.DataFrame) else table.to_numpy()
    return _table_kind(table[~blank] if blank.any() else table), data, _places(blank)


def is_sparse(view: Data) -> bool:
    """Whether a view is a sparse matrix, or a DataFrame of sparse columns that omit zeros."""
    if isinstance(view, pd.DataFrame):
        types = set(view.dtypes)
        return view.size > 0 and all(
            isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in types
        )
    return bool(issparse(view))


def dense(table: Data) -> Data:
    """A view that is a table, though it may be kept sparse, as dummy columns often are."""
    if not is_sparse(table):
        return table
    return table.toarray() if issparse(table) else table.sparse.to_dense()


def looks_pairwise(view: Data) -> bool:
    """Whether a table is square and symmetric, as a matrix between the points would be."""
    if not view.shape[0] == view.shape[1] >= _COLUMNS or is_sparse(view):
        return False
    table = as_table(view)[0]
    return bool(plain_numbers(table).all()) and looks_symmetric(table.to_numpy())


def count_blanks(view: Data) -> int:
    """The number of blank cells in a view that is not a matrix between points."""
    if is_sparse(view):
        return int(np.isnan((view if issparse(view) else view.sparse.to_coo()).data).sum())
    return int(as_table(view)[0].isna().to_numpy().sum())


def _sparse_blank(matrix: csr_array) -> Bools:
    """Which rows store something, and all of it NaN."""
    rows = np.searchsorted(matrix.indptr, np.flatnonzero(np.isnan(matrix.data)), side="right") - 1
    stored = np.diff(matrix.indptr)
    blank: Bools = (stored > 0) & (np.bincount(rows, minlength=len(stored)) == stored)
    return blank


def _read_items(view: Data) -> tuple[str, Data, Ints]:
    """Read a view that lists its points. Its blanks are set aside first, as they have no shape."""
    blank = np.array([pd.isna(item) is True for item in view], dtype=bool)
    items = [item for item, absent in zip(view, blank, strict=True) if not absent]
    places = np.where(blank, -1, np.cumsum(~blank) - 1)
    if len(view) and all(isinstance(item, Number | np.bool_) for item in items):
        return "table", np.array(items).reshape(-1, 1), places
    table, flat = as_table(items)
    if flat:
        return _items_kind(items), table.to_numpy()[:, 0], places
    kind, data, rows = read_view(table.to_numpy())
    return kind, data, np.where(blank, -1, rows[places])


def _items_kind(items: list[object]) -> str:
    """Ten or more strings are categories if each occurs four times, on average."""
    if not all(isinstance(item, str) for item in items):
        return "categories" if column_kinds(as_table(items)[0]) == ["category"] else "objects"
    return "categories" if len(items) >= max(10, 4 * len(set(items))) else "sequences"


def _table_kind(table: pd.DataFrame) -> str:
    if table.shape[1] == 1 and looks_like_sequences(table.iloc[:, 0]):
        return "sequences"
    if len(table) == 0 or table.shape[1] < _COLUMNS or set(column_kinds(table)) != {"number"}:
        return "table"
    values = table.to_numpy()
    if values.dtype == object:
        values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    known = values.size - np.count_nonzero(np.isnan(values))
    if (values < 0).any() or np.count_nonzero(values == 0) < _ZEROS * known:
        return "table"
    return "table" if has_dummies(values) else "counts"


def has_dummies(matrix: Data) -> bool:
    """Whether a matrix is mostly columns of 0 and 1 that are not the words of a text.

    They are not if the other columns are measurements, which are seldom zero; or if most of them
    come in runs that never share a row, as the levels of a category do.
    """
    (n, d), columns = matrix.shape, csc_array(matrix, dtype=float, copy=True)
    columns.sum_duplicates()
    columns.data[np.isnan(columns.data)] = 0
    columns.eliminate_zeros()
    filled = np.diff(columns.indptr)
    graded = np.bincount(np.repeat(np.arange(d), filled), columns.data != 1, d) > 0
    binary = ~graded & (filled > 0)
    if binary.sum() <= graded.sum():
        return False
    if graded.any() and filled[graded].mean() > n / 2:
        return True
    run, last_run, runs = 0, np.full(n, -1), np.full(d, -1)
    for k in np.flatnonzero(binary):
        rows = columns.indices[columns.indptr[k] : columns.indptr[k + 1]]
        run += bool((last_run[rows] == run).any())
        last_run[rows] = runs[k] = run
    runs, shares = runs[binary], filled[binary] / n
    clashes = n * (np.bincount(runs, shares) ** 2 - np.bincount(runs, shares**2)) / 2
    return bool(np.count_nonzero(clashes[runs] >= _CLASHES) > np.count_nonzero(filled) / 2)


def _places(blank: Bools) -> Ints:
    return np.where(blank, -1, np.arange(len(blank)))
