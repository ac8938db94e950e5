"""Turn a user's X into the points that kernels read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Number
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data, Floats, Index

Column: TypeAlias = int | str
Columns: TypeAlias = Column | Sequence[Column] | slice | None

_NUMERIC = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True)
class Points:
    """Points as an (n, d) float matrix, with the original cells if some are not numbers.

    A categorical column holds codes in ``numbers``; a column of other objects holds zeros.
    """

    numbers: Floats
    cells: Any = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Index) -> "Points":
        return Points(self.numbers[index], None if self.cells is None else self.cells[index])


@dataclass(frozen=True)
class Schema:
    """What the training data taught about its columns.

    ``kinds`` holds "number", "category" or "object" for each column. ``flat`` is set when X was
    a sequence of objects and not a table.
    """

    names: list[Any] | None
    kinds: list[str]
    categories: list[list[Any]]
    flat: bool
    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, X: Data, standardize: bool = False) -> tuple["Schema", Points]:
        """Learn the columns of X, and return its points too."""
        table, flat = _as_table(X)
        d = table.shape[1]
        named = isinstance(X, pd.DataFrame)
        if named and table.columns.has_duplicates:
            twice = table.columns[table.columns.duplicated()]
            raise ValueError(f"X has several columns named {listing(twice)}; rename them.")
        kinds = [_kind(column) for _, column in table.items()]
        categories: list[list[Any]] = [
            table.iloc[:, k].dropna().drop_duplicates().tolist() if kind == "category" else []
            for k, kind in enumerate(kinds)
        ]
        names = table.columns.tolist() if named else None
        schema = cls(names, kinds, categories, flat, np.zeros(d), np.ones(d))
        points = schema._read(table)
        if standardize:
            numeric = np.array(kinds) == "number"
            mean, spread = points.numbers.mean(axis=0), points.numbers.std(axis=0)
            varies = numeric & (spread > 1e-13 * np.abs(mean))
            schema = replace(schema, mean=mean * numeric, scale=np.where(varies, spread, 1.0))
            points = schema._standardized(points)
        return schema, points

    def encode(self, X: Data) -> Points:
        """Read new points as the training points were read, matching named columns by name."""
        table, _ = _as_table(X, self.flat)
        if self.names is not None and isinstance(X, pd.DataFrame):
            if missing := [name for name in self.names if name not in table.columns]:
                raise ValueError(f"X lacks the training columns {listing(missing)}; add them.")
            table = table[self.names]
        if table.shape[1] != len(self.kinds):
            raise ValueError(
                f"X has {table.shape[1]} features, but the training data had {len(self.kinds)}; "
                "pass the same columns."
            )
        return self._standardized(self._read(table))

    def positions(self, columns: Columns, owner: str) -> tuple[int, ...]:
        """Resolve positions and names to positions."""
        every = range(len(self.kinds))
        if columns is None or isinstance(columns, slice):
            found = list(every[columns or slice(None)])
        else:
            wanted = [columns] if isinstance(columns, int | str) else columns
            found = [self._position(column, owner) for column in wanted]
        if not found:
            raise ValueError(f"Kernel {owner} selects no column; give it at least one.")
        return tuple(found)

    def label(self, position: int) -> Any:
        """The name of a column, or its position if it has none."""
        return position if self.names is None else self.names[position]

    def _position(self, column: Column, owner: str) -> int:
        d = len(self.kinds)
        if isinstance(column, Integral) and -d <= int(column) < d:
            return int(column) % d
        if isinstance(column, str) and self.names is not None and column in self.names:
            return self.names.index(column)
        known = f"{d} unnamed columns" if self.names is None else f"columns {listing(self.names)}"
        raise ValueError(
            f"Kernel {owner} asks for column {column!r}, but X has {known}. "
            "Select by position, or by name from a DataFrame."
        )

    def _standardized(self, points: Points) -> Points:
        return Points((points.numbers - self.mean) / self.scale, points.cells)

    def _read(self, table: Any) -> Points:
        numbers = np.zeros(table.shape)
        bad = table.isna().to_numpy(copy=True)
        for k, (kind, (_, column)) in enumerate(zip(self.kinds, table.items(), strict=True)):
            if kind == "number":
                numbers[:, k] = _floats(column, self.label(k))
            elif kind == "category":
                # Unseen categories get codes of their own, so they match no training point.
                cells = pd.Series([*self.categories[k], *column], dtype=object)
                numbers[:, k] = cells.factorize()[0][len(self.categories[k]) :]
        bad |= ~np.isfinite(numbers)
        if bad.any():
            row, k = map(int, np.argwhere(bad)[0])
            raise ValueError(
                f"X contains NaN or infinity at row {row}, column {self.label(k)!r}; "
                "drop or impute the missing and infinite values."
            )
        all_numbers = set(self.kinds) == {"number"}
        return Points(numbers, None if all_numbers else table.to_numpy(dtype=object, copy=True))


def by_position(X: Data) -> Any:
    """What to index to take points of X by position."""
    return X.iloc if isinstance(X, pd.DataFrame | pd.Series) else X


def count_points(X: Data) -> int:
    """The number of points in X."""
    shape = getattr(X, "shape", ())
    return int(shape[0]) if shape and all(shape) else len(_as_table(X)[0])


def take_points(X: Data, index: Index | int) -> Data:
    """Some points of X by position, in the form that X has; or, for an int, that point itself."""
    if isinstance(X, list | tuple) and not isinstance(index, int | slice):
        return [X[i] for i in np.arange(len(X))[index]]
    return by_position(sparse.csr_array(X) if sparse.issparse(X) else X)[index]


def _as_table(X: Data, flat: bool = False) -> tuple[Any, bool]:
    """Return X as a DataFrame, and whether X was a sequence of objects."""
    if sparse.issparse(X):
        raise TypeError("X is a sparse matrix, but kernels need dense data; pass X.toarray().")
    if not isinstance(X, pd.DataFrame):
        array = _objects(X) if flat else _as_array(X)
        flat = array.ndim == 1 and array.size > 0 and not isinstance(array[0], Number)
        if array.ndim != 2 and not flat:
            remedy = "Reshape your data with X.reshape(-1, 1) if it has one feature."
            if array.ndim == 3:
                remedy = 'For Gram matrices use KSpace.from_grams, or kernels="precomputed".'
            raise ValueError(f"X must have shape (n, d), got {array.shape}. {remedy}")
        X = pd.DataFrame(array, dtype=array.dtype, copy=False)
    if X.size == 0:
        what = "sample(s)" if len(X) == 0 else "feature(s)"
        raise ValueError(f"X has 0 {what} (shape={X.shape}) while a minimum of 1 is required.")
    if any(dtype.kind == "c" for dtype in X.dtypes):
        raise ValueError("Complex data not supported; split X into real and imaginary columns.")
    return X, flat


def _as_array(X: Data) -> Any:
    try:
        array = np.asarray(X)
    except ValueError:  # rows of unequal length are objects for a callable kernel
        return _objects(X)
    # NumPy turns every cell into text if one is, so take such cells from the original.
    return np.array(X, dtype=object) if array.dtype.kind in "US" else array


def _objects(X: Data) -> Any:
    return np.fromiter(X, dtype=object, count=len(X))


def _kind(column: Any) -> str:
    found = pd.api.types.infer_dtype(column)
    if found in ("string", "categorical"):
        return "category"
    # A stray word among numbers leaves the column numeric, so that reading it names the word.
    if found in _NUMERIC or any(isinstance(cell, Number) for cell in column.dropna()):
        return "number"
    return "object"


def _floats(column: Any, label: Any) -> Any:
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        row = next(i for i, cell in enumerate(column) if not isinstance(cell, Number))
        raise type(error)(
            f"X has {column.iloc[row]!r} at row {row} of the numeric column {label!r} ({error}). "
            "Correct the cell, or train with the column as dtype 'category'."
        ) from None
