"""Class labels as codes."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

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
