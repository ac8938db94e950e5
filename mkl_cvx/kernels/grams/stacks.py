"""Read the Gram matrices that a user computed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mkl_cvx.data.matching import as_text, common_index, is_numbering, locate
from mkl_cvx.data.names import distinct
from mkl_cvx.data.pairwise import real_array
from mkl_cvx.kernels.grams.base import StoredGrams
from mkl_cvx.kernels.grams.screening import MOVE_AXIS, check_finite, check_symmetric


def read_square(K: Any, names: Sequence[str] | None = None) -> StoredGrams:
    """Wrap an (n, n, p) stack, a list or dict of p (n, n) matrices, or one matrix.

    Nothing is copied, but for DataFrames that must be brought into the order of the first.
    """
    if isinstance(K, StoredGrams) and K.square:
        return K
    if _is_dict(K) and names is None:
        names = list(K)
    matrices = _matrices(_aligned(K, square=True))
    p, (a, b) = len(matrices), matrices[0].shape
    if a != b:
        if b != p:  # NaN is the more telling complaint
            _require_finite([f"K{k}" for k in range(p)], matrices)
        hint = MOVE_AXIS if b == p else "Pass the kernels between the training points."
        raise ValueError(
            f"K must be square in its first two axes, (n, n, p); got {(a, b, p)}. {hint}"
        )
    given = [f"K{k}" for k in range(p)] if names is None else [str(name) for name in names]
    if len(given) != p:
        raise ValueError(f"names has {len(given)} entries for {p} kernels; give one for each.")
    grams = StoredGrams(matrices, distinct(given), square=True)
    check_symmetric(grams)
    return grams


def read_cross(
    K: Any, names: list[str], n_train: int, labels: list[str] | None = None
) -> StoredGrams:
    """Wrap an (n_new, n_train, p) stack of kernels between new and training points.

    A dict is matched with the kernels' names, and labelled columns with the training ``labels``.
    """
    if _is_dict(K):
        found = locate(as_text(names), as_text(K), "K", "Its keys must name the kernels.")
        K = [list(K.values())[k] for k in found]
    grams = K
    if not isinstance(K, StoredGrams):
        matrices = _matrices(_aligned(K, square=False, columns=labels))
        grams = StoredGrams(matrices, [""] * len(matrices), square=False)
    if (shape := (*grams.shape, len(grams.names)))[1:] != (n_train, len(names)):
        raise ValueError(
            f"The stack must have shape (n_new, {n_train}, {len(names)}): new points, training "
            f"points, and the p = {len(names)} kernels used in training. Got {shape}."
        )
    if grams is not K:
        _require_finite(names, grams.matrices)
    cross: StoredGrams = grams.select(np.arange(len(names)), names)
    return cross


def point_labels(K: Any) -> list[str] | None:
    """The labels of the points of square matrices, in the order that `read_square` gives them."""
    for frame in _listed(K):
        if isinstance(frame, pd.DataFrame) and not is_numbering(frame.columns):
            rows, columns = as_text(frame.index), as_text(frame.columns)
            return list(rows) if rows.is_unique and set(rows) == set(columns) else None
    return None


def count_matrices(K: Any) -> int:
    """The number of kernels in a stack."""
    if isinstance(K, StoredGrams):
        return len(K.names)
    return len(_matrices(_listed(K) if _is_dict(K) else K))


@np.errstate(invalid="ignore", over="ignore")
def _require_finite(names: list[str], matrices: Any) -> None:
    check_finite(names, np.array([[matrix.sum(dtype=float)] for matrix in matrices]))


def _is_dict(K: Any) -> bool:
    return isinstance(K, Mapping) and not sparse.issparse(K)  # SciPy's DOK format is a dict too


def _listed(K: Any) -> list[Any]:
    if _is_dict(K):
        return list(K.values())
    return list(K) if isinstance(K, list | tuple) else [K]


def _aligned(K: Any, square: bool, columns: list[str] | None = None) -> Any:
    """K with the rows and columns of its DataFrames in one order."""
    matrices = _listed(K)
    frames = {k: M for k, M in enumerate(matrices) if isinstance(M, pd.DataFrame)}
    if not frames:
        return matrices if _is_dict(K) else K
    for k, frame in frames.items():
        if square and not frame.index.equals(frame.columns):
            rows, header = as_text(frame.index), as_text(frame.columns)
            if not rows.equals(header) and set(rows) == set(header):
                frame = frame.iloc[:, locate(rows, header, f"Gram matrix {k}", "")]
            if len(rows) == len(header):
                matrices[k] = frame.set_axis(frame.index, axis=1)
        elif columns is not None and not is_numbering(frame.columns):
            remedy = "It needs a column for each training point."
            found = locate(as_text(columns), as_text(frame.columns), f"Gram matrix {k}", remedy)
            matrices[k] = frame.iloc[:, found].set_axis(columns, axis=1)
    for axis in (0, 1):
        labels = {f"K{k}": M.axes[axis] if k in frames else None for k, M in enumerate(matrices)}
        first, *others = (index for index in labels.values() if index is not None)
        if all(first.equals(other) for other in others):
            continue
        order = common_index(labels, None, union=True)
        for k in frames:
            if not is_numbering(index := labels[f"K{k}"], order):
                remedy = "Compute all the matrices on the same points."
                matrices[k] = matrices[k].take(
                    locate(order, index, f"Gram matrix {k}", remedy), axis
                )
    return matrices[0] if isinstance(K, pd.DataFrame) else matrices


def _matrices(K: Any) -> Any:
    """A (p, a, b) view of an array, or the list of matrices itself."""
    if isinstance(K, list | tuple) and len(K) > 0 and (sparse.issparse(K[0]) or np.ndim(K[0]) == 2):
        matrices = [real_array(matrix, "A Gram matrix") for matrix in K]
        for k, matrix in enumerate(matrices):
            if matrix.shape != matrices[0].shape:
                raise ValueError(
                    f"Gram matrix {k} has shape {matrix.shape} and matrix 0 has shape "
                    f"{matrices[0].shape}; compute them all on the same points."
                )
        return matrices
    stack = real_array(K, "K")
    if stack.ndim not in (2, 3):
        raise ValueError(
            f"K must be an (n, n, p) stack or a list of (n, n) matrices, got shape {stack.shape}. "
            "Reshape your data."
        )
    if stack.size == 0:
        raise ValueError(
            f"K has 0 feature(s) (shape={stack.shape}) while a minimum of 1 is required."
        )
    return stack[None] if stack.ndim == 2 else np.moveaxis(stack, -1, 0)
