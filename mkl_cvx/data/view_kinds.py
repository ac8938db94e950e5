"""What kind a view is, and which of its rows are blank."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from mkl_cvx._typing import Bools, Data, Ints
from mkl_cvx.data.pairwise import Pairwise, looks_symmetric
from mkl_cvx.data.tables import (
    as_table,
    column_kinds,
    looks_like_sequences,
    plain_numbers,
    unmasked,
)

# A dense view holds counts if nothing is negative, and it has so many zeros and columns or more.
_ZEROS, _COLUMNS = 0.8, 10


def read_view(view: Data) -> tuple[str, Data, Ints]:
    """A view's kind, its data in a form that takes rows, and each given row's place or -1."""
    if isinstance(view, Pairwise):
        return view.kind, view, _places(view.blank())
    if is_sparse(view):
        if view.ndim != 2 or 0 in view.shape:
            raise ValueError(f"A sparse view must have shape (n, d), got {view.shape}.")
        matrix = csr_array(view if issparse(view) else view.sparse.to_coo())
        kind = "sparse" if (matrix.data < 0).any() else "counts"
        return kind, matrix if issparse(view) else view, _places(_sparse_blank(matrix))
    if isinstance(view, Mapping):
        raise TypeError("It is a dict. Pass Series(d) for items by label, or DataFrame(d).")
    if isinstance(view, str | set) or not hasattr(view, "__len__"):
        raise TypeError(f"A view needs a row or an item for each point, got {view!r}.")
    view = unmasked(view)
    if isinstance(getattr(view, "dtype", None), pd.CategoricalDtype):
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
    """Whether a view is a sparse matrix, or a DataFrame of sparse columns."""
    if isinstance(view, pd.DataFrame):
        return view.size > 0 and all(isinstance(t, pd.SparseDtype) for t in view.dtypes)
    return bool(issparse(view))


def looks_pairwise(view: Data) -> bool:
    """Whether a table is square and symmetric, as a matrix between the points would be."""
    if not view.shape[0] == view.shape[1] >= _COLUMNS:
        return False
    table = as_table(view)[0]
    return bool(plain_numbers(table).all()) and looks_symmetric(table.to_numpy())


def _sparse_blank(matrix: Any) -> Bools:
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


def _items_kind(items: list[Any]) -> str:
    """Ten or more strings are categories if each occurs four times, on average."""
    if not all(isinstance(item, str) for item in items):
        return "objects"
    return "categories" if len(items) >= max(10, 4 * len(set(items))) else "sequences"


def _table_kind(table: Any) -> str:
    if table.shape[1] == 1 and looks_like_sequences(table.iloc[:, 0]):
        return "sequences"
    if len(table) == 0 or table.shape[1] < _COLUMNS or set(column_kinds(table)) != {"number"}:
        return "table"
    values = table.to_numpy()
    if values.dtype == object:
        values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    return "counts" if values.min() >= 0 and np.mean(values == 0) >= _ZEROS else "table"


def _places(blank: Bools) -> Ints:
    return np.where(blank, -1, np.arange(len(blank)))
