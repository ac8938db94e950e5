"""A view that has a row for each point: a table, a sparse matrix, strings or other objects."""

import warnings
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Floats, Index, Ints
from mkl_cvx.data.blanks import Imputer, fit_imputers
from mkl_cvx.data.matching import is_numbering
from mkl_cvx.data.pairwise import Pairwise
from mkl_cvx.data.standardizing import Standardizer
from mkl_cvx.data.tables import as_floats, as_table, column_kinds, plain_numbers
from mkl_cvx.data.view import Matrix, Positions, View
from mkl_cvx.data.view_kinds import dense, is_sparse


@dataclass(eq=False)
class TableView(View):
    """Points as an (n, d) float matrix, dense or CSR.

    Attributes
    ----------
    kinds : list of d str
        "number", "category", "date" or "object" for each column.
    categories : list of d lists
    numbers : matrix of shape (n, d)
        A categorical column holds codes, and a column of other objects zeros. A blank is NaN until
        it is filled. In a categorical column it stays so, which equals no category.
    cells : dict
        The columns that are not numeric, as they came, by position.
    empty : tuple of int
        The columns that were blank throughout training. They are blank in new points too.
    read : boolean array of shape (d,)
        The columns that kernels read; at first, all. The others hold nothing.
    standardizer, imputers
        The steps that gave ``numbers``, in this order, and that new points go through.
    blocks : integer array of shape (d,), optional
        The blanks of a column are filled from the columns with the same number; -1 for never.
    """

    kind: str
    names: list[Hashable] | None
    kinds: list[str]
    categories: list[list[Hashable]]
    numbers: Matrix
    cells: dict[int, Data] = field(default_factory=dict)
    flat: bool = False
    empty: tuple[int, ...] = ()
    read: Bools = field(init=False)
    standardizer: Standardizer | None = None
    imputers: Sequence[Imputer] = ()
    blocks: Ints | None = None

    _taken_from = None  # the view that `take` was called on, and the index

    def __post_init__(self) -> None:
        self.read = np.ones(len(self.kinds), bool)

    @classmethod
    def fit(cls, data: Data, kind: str) -> Self:
        data = dense(data) if kind == "table" else data
        table, flat = (data, False) if is_sparse(data) else as_table(data)
        d, names = table.shape[1], None
        if isinstance(data, pd.DataFrame):
            names = data.columns.tolist()
            if len(twice := data.columns[data.columns.duplicated()]):
                raise ValueError(f"X has several columns named {listing(twice)}; rename them.")
        if is_sparse(table):
            return cls(kind, names, ["number"] * d, [[]] * d, _read_sparse(table, names))
        kinds = column_kinds(table)
        categories = [
            _levels(table.iloc[:, k])[1] if held == "category" else []
            for k, held in enumerate(kinds)
        ]
        view = cls(kind, names, kinds, categories, np.empty((0, d)), flat=flat)
        view.numbers, view.cells = view._read_dense(table, np.arange(d))
        view.empty = tuple(np.flatnonzero(np.isnan(view.numbers).all(axis=0)).tolist())
        if len(view.empty) == d:
            raise ValueError("Every cell of X is blank (NaN); pass points that have some values.")
        return view._holding(view._zero_filled(view.numbers))

    def encode(self, data: Data) -> Self:
        """Named columns are matched by name, and then only those that are `needed` must exist."""
        if isinstance(data, Pairwise):
            raise TypeError(f"It was trained as {self.kind}, not as a matrix of pairs.")
        if self.sparse:
            table = data if issparse(data) else as_table(data)[0]
            table = self._columns_of(table, data, np.arange(len(self.kinds)))
            return self._holding(self._cleared(_read_sparse(table, self.names)), cells={})
        if issparse(data) and data.shape[1] == len(self.kinds):
            data = data.toarray()
        elif self.kind in ("sequences", "categories") and isinstance(data, np.ndarray):
            data = data[:, 0] if data.shape[1:] == (1,) else data
        table = self._columns_of(as_table(data, self.flat)[0], data, self.needed)
        numbers, cells = self._read_dense(table, self.needed)
        self._warn_unseen(numbers, cells)
        if self.standardizer is not None:
            numbers = self.standardizer(numbers)
        cells = {k: cells.get(k, np.full(len(numbers), None)) for k in self.cells}
        return self._holding(self._filled(self._zero_filled(numbers)), cells=cells)

    def take(self, index: Index) -> Self:
        cells = {k: column[index] for k, column in self.cells.items()}
        return self._with(numbers=self.numbers[index], cells=cells, _taken_from=(self, index))

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def keys(self) -> list[Hashable]:
        """Objects and dates are not compared."""
        if not self.sparse:
            return list(map(bytes, self.numbers[:, self.read].copy(order="C")))
        parts = (self.numbers.indices.astype(np.intp), self.numbers.data)
        columns, values = (np.split(part, self.numbers.indptr[1:-1]) for part in parts)
        return list(zip(map(bytes, columns), map(bytes, values), strict=True))

    def detached(self, matrices: bool) -> Self:
        return self._holding(self.numbers)

    def only(self, columns: Collection[int], cells: Collection[int]) -> Self:
        read = np.zeros(len(self.kinds), bool)
        read[list(columns)] = True
        view = self._with(read=read, cells={k: own for k, own in self.cells.items() if k in cells})
        view = view._holding(view._cleared(self.numbers))
        if read.all():
            return view
        view.categories = [own if read[k] else [] for k, own in enumerate(self.categories)]
        view.imputers = [imputer for imputer in self.imputers if read[imputer.columns].any()]
        if self.blocks is not None:
            view.blocks = np.where(read, self.blocks, -1)
        if self.standardizer is not None:
            view.standardizer = self.standardizer.only(view.inputs)
        return view

    @property
    def width(self) -> int:
        """A string or an object counts as a thousand."""
        return int(self.numbers.size // max(len(self), 1) + (1000 if self.cells else 1))

    @property
    def sparse(self) -> bool:
        return bool(issparse(self.numbers))

    @property
    def numeric(self) -> Ints:
        """The positions of the columns of numbers."""
        return np.flatnonzero(self._is_numeric)

    @property
    def inputs(self) -> Bools:
        """Which columns kernels read, or blanks are filled from."""
        inputs = self.read.copy()
        for imputer in self.imputers:
            inputs[imputer.columns] = True
        return inputs

    @property
    def needed(self) -> Ints:
        """The positions of the `inputs` that new points need: all but those that stay constant."""
        needed = self.inputs
        needed[list(self.empty)] = False
        for imputer in self.imputers:
            needed[imputer.columns[imputer.idle]] = False
        return np.flatnonzero(needed)

    def standardized(self, units: str) -> Self:
        """The same points in other units, which are learned from them."""
        step, numbers = Standardizer.fit(self.numbers, self.numeric, units)
        return self._holding(numbers, standardizer=step)

    def imputed(self, blocks: Ints, train: Ints, others: Ints) -> Self:
        """With the blanks of some rows filled, as the ``train`` rows teach; 0 in the other rows."""
        blocks = np.where(self._is_numeric, blocks, -1)
        blank = np.isnan(self.numbers.sum(axis=0)) & (blocks >= 0)
        if not blank.any():
            return self._with(blocks=blocks)
        rows, numbers = np.union1d(train, others), np.zeros_like(self.numbers)
        imputers = fit_imputers(self.numbers[train if len(train) else slice(None)], blocks, blank)
        filled = self.numbers[rows]
        for imputer in imputers:
            imputer.fill(filled)
        numbers[rows] = filled
        return self._holding(numbers, imputers=imputers, blocks=blocks)

    def scaled(self, factors: Floats) -> Self:
        """With each column multiplied by its factor."""
        numbers = self.numbers * factors
        return self._holding(numbers.tocsr() if self.sparse else numbers)

    def columns(self, positions: Positions) -> Matrix:
        """Some columns of ``numbers``, not to be written to."""
        if positions == range(self.numbers.shape[1]):
            return self.numbers
        return self.numbers[:, list(positions)]

    def features(self, key: Hashable, make: "Callable[[TableView], Matrix]") -> Matrix:
        """The rows of ``make(view)``, made once for all the points and sliced for those taken."""
        if self._taken_from is not None:
            whole, index = self._taken_from
            return whole.features(key, make)[index]
        made = vars(self).setdefault("_features", {})
        if key not in made:
            made[key] = make(self)
        return made[key]

    @cached_property
    def _is_numeric(self) -> Bools:
        return np.array([kind == "number" for kind in self.kinds])

    def _holding(self, numbers: Matrix, **values: object) -> Self:
        return self._with(numbers=numbers, _taken_from=None, _features={}, **values)

    def _cleared(self, numbers: Matrix) -> Matrix:
        """With zeros in the columns that are not read."""
        if self.read.all():
            return numbers
        if not issparse(numbers):
            return np.where(self.read, numbers, 0.0)
        numbers = (numbers * self.read).tocsr()
        numbers.eliminate_zeros()
        return numbers

    def _zero_filled(self, numbers: Floats) -> Floats:
        """Among counts a blank is 0, as nearly every other cell is."""
        return np.nan_to_num(numbers, copy=False) if self.kind in ("counts", "sparse") else numbers

    def _filled(self, numbers: Floats) -> Floats:
        """Fill new points in place. A block that had no blank in training gets an imputer now."""
        for imputer in self.imputers:
            imputer.fill(numbers)
        if self.blocks is not None:
            blank = np.isnan(numbers.sum(axis=0)) & (self.blocks >= 0)
            for imputer in fit_imputers(self.numbers, self.blocks, blank):
                imputer.fill(numbers)
        return numbers

    def _columns_of(self, table: Data, data: Data, positions: Ints) -> Data:
        """The columns of a new table that stand for the training columns at some positions."""
        d = table.shape[1]
        if self.names is not None and isinstance(data, pd.DataFrame):
            names, wanted = data.columns.tolist(), [self.names[k] for k in positions]
            found = {name: k for k, name in enumerate(names)}
            if missing := [name for name in wanted if name not in found]:
                raise ValueError(f"X lacks the training columns {listing(missing)}; add them.")
            if twice := {name for k, name in enumerate(names) if found[name] != k} & set(wanted):
                raise ValueError(f"X has several columns named {listing(twice)}; rename them.")
            positions = np.array([found[name] for name in wanted], np.intp)
        elif d != len(self.kinds):
            raise ValueError(
                f"X has {d} features, but the training data had {len(self.kinds)}; "
                "pass the same columns."
            )
        return table if np.array_equal(positions, np.arange(d)) else table.iloc[:, positions]

    def _read_dense(self, table: pd.DataFrame, positions: Ints) -> tuple[Floats, dict[int, Data]]:
        """The numbers and cells of a table that has the training columns at some positions."""
        numbers, cells = np.full((len(table), len(self.kinds)), np.nan), {}
        plain = self._is_numeric[positions] & plain_numbers(table)
        if plain.all() and len(positions) == len(self.kinds):
            numbers[...] = table.to_numpy()
        else:
            numbers[:, positions[plain]] = table.loc[:, plain].to_numpy(dtype=float)
        for t, k in zip(np.flatnonzero(~plain), positions[~plain].tolist(), strict=True):
            column = table.iloc[:, t]
            if self.kinds[k] == "number":
                numbers[:, k] = as_floats(column, self.label(k))
                continue
            blank = column.isna().to_numpy()
            cells[k] = np.where(blank, np.array(None), column.to_numpy(dtype=object))
            codes = self._codes(column, k) if self.kinds[k] == "category" else 0.0
            numbers[:, k] = np.where(blank, np.nan, codes)
        if (infinite := np.isinf(numbers)).any():
            row, k = np.argwhere(infinite)[0]
            raise _infinity(table, row, self.label(int(k)))
        return numbers, cells

    def _codes(self, column: pd.Series, position: int) -> Ints:
        """Unseen categories get codes of their own, so they match no training point."""
        code = {level: k for k, level in enumerate(self.categories[position])}
        which, levels = _levels(column)
        return np.array([*(code.setdefault(level, len(code)) for level in levels), -1])[which]

    def _warn_unseen(self, numbers: Floats, cells: dict[int, Data]) -> None:
        """Columns whose cells are read, such as sequences, are expected to hold new values."""
        for k in (k for k in cells if self.kinds[k] == "category" and k not in self.cells):
            known = self.categories[k]
            if len(rows := np.flatnonzero(numbers[:, k] >= len(known))):
                warnings.warn(
                    f"Column {self.label(k)!r} has categories that training lacked, in {len(rows)} "
                    f"rows: {listing(dict.fromkeys(cells[k][rows]))}. They match no training "
                    f"point. The known ones are {listing(known)}.",
                    stacklevel=8,
                )


def _levels(column: pd.Series) -> tuple[Ints, list[Hashable]]:
    """Each cell's place among the distinct values of a column, or -1; and those values."""
    which, levels = pd.factorize(column.to_numpy(dtype=object))
    return which, levels.tolist()


def _read_sparse(table: Data, names: list[Hashable] | None) -> Matrix:
    matrix = table
    if isinstance(table, pd.DataFrame):
        matrix = table.sparse.to_coo() if is_sparse(table) else table.to_numpy(float)
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported; split X into real and imaginary columns.")
    numbers = csr_array(matrix, dtype=float, copy=True)
    numbers.sum_duplicates()
    numbers.data[np.isnan(numbers.data)] = 0  # as nearly every other cell is
    numbers.eliminate_zeros()
    if len(bad := np.flatnonzero(np.isinf(numbers.data))):
        row, k = np.searchsorted(numbers.indptr, bad[0], side="right") - 1, numbers.indices[bad[0]]
        raise _infinity(table, row, int(k) if names is None else names[k])
    return numbers


def _infinity(table: Data, row: np.intp, column: Hashable) -> ValueError:
    index = getattr(table, "index", None)
    label = "" if is_numbering(index) else f" (labelled {listing(table.index[[row]])})"
    return ValueError(
        f"X contains infinity at row {row}, column {column!r}{label}. "
        "Correct the cell, or leave it blank (NaN) to have it filled."
    )
