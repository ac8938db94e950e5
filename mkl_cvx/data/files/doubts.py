"""Warnings about features that can be read, but are probably something else."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx.data.files.source import Source
from mkl_cvx.data.pairwise import looks_symmetric


def warn_of_doubts(source: Source, view: Any) -> None:
    """Point out a matrix between samples, or a table whose last row or column is a total."""
    if isinstance(view, pd.DataFrame):
        view = view.select_dtypes("number").to_numpy()
    if not isinstance(view, np.ndarray) or len(view) < 4 or view.size == 0:
        return
    option = source.how.option
    if source.role == "data" and looks_symmetric(view):  # Views warn of the others
        doubt = (
            "is a symmetric matrix, but is read as features. If it compares the samples with "
            f"each other, give it as {option('gram')} or {option('distances')}"
        )
    elif _ends_in_a_total(view):
        doubt = "ends in a sample that is the sum of the others; if it is a total, delete it"
    elif view.shape[1] >= 4 and _ends_in_a_total(view.T):
        doubt = "ends in a feature that is the sum of the others; if it is a total, leave it out"
        doubt += f" with {option('drop')}"
    else:
        return
    warnings.warn(f"{source} {doubt}.", stacklevel=2)


def _ends_in_a_total(values: Any) -> bool:
    rest, last = values[:-1], values[-1]
    stands_out = (last > rest.max(axis=0)).any()
    return bool(stands_out and np.allclose(last, rest.sum(axis=0), rtol=1e-3))
