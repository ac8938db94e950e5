"""The labels in a file: classes, or the numbers of a regression."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx.data.files.cells import Column
from mkl_cvx.data.files.formats import File
from mkl_cvx.data.files.names import is_number
from mkl_cvx.data.labels import is_continuous


def from_text(column: Column, declared: bool, bare: bool) -> Any:
    """Classes stay text, unless they are integers that print back the same.

    In a file of ``bare`` numbers, 1.0e+00 is the integer 1 too.
    """
    labels = column.categories(declared)
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    values = np.array([float(x.replace(",", ".")) if is_number(x) else np.nan for x in classes])
    if not declared:
        _require_classes(column.file, f"the target {column.name!r}", values[codes])
    if len(lone := classes[counts == 1]):
        message = f"Classes with one row each, perhaps a typo or a total: {listing(lone)}."
        warnings.warn(message, stacklevel=2)
    if all(re.fullmatch(r"0|-?[1-9]\d{0,15}", label) for label in classes):
        return labels.astype(int)
    whole = (np.abs(values) < 1e15).all() and not (values % 1).any()
    if bare and whole and not declared and not any(map(str.isdigit, classes)):
        return values.astype(int)[codes]
    return labels


def from_array(file: File, name: str, values: Any) -> Any:
    """A vector, or a matrix with one column for each class or each output."""
    if isinstance(values, list):  # some collections repeat the labels for each view
        if any(not np.array_equal(values[0], other) for other in values):
            raise ValueError(f"{file}: the cells of {name!r} differ; save one vector of labels.")
        values = values[0]
    y = np.squeeze(values.toarray() if hasattr(values, "toarray") else np.array(values))
    y = y.astype(str) if y.dtype.kind == "S" else y
    if y.ndim == 2 and y.dtype.kind in "biuf":
        y = y.T if y.shape[0] < y.shape[1] else y
        if file.how.regression:
            return y
        if np.isin(y, (-1, 0, 1)).all() and ((y == 1).sum(axis=1) == 1).all():
            return y.argmax(axis=1) + 1
    if y.ndim != 1:
        raise ValueError(
            f"{file}: {name!r} has shape {y.shape}, but there must be one label for each sample; "
            f"name the labels with {file.how.option('target')}."
        )
    if (absent := pd.isna(y)).any():
        raise ValueError(
            f"{file}: label {absent.argmax() + 1} of {name!r} is missing; remove that sample."
        )
    if y.dtype.kind == "f" and not file.how.regression:
        _require_classes(file, repr(name), y)
    return y


def _require_classes(file: File, what: str, values: Any) -> None:
    if is_continuous(values):
        raise ValueError(
            f"{file}: {what} is continuous, but class labels are needed; "
            f"use {file.how.option('regression', True)}, or bin it first."
        )
