"""What stands among the data but is none: columns of IDs, and rows of totals or comments."""

import re

import numpy as np
import pandas as pd

from mkl_cvx._typing import Bools
from mkl_cvx.data.files.formats.content import File
from mkl_cvx.data.files.grid import Grid, Texts
from mkl_cvx.data.files.names import says_missing
from mkl_cvx.data.summaries import statistic, total

_SUMMARY = re.compile(
    r"((grand|sub|column|overall) ?)?(totals?|sums?|means?|averages?|avg|median)( ?\(.*\)|\W)?"
)
# How QIIME, cBioPortal and GEO begin a row that describes the columns. #7 may be an ID.
_COMMENT = re.compile(r"[#!] ?[^\W\d]")
# Among fewer rows, a category often occurs once.
_FEWEST = 5


def id_error(file: File, name: str, escape: str) -> ValueError:
    """The error for a column that identifies or numbers the rows."""
    option = file.how.option
    return ValueError(
        f"{file}: the column {name!r} seems to identify or number the rows, and as a feature it "
        f"could give the labels away. Use {option('id', name)}, {option('groups', name)} or "
        f"{option('drop', name)}; or, {escape}. If each column is a sample, use "
        f"{option('samples_across')}."
    )


def refuse_rows(file: File, grid: Grid, measured: Bools) -> None:
    """Refuse a row that is no sample. Of the columns, only the ``measured`` are features."""
    numbers, option = grid.numbers if measured.all() else grid.numbers[:, measured], file.how.option
    first = grid.texts[0] if grid.row_names is None else grid.row_names
    if (grid.row_names is None and grid.names[0] in file.how.categorical) or first is None:
        first = np.array([""], object)
    if (row := _comment(first)) is not None:
        what = f"is a comment (to skip those above the header, use {option('skip_rows')})"
    elif (row := _header_again(grid)) is not None:
        what = f"repeats the header (if the file has none, use {option('header', False)})"
    elif (row := _summary_by_name(first)) is not None and first[row] not in file.how.numeric:
        what = "seems to hold totals or means"
    elif (row := total(numbers)) is not None:
        what = "seems to hold totals, as it is the sum of the others"
    elif (row := statistic(numbers)) is not None:
        what = "seems to hold the means or the standard deviations of the rows above it"
    else:
        return
    place = int(grid.rows[row])
    remedy = option("drop_rows", [place])
    if file.across:
        remedy = option("drop", None if grid.row_names is None else grid.row_names[row])
    raise ValueError(
        f"{file}, {'column' if file.across else 'row'} {place} {what}. It is no sample, so delete "
        f"it, or leave it out with {remedy}."
    )


def _comment(first: Texts) -> int | None:
    """The first row or the last, if it begins as a comment and the one in the middle does not."""
    for row in (0, len(first) - 1):
        marked = _COMMENT.match(first[row]) and not says_missing(first[row])
        if marked and not first[len(first) // 2].startswith(("#", "!")):
            return row
    return None


def _header_again(grid: Grid) -> int | None:
    """A row that has the name of the first column, and those of a third of all, in its cells."""
    if grid.texts[0] is None or grid.header is None:
        return None
    rows = np.flatnonzero((grid.texts[0] == grid.names[0]) & np.isnan(grid.numbers[:, 0]))
    for row in rows if len(rows) <= max(1, len(grid.rows) / 20) else ():  # or it is a category
        same = [grid.texts[k][row] == grid.names[k] for k in np.flatnonzero(grid.has_text)]
        if sum(same) >= len(grid.names) / 3:
            return int(row)
    return None


def _summary_by_name(first: Texts) -> int | None:
    """The first row or one of the last three, if it says "Total" where the others have IDs."""
    n = len(first)
    for row in (0, *range(n - 3, n)) if n >= _FEWEST else ():
        if _SUMMARY.fullmatch(first[row].casefold()) and (first == first[row]).sum() == 1:
            return row if len(pd.unique(first)) > n / 2 else None
    return None
