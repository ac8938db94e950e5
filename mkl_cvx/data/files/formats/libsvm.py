"""LIBSVM's format, for features and for a precomputed kernel."""

import io
import warnings
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from mkl_cvx.data.files.formats.content import File, Variables
from mkl_cvx.execution import check_dense


def read(file: File) -> Variables:
    """Labels y, and a sparse X whose column k is feature k; or a Gram matrix K.

    For a precomputed kernel, feature 0 is the number of the point, and feature j its kernel with
    point j. New points have any feature 0, so only the model can tell their file from features.
    """
    content = file.text().replace("0:?", "0:0").encode()
    try:
        X, y = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{file} is not in LIBSVM format ({error}); see {file.how.option('format')}."
        ) from None
    if len(y) == 0:
        raise ValueError(f"{file} is empty.")
    y = y if (y % 1).any() else y.astype(int)
    numbers = X[:, [0]].toarray().ravel()
    if _number_the_points(numbers, X):
        check_dense((len(y), len(y)))
        order = np.argsort(numbers)
        K = X[order][:, numbers[order].astype(int)].toarray()
        if X.shape[1] == len(y) + 1 or np.abs(K - K.T).max() <= 1e-3 * np.abs(K).max():
            if (np.diff(numbers) < 0).any():
                warnings.warn(f"{file}: the rows are put in the order of feature 0.", stacklevel=2)
            return Variables({"K": K, "y": y[order]}, "y")
    return Variables({"X": X, "y": y}, "y", omits_zeros=True)


def _number_the_points(numbers: Any, X: Any) -> bool:
    whole = (numbers % 1 == 0) & (numbers >= 1) & (numbers < X.shape[1])
    return bool(len(numbers) > 1 and whole.all() and len(set(numbers)) == len(numbers))
