"""A column of cells as numbers, categories or labels; or a message that names the cell."""

import re
import warnings
from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.files.formats.content import File
from mkl_cvx.data.files.grid import Grid, Texts
from mkl_cvx.data.files.names import (
    BLANK,
    SPREADSHEET_ERRORS,
    are_quantities,
    as_known,
    is_number,
    says_missing,
    spelling,
)
from mkl_cvx.data.labels import is_continuous

_THOUSANDS = re.compile(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d*)?")
_DASHES = ("-", "--", "---", "\u2013", "\u2014")
_TRUTH = {"false": 0.0, "true": 1.0}
# An array with a value for each row, masked where it has none.
Masked = np.ma.MaskedArray[Any, Any]


def blanks(grid: Grid) -> Bools:
    """Which cells are empty, or hold a mark such as NA."""
    found: Bools = np.isnan(grid.numbers)
    for k in np.flatnonzero(grid.has_text & found.any(axis=0)):
        cells = grid.texts[k][rows := found[:, k].copy()]
        found[rows, k] = [cell.casefold() in BLANK for cell in cells]
    return found


class Column:
    """Column k of a grid.

    It is ``declared`` if the caller has said that its cells are categories, exactly as written,
    and ``nominal`` if the caller or the format has.
    """

    def __init__(self, file: File, grid: Grid, k: int, declared: bool = False) -> None:
        self.file, self.name, self.values = file, grid.names[k], grid.numbers[:, k]
        self.declared, self.nominal = declared, declared or bool(grid.nominal[k])
        self._grid, self._k = grid, k

    @cached_property
    def cells(self) -> Texts:
        """The text of each cell."""
        return self._grid.written(self._k)

    @cached_property
    def _factorized(self) -> tuple[Ints, Texts]:
        codes, distinct = pd.factorize(self.cells)
        return codes, distinct

    @property
    def levels(self) -> Texts:
        """The distinct texts."""
        return self._factorized[1]

    def count(self, among: Bools) -> int:
        """How many distinct texts some cells have."""
        return int(np.count_nonzero(np.bincount(self._factorized[0][among])))

    def where(self, test: Callable[[str], object]) -> Bools:
        """Which cells pass a test. It runs once for each distinct text."""
        codes, levels = self._factorized
        return np.asarray(np.array([*map(test, levels)], dtype=bool)[codes])

    @cached_property
    def blank(self) -> Bools:
        """Which cells hold no value. In a nominal column, NA is a category like any other."""
        if self._grid.texts[self._k] is None:
            return np.isnan(self.values)
        marks = {""} if self.nominal else BLANK
        return self.where(lambda cell: cell.casefold() in marks)

    def is_numeric(self, meant: bool) -> bool:
        """Whether there is any number here, or no word. A word among numbers is a mistake.

        So is a unit. A column that the format declares as text must be ``meant`` as numbers.
        """
        if np.isfinite(self.values).any() and not self.declared:
            return meant or not self.nominal
        if self.nominal or self.name in self.file.how.numeric:
            return not self.declared and self.name in self.file.how.numeric
        words = [cell for cell in self.levels if cell.casefold() not in BLANK]
        return not words or are_quantities(words)

    def numbers(self, absent: Bools | None = None) -> Floats:
        """Finite numbers, and NaN for blank cells. TRUE and FALSE among numbers are 1 and 0."""
        absent = self.blank if absent is None else absent
        values = np.where(absent, np.nan, self.values)
        if len(words := np.flatnonzero(np.isnan(values) & ~absent)):
            values[words] = [_TRUTH.get(cell.casefold(), np.nan) for cell in self.cells[words]]
            absent = absent | self.where(lambda cell: cell.casefold() in BLANK)
        if (bad := ~np.isfinite(values) & ~absent).any():
            self.reject(bad, self._why_no_number(int(bad.argmax())))
        return values

    def texts(self) -> Texts:
        """The cells, and None for the blank ones."""
        return np.where(self.blank, np.array(None), self.cells)

    def categories(self) -> pd.Categorical:
        """The cells as a feature."""
        self.require_one_spelling(~self.blank)
        if not self.nominal:
            self.reject(self.where(SPREADSHEET_ERRORS.__contains__), "is an error; correct it")
        codes, levels = self._factorized
        blank = np.zeros(len(levels), bool)
        blank[codes[self.blank]] = True
        return pd.Categorical(np.where(blank, np.array(None), levels))[codes]

    def require_one_spelling(self, among: Bools) -> None:
        """Refuse a category or an ID in two spellings, which would pass for two."""
        codes, levels = self._factorized
        levels = levels[np.bincount(codes[among], None, len(levels)) > 0]
        first: dict[str, str] = {}
        for cell in () if self.nominal else levels:
            if (other := first.setdefault(spelling(cell), cell)) != cell:
                two = f"if they are two, use {self.file.how.option('categorical', self.name)}"
                problem = f"and {other!r} differ only in spelling; write it one way, or, {two}"
                self.reject(self.cells == cell, problem)

    def known(self, categories: Collection[Hashable]) -> Texts:
        """Cells as a model's categories, which a spreadsheet may have spelled anew."""
        (codes, levels), exact = self._factorized, set(map(str, categories))
        found = np.fromiter(as_known(levels, categories), object, len(levels))
        found[[cell.casefold() in BLANK and cell not in exact for cell in levels]] = None
        return np.asarray(found[codes])

    def keys(self, purpose: str) -> Masked:
        """Names of groups or parts. Only a sample that is left out may lack one."""
        if not self.file.how.labelled_only:
            self.reject(self.blank, f"is missing; every sample needs one for {purpose}")
        self.require_one_spelling(~self.blank)
        return np.ma.array(self.cells, mask=self.blank)

    def labels(self) -> Masked:
        """Classes, or the numbers of a regression.

        Classes stay text, unless they are integers that print back the same. In a file without a
        header, 1.0e+00 is the integer 1 too.
        """
        how, absent = self.file.how, self._unlabelled()
        if self.file.training and not how.labelled_only and absent.any():
            remedy = f"leave such samples out with {how.option('labelled_only', True)}"
            self.reject(absent & (self.cells == ""), f"is missing; fill it in, or {remedy}")
            meant = how.option("numeric" if how.regression else "categorical", self.name)
            self.reject(absent, f"is missing as a label; {remedy}, or, if it is meant, use {meant}")
        if how.regression:
            return np.ma.array(self.numbers(absent), mask=absent)
        codes, levels = self._factorized
        counts, values = np.bincount(codes[~absent], None, len(levels)), self.values[~absent]
        if not self.nominal:
            self.reject(np.isinf(self.values) & ~absent & np.isfinite(values).any(), "is no class")
            if is_continuous(values):
                raise ValueError(
                    f"{self.file}: the target {self.name!r} is continuous, but class labels are "
                    f"needed; use {how.option('regression', True)}, or bin it first."
                )
        if self.file.training:
            self.require_one_spelling(~absent)
            if len(lone := levels[counts == 1]):
                message = f"Classes with one row each, perhaps a typo: {listing(lone)}."
                warnings.warn(message, stacklevel=2)
        classes = levels[counts > 0]
        integers = all(re.fullmatch(r"0|-?[1-9]\d{0,14}", label) for label in classes)
        if not (self._grid.header or self.declared or any(map(str.isdigit, classes))):
            integers = bool((np.abs(values) < 1e15).all() and not (values % 1).any())
        y = np.where(absent, 0, self.values).astype(int) if integers else self.cells
        return np.ma.array(y, mask=absent)

    def reject(self, bad: Bools, problem: str) -> None:
        """Raise for the first cell that is marked."""
        if not bad.any():
            return
        k, file = int(bad.argmax()), self.file
        cell, place = self.cells[k], int(self._grid.rows[k])
        row, column = ("column", "row") if file.across else ("row", "column")
        shown = repr(cell[:60]) if cell else "the value"
        message = f"{file}, {row} {place}, {column} {self.name!r}: {shown} {problem}."
        at_an_end = k in (0, len(bad) - 1) and not bad.all()
        if at_an_end and "drop_rows" in file.used and not file.across:
            option = file.how.option("drop_rows", [place])
            message += f" If the row holds units or a note, use {option}."
        raise ValueError(message)

    def _unlabelled(self) -> Bools:
        how = self.file.how
        if self.declared:
            return self.blank
        if how.regression:
            absent = np.isnan(self.values) | (self.values <= -999) & (self.name not in how.numeric)
            if absent.any():
                absent[absent] = [*map(says_missing, self.cells[absent])]
            return np.asarray(absent)
        labels = set(self.levels)
        marks = set() if any("+" in label for label in labels) else {*_DASHES}  # as in +, -, +/-
        marks |= set() if "-8" in labels else {"-9", "-99"}  # as PLINK and surveys write
        meant = {*how.classes, *["NA"] * self.nominal}  # a format with types has a blank of its own
        return self.where(lambda cell: (cell in marks or says_missing(cell)) and cell not in meant)

    def _why_no_number(self, k: int) -> str:
        cell, how = self.cells[k], self.file.how
        if how.decimal == "." and "," in cell and is_number(cell):
            option = how.option("decimal", ",")
            return f"has a comma; if it is a decimal comma use {option} and if not remove it"
        if _THOUSANDS.fullmatch(cell):
            return "has a mark between its thousands; save the numbers without it"
        if self._grid.rows[k] == 1 and how.header is False:
            return f"is not a finite number; if it is a title, use {how.option('skip_rows')}"
        return (
            "is not a finite number; correct it or leave it blank, or, if the column is a feature "
            f"with categories, train with it in {how.option('categorical')}"
        )
