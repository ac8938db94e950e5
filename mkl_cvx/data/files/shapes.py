"""Which axis of an array runs over the samples, and whether it is a Gram matrix."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse

from mkl_cvx.data.files.source import Source
from mkl_cvx.data.pairwise import looks_symmetric
from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution import check_dense


def is_numeric(value: Any) -> bool:
    """Whether a variable is real numbers on one to three axes, or a list of such matrices."""
    if isinstance(value, list):
        return all(not isinstance(v, list) and is_numeric(v) and v.ndim == 2 for v in value)
    kind = getattr(value, "dtype", np.dtype(float)).kind
    return kind in "biuf" and 1 <= value.ndim <= 3 and 0 not in value.shape


def is_vector(value: Any) -> bool:
    """Whether a variable is one row or one column."""
    return isinstance(value, np.ndarray) and value.size == max(value.shape, default=1)


def as_stack(source: Source, K: Any, n: int | None, p: int | None) -> Any:
    """An (m, n, p) view of an array that was saved so, or as (p, m, n)."""
    orders = [K, np.moveaxis(K, 0, -1)]
    fitting = [S for S in orders if n in (None, S.shape[1]) and p in (None, S.shape[2])]
    if p is None and len(fitting) == 2:
        square = [S for S in fitting if S.shape[0] == S.shape[1]]
        fitting = [S for S in square if looks_symmetric(S[:, :, 0])] or square or fitting
    if not fitting:
        rows = "n" if p is None else "n_new"
        raise ValueError(
            f"The stack in {source} must have shape ({rows}, {n}, {p or 'p'}), or the kernels "
            f"first, for {n} {'labels' if p is None else 'training points'}; got {K.shape}."
        )
    return fitting[0]


def samples_down(views: list[Any], n: int | None, across: bool) -> list[Any]:
    """Matrices with a row for each sample. The n samples may have been saved as the columns."""
    if n is None and len(views) > 1 and len({view.shape[0] for view in views}) > 1:
        n = views[0].shape[1]
    across = across or (
        all(view.shape[1] == n for view in views) and any(view.shape[0] != n for view in views)
    )
    turned = [view.T if across else view for view in views]
    return [view.T if view.shape[0] != n == view.shape[1] else view for view in turned]


def share_columns(views: Collection[Any]) -> bool:
    """Whether views agree only in their number of columns, which are then the samples."""
    return len({view.shape[0] for view in views}) > 1 == len({view.shape[1] for view in views})


def rowwise(X: Any) -> Any:
    """A sparse matrix in the form that is quick to slice; an array as it is."""
    return sparse.csr_array(X) if sparse.issparse(X) else X


def widened(X: Any, width: int) -> Any:
    """A sparse matrix with columns of zeros added, up to a width."""
    return sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], max(width, X.shape[1])))


def dense(X: Any, features_of: Source | None = None) -> Any:
    """An array, if it is within the limit of memory."""
    if not sparse.issparse(X):
        return np.asarray(X)
    try:
        check_dense(X.shape)
    except TooLargeError:
        if features_of is None:
            raise
        raise TooLargeError(
            f"{features_of} has {X.shape[0]:,} x {X.shape[1]:,} values, too many for a table; "
            f"give it as {features_of.how.option('features')}, which keeps it sparse."
        ) from None
    return X.toarray()
