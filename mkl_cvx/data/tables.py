"""Any X as a DataFrame, and what each of its columns holds."""

from collections.abc import Hashable, Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from mkl_cvx._typing import Bools, Data, Floats, Index

_NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
# What a list may hold to be a table. NumPy would also unpack a graph, or anything else with items.
_ROWS = (list, tuple, range, np.ndarray, pd.Series, Number, np.generic)


def as_table(X: Data, flat: bool = False) -> tuple[pd.DataFrame, bool]:
    """X as a DataFrame, and whether X was a sequence of objects, which fill a single column."""
    if sparse.issparse(X):
        raise TypeError(
            'X is a sparse matrix. Keep it sparse as Views({"name": X}), or pass X.toarray().'
        )
    if isinstance(X, Mapping):
        raise TypeError("X is a dict. Pass Views(X) for views, or DataFrame(X) for columns.")
    if not isinstance(X, pd.DataFrame):
        array = objects(X) if flat else _as_array(X)
        flat = array.ndim == 1 and array.size > 0 and not isinstance(array[0], Number | np.bool_)
        if array.ndim != 2 and not flat:
            raise ValueError(
                f"X must have shape (n, d), got {array.shape}. "
                "Reshape your data with X.reshape(-1, 1) if it has one feature."
            )
        X = pd.DataFrame(array, dtype=object if array.dtype == object else None, copy=False)
    if X.size == 0:
        what = "sample(s)" if len(X) == 0 else "feature(s)"
        raise ValueError(f"X has 0 {what} (shape={X.shape}) while a minimum of 1 is required.")
    if any(dtype.kind == "c" for dtype in set(X.dtypes)):
        raise ValueError("Complex data not supported; split X into real and imaginary columns.")
    return X, flat


def count_points(X: Data) -> int:
    """The number of points in X."""
    shape = getattr(X, "shape", ())
    return int(shape[0]) if shape and all(shape) else len(as_table(X)[0])


def take_points(X: Data, index: Index | int) -> Data:
    """Some points of X by position, in the form that X has; or, for an int, that point itself."""
    if isinstance(X, list | tuple) and not isinstance(index, int | np.integer | slice):
        return [X[i] for i in np.arange(len(X))[index]]
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[index]
    return (sparse.csr_array(X) if sparse.issparse(X) else X)[index]


def objects(X: Data) -> NDArray[Any]:
    """The items of X, each whole, as an array of shape (n,)."""
    if isinstance(X, str):
        raise TypeError("X is a single string; pass a list of strings, one for each point.")
    return np.fromiter(unmasked(X), dtype=object, count=len(X))


def unmasked(values: Data) -> Data:
    """Masked cells as NaN; NumPy would read whatever lies beneath the mask."""
    if isinstance(values, list | tuple) and any(map(_is_masked, values)):
        return [unmasked(row) for row in values]
    if not _is_masked(values):
        return values
    cells = values.data if values.dtype.kind in "fiubc" else values.data.astype(object)
    return np.where(values.mask, np.nan, cells)


def plain_numbers(table: pd.DataFrame) -> Bools:
    """Which columns have one of NumPy's real types, and so can be read together."""
    return np.array([isinstance(t, np.dtype) and t.kind in "fiub" for t in table.dtypes], bool)


def is_categorical(column: Data) -> bool:
    """Whether a column's type says that it holds categories, as Arrow's dictionaries do too."""
    return getattr(getattr(column, "dtype", None), "type", None) is pd.CategoricalDtype.type


def column_kinds(table: pd.DataFrame) -> list[str]:
    """For each column: "number", "category", "date" or "object"."""
    plain = plain_numbers(table)
    return ["number" if easy else _kind(table.iloc[:, k]) for k, easy in enumerate(plain)]


def as_floats(column: pd.Series, label: Hashable) -> Floats:
    """A numeric column as floats, naming the first cell that is not a number."""
    if column.dtype.kind in "mM" or pd.api.types.infer_dtype(column) in _DATES:
        raise ValueError(f"Column {label!r} of X holds dates, but held numbers in training.")
    try:
        return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        words = (not isinstance(cell, Number) for cell in column)
        row = int((np.fromiter(words, bool) & column.notna().to_numpy()).argmax())
        raise type(error)(
            f"X has {column.iloc[row]!r} at row {row} of the numeric column {label!r} ({error}). "
            "Correct the cell, or train with the column as dtype 'category'."
        ) from None


def looks_like_sequences(column: pd.Series) -> bool:
    """Whether text is too varied for categories: mostly distinct, and 8 letters long or more."""
    texts = column.dropna()
    if len(texts) < 10 or pd.api.types.infer_dtype(texts) != "string":
        return False
    return bool(texts.nunique() > len(texts) / 2 and texts.str.len().median() >= 8)


def _is_masked(values: Data) -> bool:
    """NumPy's own test also holds for the nullable arrays of pandas."""
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))


def _as_array(X: Data) -> NDArray[Any]:
    X = unmasked(X)
    if isinstance(X, list | tuple) and not all(isinstance(row, _ROWS) for row in X):
        return objects(X)
    try:
        array = np.asarray(X)
    except ValueError:  # rows of unequal length
        return objects(X)
    if array.ndim > 2:
        return objects(X)
    # NumPy turns every cell into text if one is, so take such cells from the original.
    return np.array(X, dtype=object) if array.dtype.kind in "US" else array


def _kind(column: pd.Series) -> str:
    if is_categorical(column):
        return "category"
    found = pd.api.types.infer_dtype(column.dropna().to_numpy(dtype=object))
    if found in ("string", "bytes", "interval") or column.dtype.type in (str, pd.Interval):
        return "category"
    if found in _DATES or column.dtype.kind in "mM":
        return "date"
    # A stray word among numbers leaves the column numeric, so that reading it names the word.
    if found in _NUMERIC or any(isinstance(cell, Number) for cell in column.dropna()):
        return "number"
    return "object"
