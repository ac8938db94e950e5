"""Excel workbooks."""

import unicodedata
import warnings
from typing import Any

import pandas as pd

from mkl_cvx._checks import integer, listing
from mkl_cvx.data.files.formats.content import File, Grid
from mkl_cvx.data.files.names import matching


def read(file: File) -> Grid:
    """The cells of the sheet that is named, or of the only one that has any."""
    how = file.how
    skip = integer(how.option("skip_rows"), how.skip_rows, 0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, not about values
            sheets = pd.read_excel(
                file.path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
    except Exception as error:  # a damaged archive or its XML can raise almost anything
        raise ValueError(
            f"{file.path} is not a readable workbook ({error}); save it as .xlsx or as CSV."
        ) from None
    filled = [name for name, sheet in sheets.items() if sheet.size]
    if not filled:
        raise ValueError(f"{file} is empty.")
    name = matching(file.part, filled) if file.part else filled[0] if len(filled) == 1 else None
    if name is None:
        largest = max(filled, key=lambda name: sheets[name].size)
        raise ValueError(
            f"{file.path} has the sheets {listing(filled)}; choose one, as {file.path}:{largest}."
        )

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return str(cell).replace(".", how.decimal)
        return unicodedata.normalize("NFC", str(cell))

    return Grid(sheets[name].iloc[skip:].map(text).to_numpy(dtype=object), skip + 1)
