"""Which cells of a grid are its header, its row names and its data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx.data.files.formats import TEXT, File, Grid
from mkl_cvx.data.files.names import could_be_ids, is_counting, is_number, is_value


@dataclass(frozen=True)
class Layout:
    """The data cells, shape (n, d), and what stands around them.

    Columns without a header are named "1", "2", ... ``places`` has the number of each row in the
    file, and ``blank`` those of the empty rows among them, which are left out.
    """

    cells: Any
    names: list[str]
    headed: bool
    row_names: Any
    places: Any
    blank: list[int]

    def without(self, row_names: list[str]) -> "Layout":
        """The same without some named rows."""
        kept = ~np.isin(self.row_names, row_names)
        rows = {part: getattr(self, part)[kept] for part in ("cells", "row_names", "places")}
        return replace(self, **rows)


def lay_out(file: File, grid: Grid, across: bool, matrix: bool) -> Layout:
    """Take a grid apart. A ``matrix`` is all numbers, so any text in it is a name."""
    cells = np.strings.strip(grid.cells.astype(TEXT, copy=False))
    places = np.arange(len(cells)) + grid.first_row
    if across:
        cells, places = cells.T, np.arange(cells.shape[1]) + 1
    filled = cells != ""
    if not filled.any():
        raise ValueError(f"{file} is empty.")
    rows, columns = filled.any(axis=1), filled.any(axis=0)
    blank = places[~rows & (places > places[rows][0])].tolist()
    if not (rows.all() and columns.all()):
        cells = cells[np.ix_(rows, columns)]
    places, numbers = places[rows], np.flatnonzero(columns) + 1
    if across and len(cells) > 2 and file.how.header is not False and not any(cells[2:, 0]):
        raise ValueError(
            f"The first row of {file} does not name the samples; if it is a title, skip it with "
            f"{file.how.option('skip_rows')}."
        )
    headed = grid.nominal is not None or _has_header(file, cells, matrix)
    if headed and len(cells) == 1:
        raise ValueError(f"{file} has a header but no rows.")
    body, row_names = cells[headed:], None
    if cells.shape[1] > 1 and _has_row_names(cells, headed, across, matrix):
        row_names = body[:, 0].astype(object)
        cells, body, numbers = cells[:, 1:], body[:, 1:], numbers[1:]
    names = cells[0].tolist() if headed else [str(number) for number in numbers]
    _check_names(file, names, numbers, places[0], across)
    return Layout(body, names, headed, row_names, places[headed:], blank)


def header_hint(file: File) -> str:
    """What to do about a header that looks like data."""
    option = file.how.option
    return (
        f"The header of {file} looks like data. If the file has no header, use "
        f"{option('header', False)}; if these are the names, {option('header', True)}."
    )


def _has_header(file: File, cells: Any, matrix: bool) -> bool:
    first, wanted = cells[0].tolist(), file.how.header
    if matrix and not wanted:
        named = first[0] == "" or not any(first[1:]) or not all(map(is_value, first[1:]))
        corner = not is_value(first[0]) and is_number(cells[:2][-1, 0])  # above numeric IDs
        counted = len(first) > 2 and is_counting(first) and cells.shape[0] != len(first)
        return named or corner or counted
    if wanted is False:  # of several files, some may still have one: words above numbers
        words = not any(map(is_value, first[1:] or first))
        return words and not is_number(first[0]) and any(map(is_number, cells[:2][-1]))
    return True


def _has_row_names(cells: Any, headed: bool, across: bool, matrix: bool) -> bool:
    first = cells[headed:, 0]
    if headed and (across or cells[0, 0] == ""):
        return across or matrix or len(set(first)) == len(first)
    if not matrix:
        return False
    named_rows = headed and cells.shape[0] == cells.shape[1] and could_be_ids(first)
    words = not any(map(is_number, first)) and not all(map(is_value, first))
    return words or (named_rows and set(first) == set(cells[0, 1:]))


def _check_names(file: File, names: list[str], numbers: Any, row: int, across: bool) -> None:
    line, other = ("column", "row") if across else ("row", "column")
    if "" in names:
        raise ValueError(
            f"{file}, {line} {row}: {other} {numbers[names.index('')]} has no name. If the file "
            f"starts with a title, skip it with {file.how.option('skip_rows')}; else give the "
            f"{other} a name, or, if it names the samples, give each sample its own."
        )
    if len(set(names)) < len(names):
        unique, counts = np.unique(names, return_counts=True)
        remedy = header_hint(file) if any(map(is_number, names)) else "Give each its own name."
        raise ValueError(
            f"{file}, {line} {row}: the header repeats {listing(unique[counts > 1])}. {remedy}"
        )
