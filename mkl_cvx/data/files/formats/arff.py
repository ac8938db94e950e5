"""Weka's ARFF."""

import io
from typing import Any

import numpy as np
from scipy.io import arff

from mkl_cvx.data.files.formats.content import File, Grid


def read(file: File) -> Grid:
    """The attributes as a header, above the instances. As in Weka, the last is the class."""
    text = file.text()
    try:
        records, meta = arff.loadarff(io.StringIO(text))
    except (arff.ArffError, ValueError, LookupError, NotImplementedError, StopIteration) as error:
        raise ValueError(
            f"{file} is not a readable ARFF file ({str(error) or 'it has no @data'}). It must be "
            "dense, with numeric attributes and nominal ones in ASCII; else save it as CSV."
        ) from None

    def cell(value: Any) -> str:
        if isinstance(value, bytes):
            return value.decode()
        return str(value).removesuffix(".0").replace(".", file.how.decimal)

    names = [name.strip("'\"") for name in meta.names()]
    nominal = [name for name, kind in zip(names, meta.types(), strict=True) if kind == "nominal"]
    cells = np.array([names, *([*map(cell, record)] for record in records.tolist())], dtype=object)
    for k in np.flatnonzero(np.isin(names, nominal)):
        cells[cells[:, k] == "?", k] = ""  # missing, and never a category
    return Grid(cells, 0, nominal, names[-1])
