"""Excel's workbooks. A sheet is written out as text, whose header is then found as in any CSV."""

import csv
import io
import unicodedata
import warnings
from contextlib import closing
from datetime import date, timedelta
from typing import Any

import pandas as pd
from openpyxl import load_workbook  # type: ignore[import-untyped]

from mkl_cvx.data.files.formats import delimited
from mkl_cvx.data.files.formats.content import File, Grid
from mkl_cvx.data.files.formats.libraries import unzipped_size
from mkl_cvx.data.files.grid import days
from mkl_cvx.data.files.names import matching

# The value of a formula whose result is the empty text. openpyxl gives None, as for no result.
_NOTHING = {"str": ""}


def read(file: File) -> Grid:
    """The sheet that is named, or the only one that has cells."""
    file.check_bytes(unzipped_size(file))
    with warnings.catch_warnings(), file.path.open("rb") as stream:
        warnings.simplefilter("ignore")  # about styles and extensions, not about values
        with closing(load_workbook(stream, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: _values(sheet) for sheet in book.worksheets}
        name = _choose(file, {k: v.shape for k, v in sheets.items() if v.count().any()})
        cells = sheets[name]
        if cells.isna().any(axis=None):
            cells = _filled(file, cells, load_workbook(stream)[name])
    skipped, decimal = file.use("skip_rows"), file.use("decimal")
    columns = [_as_text(column, decimal) for _, column in cells[skipped:].items()]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(zip(*columns, strict=True))
    return delimited.parse(file, unicodedata.normalize("NFC", text.getvalue()), "\t", skipped + 1)


def _values(sheet: Any) -> pd.DataFrame:
    """The stored values, and None for the other cells."""
    sheet.reset_dimensions()  # some programs state a wrong size
    rows = [
        [_NOTHING.get(cell.data_type) if cell.value is None else cell.value for cell in row]
        for row in sheet.rows
    ]
    return pd.DataFrame(rows, dtype=object)


def _choose(file: File, shapes: dict[str, tuple[int, int]]) -> str:
    if not shapes:
        raise ValueError(f"{file} is empty.")
    name = matching(file.part, shapes) if file.part else next(iter(shapes))
    if name is None or (len(shapes) > 1 and not file.part):
        problem = f"has no sheet {file.part!r}" if file.part else "has several sheets"
        raise file.choose(shapes, problem)
    return name


def _filled(file: File, cells: pd.DataFrame, sheet: Any) -> pd.DataFrame:
    """Merged cells share one value. A formula that was never calculated has none."""
    values = cells.to_numpy(copy=True)
    for row, column in zip(*pd.isna(values).nonzero(), strict=True):
        read = row >= file.how.skip_rows and row + 1 not in file.how.drop_rows
        if read and (cell := sheet.cell(row + 1, column + 1)).data_type == "f":
            raise ValueError(
                f"{file}, cell {cell.coordinate}: the formula has no stored value. Open the "
                "workbook in a spreadsheet program, and save it again."
            )
    for left, top, right, bottom in (area.bounds for area in sheet.merged_cells.ranges):
        area = values[top - 1 : bottom, left - 1 : right]
        area[:] = area[:1, :1]
    return pd.DataFrame(values, dtype=object)


def _as_text(column: pd.Series, decimal: str) -> list[object]:
    """A column of times is in days. A stray date stays text, as Excel may have made it of 1.5."""
    cells = column.tolist()
    times = [k for k, cell in enumerate(cells) if isinstance(cell, date | timedelta)]
    numbers = any(isinstance(cell, int | float) for cell in cells)
    if not numbers and len(times) >= column.count() / 2 > 0:
        for k, value in zip(times, days(pd.Series([cells[k] for k in times])), strict=True):
            cells[k] = float(value)
    return [str(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in cells]
