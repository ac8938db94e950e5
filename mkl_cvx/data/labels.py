"""Class labels as codes."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from mkl_cvx._checks import listing
from mkl_cvx._typing import Floats, Ints


def class_codes(y: Any, n: int) -> Ints:
    """Number the classes in order of appearance, so that no result depends on their names."""
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        y = np.asarray(y)[:, 0]
    if np.shape(y) != (n,):
        raise ValueError(
            f"y must hold one label for each of the {n} points, got shape {np.shape(y)}."
        )
    codes, classes = pd.Series(y).factorize()
    numbers = np.array([label for label in classes if isinstance(label, Real)], dtype=float)
    if (codes < 0).any() or np.isinf(numbers).any():
        raise ValueError("y contains NaN, None or infinity; drop the points that have no label.")
    if len(classes) < 2:
        raise ValueError(f"y has one class only, {listing(classes)}; at least two are needed.")
    if (numbers % 1).any() and len(classes) > max(2, n / 2):
        raise ValueError(
            f"y looks continuous ({len(classes)} values among {n} points), but class labels are "
            "needed; bin it first."
        )
    return np.asarray(codes, dtype=np.intp)


def binary_signs(y: Any, n: int) -> Floats:
    """Two classes as -1 and +1; +1 is the one that sorts last, as in scikit-learn."""
    if (count := class_codes(y, n).max() + 1) > 2:
        raise ValueError(f"y must have two classes, got {count}; try one against the rest.")
    return 2.0 * np.unique(np.ravel(y), return_inverse=True)[1] - 1


def class_labels(y: Any, owner: str) -> Any:
    """Y as a 1-D array of class labels."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise ValueError("y contains NaN, None or infinity; drop the points that have no label.")
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError(
            "Unknown label type: y is continuous, but class labels are needed. Bin it first, or, "
            "if its values name classes, convert them to text."
        )
    check_classification_targets(np.array(y.tolist()) if y.dtype == object else y)
    return y
