"""One open file, as the rest of the package sees it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.files.columns import Column, Masked
from mkl_cvx.data.files.formats.content import File
from mkl_cvx.data.files.grid import Grid, Texts
from mkl_cvx.data.table_view import TableView


class Source(ABC):
    """A file in one role. A column or a variable that is taken for another use is no feature.

    Attributes
    ----------
    name : str
        The name of the view that it holds.
    ids : Index of str, or None
        The names of its rows.
    index : Index, or None
        The index that it was saved with, if that has several levels.
    groups : array, or None
        The groups of its rows, if the format itself says them.
    columns : list of str
        The names of its columns.
    targets : list of Column
        Its columns of labels, once `labels` has found them.
    empty, gaps : list of int
        The numbers of the empty rows among its samples, and how many samples come before each.
    annotation : list of str
        The columns that describe its features, if it has the samples across.
    notes : list of str
        What was left out of it.
    """

    def __init__(self, file: File) -> None:
        self.file, self.how, self.role, self.name = file, file.how, file.role, file.name
        self.ids: pd.Index | None = None
        self.index: pd.Index | None = None
        self.groups: Masked | None = None
        self.columns: list[str] = []
        self.targets: list[Column] = []
        self.empty: list[int] = []
        self.gaps: list[int] = []
        self.annotation: list[str] = []
        self.notes: list[str] = []

    def __str__(self) -> str:
        return str(self.file)

    @abstractmethod
    def take(self, name: str) -> Column | None:
        """A column or a variable with a value for each row, such as the groups, if it is here."""

    @abstractmethod
    def lacks(self, name: str, purpose: str) -> ValueError:
        """The error for a column or variable that is not here."""

    @abstractmethod
    def labels(self) -> Masked | None:
        """The labels or targets, if the file holds them."""

    @abstractmethod
    def unlabelled(self) -> ValueError:
        """The error for labels that are needed and were not found."""

    @abstractmethod
    def views(self, n: int | None) -> dict[str, Data]:
        """The features by view, a row for each sample; n is their number if labels tell it."""

    @abstractmethod
    def matrices(self, n: int | None) -> dict[str, Data]:
        """The Gram or distance matrices by view; n is their number of columns, if known."""

    @abstractmethod
    def table(self, schema: TableView, needed: Sequence[Hashable], view: str) -> Data:
        """New points with a model's columns, of which only the ``needed`` must be there."""

    @abstractmethod
    def holds(self, view: str) -> bool:
        """Whether this is the name of one of several views in the file."""

    def stack(self, n: int | None, p: int | None = None) -> Floats | None:
        """The (m, n, p) stack of kernels that the file holds, or None."""
        return None

    def sequences(self, column: str | None) -> pd.Series | None:
        """A Series of the sequences in a column, or in the only one; None if there is none."""
        return None

    def keys(self, names: Sequence[str]) -> dict[str, Texts]:
        """Those of these columns that could name the samples, and under "" the row names."""
        return {}

    def _vector(self, name: str, values: Data) -> Column:
        """A variable with one axis, as a column."""
        if not isinstance(values, pd.DataFrame):
            values = np.ravel(values)
            values = pd.DataFrame(values.astype(str) if values.dtype.kind == "S" else values)
        grid = replace(Grid.of_frame(values), names=[name])
        return Column(self.file, grid, 0, bool(self.file.pick("categorical", [name])))
