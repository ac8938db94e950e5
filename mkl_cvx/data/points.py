"""Turn a table into the points that kernels read."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data, Floats, Index
from mkl_cvx.data.matching import is_numbering
from mkl_cvx.data.tables import as_floats, as_table, column_kinds, plain_numbers

Column: TypeAlias = int | str
Columns: TypeAlias = Column | Sequence[Column] | slice | None
Positions: TypeAlias = tuple[int, ...] | range


@dataclass(frozen=True)
class Points:
    """Points as an (n, d) float matrix, dense or CSR, with the cells if some are not numbers.

    A categorical column holds codes in ``numbers``; a column of other objects holds zeros.
    ``units`` holds the mean and scale of each column, if they were standardised.
    """

    numbers: Any
    cells: Any = None
    units: tuple[Floats, Floats] | None = None
    _taken_from: "tuple[Points, Index] | None" = field(default=None, repr=False)
    _features: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def __getitem__(self, index: Index) -> "Points":
        cells = None if self.cells is None else self.cells[index]
        return Points(self.numbers[index], cells, self.units, (self, index))

    @property
    def width(self) -> int:
        """About how many values a point takes; a string or an object counts as a thousand."""
        stored = self.numbers.size // max(len(self), 1)
        return int(stored + (1 if self.cells is None else 1000))

    def columns(self, positions: Positions) -> Any:
        """Some columns of ``numbers``, not to be written to."""
        if positions == range(self.numbers.shape[1]):
            return self.numbers
        return self.numbers[:, list(positions)]

    def as_given(self, positions: Positions) -> Any:
        """Some columns as they were before standardising, with their zeros exact."""
        values = self.columns(positions)
        if self.units is None:
            return values
        mean, scale = (unit[list(positions)] for unit in self.units)
        return np.where(values == -mean / scale, 0.0, values * scale + mean)

    def features(self, key: Hashable, make: "Callable[[Points], Any]") -> Any:
        """The rows of ``make(points)``, made once for a whole set and sliced for its parts."""
        if self._taken_from is not None:
            whole, index = self._taken_from
            return whole.features(key, make)[index]
        if key not in self._features:
            self._features[key] = make(self)
        return self._features[key]

    def keys(self) -> list[Hashable]:
        """A value for each point, the same for points that are equal but for their objects."""
        if not issparse(self.numbers):
            return list(map(bytes, self.numbers))
        parts = (self.numbers.indices.astype(np.intp), self.numbers.data)
        columns, values = (np.split(part, self.numbers.indptr[1:-1]) for part in parts)
        return list(zip(map(bytes, columns), map(bytes, values), strict=True))

    def kept(self, cells: Collection[int] | None) -> "Points":
        """What a model keeps: the numbers, and the cells of some columns."""
        if self.cells is None or not cells:
            return Points(self.numbers, None, self.units)
        wanted = np.isin(np.arange(self.cells.shape[1]), list(cells))
        return Points(self.numbers, np.where(wanted, self.cells, np.array(None)), self.units)


@dataclass(frozen=True)
class Schema:
    """What the training data taught about its columns.

    ``kinds`` holds "number", "category", "date" or "object" for each column. ``flat`` is set when
    X was a sequence of objects and not a table, and ``sparse`` when its points are kept as CSR.
    """

    names: list[Any] | None
    kinds: list[str]
    categories: list[list[Any]]
    flat: bool
    mean: Floats
    scale: Floats
    sparse: bool = False

    @classmethod
    def fit(
        cls, X: Data, standardize: bool = False, sparse: bool = False
    ) -> tuple["Schema", Points]:
        """Learn the columns of X, and return its points too. Sparse points are not standardised."""
        table, flat = (X, False) if sparse else as_table(X)
        d = table.shape[1]
        named = isinstance(X, pd.DataFrame)
        if named and table.columns.has_duplicates:
            twice = table.columns[table.columns.duplicated()]
            raise ValueError(f"X has several columns named {listing(twice)}; rename them.")
        kinds = ["number"] * d if sparse else column_kinds(table)
        categories: list[list[Any]] = [
            table.iloc[:, k].dropna().drop_duplicates().tolist() if kind == "category" else []
            for k, kind in enumerate(kinds)
        ]
        names = table.columns.tolist() if named else None
        schema = cls(names, kinds, categories, flat, np.zeros(d), np.ones(d), sparse)
        points = schema._read(table, range(d))
        if standardize and not sparse:
            numeric = np.array(kinds) == "number"
            mean, spread = points.numbers.mean(axis=0), points.numbers.std(axis=0)
            varies = numeric & (spread > 1e-13 * np.abs(mean))
            schema = replace(schema, mean=mean * numeric, scale=np.where(varies, spread, 1.0))
        return schema, schema._standardized(points)

    def encode(self, X: Data, needed: Collection[int] | None = None) -> Points:
        """Read new points as the training points were read.

        Named columns are matched by name, and then only the ``needed`` positions are read.
        """
        table = X if issparse(X) and self.sparse else as_table(X, self.flat)[0]
        positions: Sequence[int] = range(len(self.kinds))
        if self.names is not None and isinstance(X, pd.DataFrame):
            positions = positions if needed is None or self.sparse else sorted(needed)
            names = [self.names[k] for k in positions]
            if missing := [name for name in names if name not in table.columns]:
                raise ValueError(f"X lacks the training columns {listing(missing)}; add them.")
            table = table[names]
        if table.shape[1] != len(positions):
            raise ValueError(
                f"X has {table.shape[1]} features, but the training data had {len(positions)}; "
                "pass the same columns."
            )
        return self._standardized(self._read(table, positions))

    def positions(self, columns: Columns, owner: str) -> Positions:
        """Resolve positions and names to positions."""
        every = range(len(self.kinds))
        if columns is None:
            return every
        if isinstance(columns, slice):
            found = tuple(every[columns])
        else:
            wanted = [columns] if isinstance(columns, int | str) else columns
            found = tuple([self._position(column, owner) for column in wanted])
        if not found:
            raise ValueError(f"Kernel {owner} selects no column; give it at least one.")
        return found

    def label(self, position: int) -> Any:
        """The name of a column, or its position if it has none."""
        return position if self.names is None else self.names[position]

    @cached_property
    def _by_name(self) -> dict[Any, int]:
        return {name: k for k, name in enumerate(self.names or [])}

    def _position(self, column: Column, owner: str) -> int:
        d = len(self.kinds)
        if isinstance(column, int | Integral) and -d <= int(column) < d:
            return int(column) % d
        if isinstance(column, str) and column in self._by_name:
            return self._by_name[column]
        known = f"{d} unnamed columns" if self.names is None else f"columns {listing(self.names)}"
        raise ValueError(
            f"Kernel {owner} asks for column {column!r}, but X has {known}. "
            "Select by position, or by name from a DataFrame."
        )

    def _standardized(self, points: Points) -> Points:
        if not self.mean.any() and (self.scale == 1).all():
            return points
        numbers = points.numbers  # which _read made, so it is ours to change
        numbers -= self.mean
        numbers /= self.scale
        return Points(numbers, points.cells, (self.mean, self.scale))

    def _read(self, table: Any, positions: Sequence[int]) -> Points:
        """Read a table whose columns are the training columns at some positions."""
        if self.sparse:
            return self._read_sparse(table)
        where = np.array(positions, dtype=np.intp)
        numbers = np.zeros((len(table), len(self.kinds)))
        numeric = np.array([self.kinds[k] == "number" for k in positions])
        plain = numeric & plain_numbers(table)
        if plain.all() and len(where) == len(self.kinds):
            numbers[...] = table.to_numpy()
        else:
            numbers[:, where[plain]] = table.loc[:, plain].to_numpy(dtype=float)
        for t in np.flatnonzero(~plain).tolist():
            k, column = positions[t], table.iloc[:, t]
            if numeric[t]:
                numbers[:, k] = as_floats(column, self.label(k))
            elif self.kinds[k] == "category":
                # Unseen categories get codes of their own, so they match no training point.
                known = pd.Series([*self.categories[k], *column], dtype=object)
                numbers[:, k] = known.factorize()[0][len(self.categories[k]) :]
            numbers[column.isna().to_numpy(), k] = np.nan
        if not (finite := np.isfinite(numbers)).all():
            self._refuse(table, *np.argwhere(~finite)[0])
        if numeric.all():
            return Points(numbers)
        cells = np.empty(numbers.shape, dtype=object)
        cells[:, where] = table.to_numpy(dtype=object)
        return Points(numbers, cells)

    def _read_sparse(self, table: Any) -> Points:
        if isinstance(table, pd.DataFrame):
            table = table.sparse.to_coo() if hasattr(table, "sparse") else table.to_numpy(float)
        if table.dtype.kind == "c":
            raise ValueError("Complex data not supported; split X into real and imaginary columns.")
        numbers = csr_array(table, dtype=float, copy=True)
        numbers.sum_duplicates()
        numbers.eliminate_zeros()
        if len(bad := np.flatnonzero(~np.isfinite(numbers.data))):
            row = np.searchsorted(numbers.indptr, bad[0], side="right") - 1
            self._refuse(table, row, numbers.indices[bad[0]])
        return Points(numbers)

    def _refuse(self, table: Any, row: Any, position: Any) -> None:
        index = getattr(table, "index", None)
        label = "" if is_numbering(index) else f" (labelled {listing(table.index[[row]])})"
        raise ValueError(
            f"X contains NaN or infinity at row {row}, column {self.label(int(position))!r}"
            f"{label}; drop or impute the missing, masked and infinite values."
        )


def by_position(X: Data) -> Any:
    """What to index to take points of X by position."""
    return X.iloc if isinstance(X, pd.DataFrame | pd.Series) else X


def count_points(X: Data) -> int:
    """The number of points in X."""
    shape = getattr(X, "shape", ())
    return int(shape[0]) if shape and all(shape) else len(as_table(X)[0])


def take_points(X: Data, index: Index | int) -> Data:
    """Some points of X by position, in the form that X has; or, for an int, that point itself."""
    if isinstance(X, list | tuple) and not isinstance(index, int | np.integer | slice):
        return [X[i] for i in np.arange(len(X))[index]]
    return by_position(csr_array(X) if issparse(X) else X)[index]
