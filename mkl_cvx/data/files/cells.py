"""Text cells as numbers or categories: the clean file's values, or a message naming the cell."""

import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Floats
from mkl_cvx.data.files.formats import File
from mkl_cvx.data.files.names import MISSING, is_counting, is_number, spelling

# A number as some locale or spreadsheet writes it: 1,5  1 234  12%  $3  (4)  2.8 kg.
_DRESSED_NUMBER = re.compile(r"\W{0,3}\d[\d.,'\s]*(?:[eE][-+]?\d+)?\D{0,4}|[-+]?(?i:inf)")
_THOUSANDS = re.compile(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d*)?")


@dataclass(frozen=True)
class Column:
    """The trimmed text of one column, with the place of each cell in its file.

    In a file with the samples ``across``, it stands in a row, and ``places`` are columns.
    """

    file: File
    name: str
    cells: Any
    places: Any
    across: bool = False

    def only(self, rows: Any) -> "Column":
        """The same column in some of its rows."""
        return replace(self, cells=self.cells[rows], places=self.places[rows])

    def is_missing(self) -> Any:
        """Which cells are empty, or hold a mark such as NA."""
        return np.array([cell.casefold() in MISSING for cell in self.cells], dtype=bool)

    def is_numeric(self) -> bool:
        """Whether there is any number here; a word among numbers is then a mistake."""
        return any(is_number(cell) or _DRESSED_NUMBER.fullmatch(cell) for cell in self.cells)

    def numbers(self) -> Floats:
        """Finite numbers."""
        decimal = self.file.how.decimal
        joined = "".join(self.cells)
        if decimal == "." and joined.isascii() and "_" not in joined:
            with suppress(ValueError):  # the usual case, without pandas' cost for each column
                if np.isfinite(values := self.cells.astype(float)).all():
                    return np.asarray(values)
        self.reject(self.is_missing(), "is missing; fill it in or delete the row")
        plain = [cell.casefold() for cell in self.cells]
        plain = [{"true": "1", "false": "0"}.get(cell, cell) for cell in plain]
        if decimal == ",":  # a point would be a thousands mark, which is ambiguous
            plain = [cell.replace(".", "?").replace(",", ".") for cell in plain]
        values = np.array([float(x) if is_number(x) and "," not in x else np.nan for x in plain])
        if (bad := ~np.isfinite(values)).any():
            self.reject(bad, self._why_no_number(int(bad.argmax())))
        return values

    def text(self, literal: Collection[str] = ()) -> Any:
        """Labels, categories or sequences. Only a ``literal`` cell may read like "NA"."""
        self.reject(self.cells == "", "is missing; fill it in or delete the row")
        self.reject(
            self.is_missing() & ~pd.Index(self.cells).isin(literal),
            "is missing; if it is a category, train with the column in "
            + self.file.how.option("categorical"),
        )
        return self.cells

    def categories(self, declared: bool) -> Any:
        """Training labels or categories, each in one spelling unless the column is declared."""
        if declared:
            return self.text(self.cells)
        first: dict[str, str] = {}
        for cell in pd.unique(self.text()):
            if (other := first.setdefault(spelling(cell), cell)) != cell:
                problem = f"and {other!r} differ only in spelling; write it one way"
                self.reject(self.cells == cell, problem)
        return self.cells

    def known(self, categories: list[Any]) -> Any:
        """Cells as a model's categories, which a spreadsheet may have spelled anew."""
        exact = {str(category): category for category in categories}
        loose = {spelling(category): category for category in categories}
        cells = self.text(exact)
        found = [exact.get(cell, loose.get(spelling(cell), cell)) for cell in cells]
        return pd.Series(found, dtype=object).to_numpy()

    def warn_if_distinct(self) -> None:
        """Categories that never recur tell no two points apart from the others."""
        if len(set(self.cells)) > max(10, 0.9 * len(self.cells)):
            option = self.file.how.option
            warnings.warn(
                f"{self.file}, column {self.name!r}: almost every row has a category of its own "
                f"({listing([cell[:20] for cell in self.cells[:2]])}, ...), which cannot help. "
                f"For sequences use {option('sequences', self.name)}, for the names of samples "
                f"{option('id', self.name)}, and else {option('drop', self.name)}.",
                stacklevel=2,
            )

    def warn_if_counting(self) -> None:
        """Row numbers give the labels away if the file is sorted by them."""
        if len(self.cells) > 10 and is_counting(self.cells):
            option = self.file.how.option
            warnings.warn(
                f"{self.file}, column {self.name!r} only numbers the rows, yet is used as a "
                f"feature. Use {option('id', self.name)} or {option('drop', self.name)}.",
                stacklevel=2,
            )

    def reject(self, bad: Any, problem: str) -> None:
        """Raise for the first cell that is marked."""
        if bad.any():
            cell, place = self.cells[bad.argmax()], self.places[bad.argmax()]
            row, column = ("column", "row") if self.across else ("row", "column")
            raise ValueError(
                f"{self.file}, {row} {place}, {column} {self.name!r}: "
                f"{repr(cell) if cell else 'the value'} {problem}."
            )

    def _why_no_number(self, k: int) -> str:
        cell, how = self.cells[k], self.file.how
        if how.decimal == "." and "," in cell and is_number(cell):
            option = how.option("decimal", ",")
            return f"has a comma; if it is a decimal comma use {option} and if not remove it"
        if _THOUSANDS.fullmatch(cell):
            return "has a mark between its thousands; save the numbers without it"
        if self.places[k] == 1 and how.header is False:
            return f"is not a finite number; if it is a title, use {how.option('skip_rows')}"
        return (
            "is not a finite number; correct it, or, if the column is a feature with categories, "
            f"train with it in {how.option('categorical')}"
        )
