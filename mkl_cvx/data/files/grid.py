"""A table as a reader returns it: a matrix of numbers, and the text of some columns."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mkl_cvx._typing import Bools, Floats, Index, Ints

# An array of Python strings, in which an empty cell is "".
Texts = NDArray[Any]
_FLOAT = re.compile(
    r"(?=[-+.\diI])[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|(?i:inf|infinity))"
)


@dataclass(frozen=True)
class Grid:
    """A table of n rows and d columns.

    Attributes
    ----------
    numbers : array of shape (n, d)
        NaN where a cell is blank, or is no number.
    texts : object array of shape (d,)
        The cells of each column, or None for a column that was read as numbers.
    nominal : boolean array of shape (d,)
        The columns that the format declares as text or categories.
    names : list of str
    rows, columns : arrays of int
        Where the cells stand in the file, from 1.
    index : pandas Index, or None
        The names of the rows.
    header : "declared", "assumed" or None
        The format has names; or they are the first row of text; or they are just "1", "2", ...
    target : str or None
        The column of labels, if the format has a usual one.
    aside : collection of str
        The columns that the format says are no features.
    empty : tuple of int
        The numbers of the empty rows that were skipped.
    """

    numbers: Floats
    texts: NDArray[Any]
    nominal: Bools
    names: list[str]
    rows: Ints
    columns: Ints
    index: pd.Index | None = None
    header: Literal["declared", "assumed"] | None = None
    target: str | None = None
    aside: Collection[str] = ()
    empty: tuple[int, ...] = ()

    @classmethod
    def of_numbers(cls, values: NDArray[Any]) -> "Grid":
        """From a matrix, whose columns are named "1", "2", ... Floats are not copied."""
        rows, columns = (np.arange(size) + 1 for size in values.shape)
        texts, nominal = np.empty(len(columns), object), np.zeros(len(columns), bool)
        return cls(np.asarray(values, float), texts, nominal, [*map(str, columns)], rows, columns)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, decimal: str = ".") -> "Grid":
        """From a DataFrame. Categorical columns are nominal, and times are numbers of days."""
        grid = cls.of_numbers(np.empty(frame.shape, order="F"))
        for k, (_, column) in enumerate(frame.items()):
            kind, numbers = column.dtype.kind, grid.numbers[:, k]
            if kind in "fiumM":
                numbers[:] = days(column) if kind in "mM" else column.to_numpy(float)
                # An integer past 2**53, such as an ID, is exact only as text.
                if kind not in "iu" or not (np.abs(numbers) >= 2**53).any():
                    continue
            codes, distinct = pd.factorize(column)
            cells = _as_texts([*distinct.tolist(), ""])  # a blank has the code -1
            grid.texts[k], numbers[:] = cells[codes], as_numbers(cells, decimal)[codes]
            grid.nominal[k] = column.dtype == "category"
        names = [unicodedata.normalize("NFC", str(name)).strip() for name in frame.columns]
        return replace(grid, names=names, index=frame.index, header="declared")

    @cached_property
    def levels(self) -> list[Texts]:
        """Each level of the index, as text."""
        if self.index is None:
            return []
        if self.index.inferred_type == "string" and not self.index.hasnans:
            return [self.index.to_numpy(object)]
        grid = Grid.of_frame(self.index.to_frame(False, range(self.index.nlevels)))
        return [*map(grid.written, range(self.index.nlevels))]

    @property
    def row_keys(self) -> Texts | None:
        """The index as text, with several levels joined by "/"."""
        return reduce(lambda a, b: a + "/" + b, self.levels) if self.levels else None

    @property
    def row_names(self) -> Texts | None:
        """The same, but None for the numbers that pandas and R give to rows by default."""
        index = self.index
        numbered = isinstance(index, pd.RangeIndex) and index.start in (0, 1) and index.step == 1
        return None if index is None or (numbered and index.name is None) else self.row_keys

    @property
    def has_text(self) -> Bools:
        """Which columns were not read as numbers."""
        return np.array([cells is not None for cells in self.texts], dtype=bool)

    def written(self, column: int | np.integer[Any]) -> Texts:
        """A column as text. Numbers are written out, and NaN is ""."""
        if self.texts[column] is not None:
            return np.asarray(self.texts[column])
        codes, distinct = pd.factorize(self.numbers[:, column])
        cells = _as_texts([*(repr(x).removesuffix(".0") for x in distinct.tolist()), ""])
        return np.asarray(cells[codes])

    def only(self, rows: Index = slice(None), columns: Index = slice(None)) -> "Grid":
        """Some of the rows and columns."""
        texts = [cells if cells is None else cells[rows] for cells in self.texts[columns]]
        return replace(
            self,
            numbers=self.numbers[rows][:, columns],
            texts=np.fromiter(texts, object, len(texts)),
            nominal=self.nominal[columns],
            names=np.array(self.names, object)[columns].tolist(),
            rows=self.rows[rows],
            columns=self.columns[columns],
            index=None if self.index is None else self.index[rows],
        )

    def transposed(self) -> "Grid":
        """The rows as columns named "1", "2", ..., and the header as their index."""
        grid = Grid.of_numbers(self.numbers.T)
        if self.has_text.any():
            cells = np.column_stack([*map(self.written, range(len(self.names)))])
            grid = replace(grid, texts=np.fromiter(cells, object, len(cells)))
        index = pd.Index(self.names, object) if self.header else None
        return replace(grid, rows=self.columns, columns=self.rows, index=index)


def as_numbers(cells: Texts, decimal: str = ".") -> Floats:
    """The number in each cell, or NaN. With a decimal comma, a point may mark the thousands."""
    plain = cells.tolist()
    if decimal == ",":
        plain = [cell.replace(".", "_").replace(",", ".") for cell in plain]
    numbers = np.full(len(plain), np.nan)
    found = np.fromiter(map(_FLOAT.fullmatch, plain), bool, len(plain))
    numbers[found] = [*map(float, compress(plain, found.tolist()))]
    return numbers


def days(times: pd.Series) -> Floats:
    """Durations, or the times since 1970, in days."""
    start = pd.Timedelta(0) if times.dtype.kind == "m" else pd.Timestamp("1970")
    times = times.dt.tz_convert(None) if getattr(times.dtype, "tz", None) else times
    return np.asarray((times - start.as_unit("s")) / pd.Timedelta(days=1).as_unit("s"), float)


def _as_texts(cells: Any) -> Texts:
    return np.array([*map(str.strip, map(str, cells))], dtype=object)
