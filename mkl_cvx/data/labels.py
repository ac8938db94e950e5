"""Class labels: what counts as one, and their codes."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data, Floats, Ints


def is_continuous(y: Data) -> bool:
    """Whether y holds measurements, and not the names of classes.

    It does if some value is a fraction, there are more than max(2, sqrt(n)) values, and they
    seldom repeat: there are more than n / 2, or a tenth of them, and at least three, occur once.
    """
    values = np.asarray(y)
    if values.dtype.kind not in "fO":
        return False
    codes, distinct = pd.factorize(values)
    counts = np.bincount(codes[codes >= 0])
    n, k = counts.sum(), len(counts)
    seldom = k > n / 2 or (counts == 1).sum() >= max(3, k / 10)
    fractions = (isinstance(value, Real) and float(value) % 1 > 0 for value in distinct)
    return bool(k > max(2, n**0.5) and seldom and any(fractions))


def is_real_valued(y: Data) -> bool:
    """Whether y is continuous, or holds floats that are whole but too seldom equal for classes."""
    values = np.asarray(y).ravel()
    if values.dtype.kind != "f":
        return is_continuous(values)
    counts = np.unique(values, return_counts=True)[1]
    return is_continuous(values) or bool(len(counts) > 20 and np.median(counts) <= 2)


def label_columns(table: pd.DataFrame, y: Data, regression: bool) -> list[Hashable]:
    """The columns of a table that hold y itself.

    A feature may well equal the numbers of the classes, so such a column must have y's name too.
    """
    given = (
        y if isinstance(y, pd.DataFrame) else pd.DataFrame(np.asarray(y).reshape(len(table), -1))
    )
    found = []
    for name, values in given.items():
        name, cells = getattr(y, "name", name), values.to_numpy(object)
        telling = regression or isinstance(cells[0], str)
        for k, first in enumerate(table.iloc[0] if telling or name in table else ()):
            named = isinstance(name, str) and table.columns[k] == name
            if (
                (telling or named)
                and isinstance(first, str | Real | np.bool_)
                and first == cells[0]
            ):
                column = table.iloc[:, k].to_numpy(object, na_value=None)
                found += [table.columns[k]] * (column.tolist() == cells.tolist())
    return found


def class_codes(y: Data, n: int) -> Ints:
    """Number the classes in order of appearance, so that no result depends on their names."""
    labels = _as_given(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.shape != (n,):
        raise ValueError(
            f"y must hold one label for each of the {n} points, got shape {labels.shape}."
        )
    _require_classes(labels)
    codes, classes = pd.factorize(labels)
    if len(classes) < 2:
        raise ValueError(f"y has one class only, {listing(classes)}; at least two are needed.")
    return np.asarray(codes, dtype=np.intp)


def binary_signs(y: Data, n: int) -> Floats:
    """Two classes as -1 and +1; +1 is the one that sorts last, as in scikit-learn."""
    if (count := class_codes(y, n).max() + 1) > 2:
        raise ValueError(f"y must have two classes, got {count}; try one against the rest.")
    return 2.0 * np.unique(class_labels(_as_given(y).ravel(), "y"), return_inverse=True)[1] - 1


def class_labels(y: Data, owner: str) -> NDArray[Any]:
    """Y as a 1-D array of labels that can be sorted: all text, or all numbers."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    labels: NDArray[Any] = column_or_1d(_as_given(y), warn=True)
    _require_classes(labels)
    if labels.dtype != object:
        return labels
    examples = {_family(label): label for label in labels}
    if len(examples) > 1:
        raise ValueError(
            f"y mixes labels of different types, such as {listing(examples.values())}. "
            "Convert them all to text, or all to numbers."
        )
    if Real in examples:
        return np.array(labels.tolist())
    if str not in examples:
        raise ValueError(
            f"Unknown label type: y holds {labels[0]!r}, but labels must be numbers or text."
        )
    return labels


def _as_given(y: Data) -> NDArray[Any]:
    """Y as an array in which no missing value has become text, and no integer a float."""
    if np.ma.is_masked(y):
        return np.where(y.mask, np.array(None), y.data.astype(object))
    labels = np.asarray(y)
    if labels.dtype.kind in "US" and not isinstance(y, np.ndarray):
        cells = np.array(y, dtype=object)
        return labels if all(isinstance(cell, str) for cell in cells.flat) else cells
    return labels


def _require_classes(labels: NDArray[Any]) -> None:
    missing = pd.isna(labels)
    if labels.dtype.kind in "fO" and not missing.any():
        missing = (labels == np.inf) | (labels == -np.inf)
    if missing.any():
        raise ValueError(
            f"y contains NaN, None or infinity: the label is missing at row "
            f"{listing(np.flatnonzero(missing))}. Drop the points that have no label."
        )
    if is_continuous(labels):
        raise ValueError(
            f"Unknown label type: y is continuous ({len(pd.unique(labels))} values among "
            f"{len(labels)} points), but class labels are needed. Bin it first, use MKLRegressor, "
            "or, if its values name classes, convert them to text."
        )


def _family(label: object) -> type:
    if isinstance(label, str):
        return str
    return Real if isinstance(label, Real | np.bool_) else type(label)
