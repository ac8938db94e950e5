"""Inner products and distances between the rows of two matrices, both dense or both CSR.

Each measure compares every row with every row or, if ``paired``, the t-th with the t-th.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from mkl_cvx._typing import Floats
from mkl_cvx.data.view import Matrix

# From this many columns a matrix product beats summing squared differences.
WIDE = 32


def dot(X: Matrix, Z: Matrix, paired: bool) -> Matrix:
    """x.z."""
    if issparse(X):
        return X.multiply(Z).sum(axis=1) if paired else (X @ Z.T).toarray()
    return np.einsum("td,td->t", X, Z) if paired else np.dot(X, Z.T)


def squared_distance(X: Matrix, Z: Matrix, paired: bool) -> Matrix:
    """||x - z||_2^2."""
    if paired:
        difference = X - Z
        return dot(difference, difference, True)
    if not issparse(X):
        if X.shape[1] == 1:
            difference = X - Z.T
            return np.square(difference, out=difference)
        if X.shape[1] < WIDE:
            return cdist(X, Z, "sqeuclidean")
        origin = X.mean(axis=0)  # expanding the square far from the origin would lose digits
        X, Z = X - origin, Z - origin
    return np.maximum(dot(X, X, True)[:, None] + dot(Z, Z, True) - 2 * dot(X, Z, False), 0)


def cityblock(X: Matrix, Z: Matrix, paired: bool) -> Matrix:
    """||x - z||_1."""
    if paired:
        return abs(X - Z).sum(axis=1)
    return _sparse_sum(lambda x, z: abs(x - z), X, Z) if issparse(X) else cdist(X, Z, "cityblock")


def hamming(X: Matrix, Z: Matrix, paired: bool) -> Matrix:
    """The fraction of columns that differ."""
    if paired:
        return (X != Z).sum(axis=1) / X.shape[1]
    return _sparse_sum(np.not_equal, X, Z) / X.shape[1] if issparse(X) else cdist(X, Z, "hamming")


def intersection(X: Matrix, Z: Matrix, paired: bool) -> Matrix:
    """sum_d min(x_d, z_d), for non-negative rows."""
    left, right = X.sum(axis=1), Z.sum(axis=1)
    return ((left if paired else left[:, None]) + right - cityblock(X, Z, paired)) / 2


def chi_squared(X: Matrix, Z: Matrix, paired: bool) -> Matrix:
    """sum_d (x_d - z_d)^2 / (x_d + z_d), for non-negative rows, with 0 / 0 = 0."""
    if not issparse(X):
        if paired:
            return _chi_term(X, Z).sum(axis=1)
        from sklearn.metrics.pairwise import additive_chi2_kernel

        return -additive_chi2_kernel(np.array(X), np.array(Z))  # it needs writable arrays
    if not paired:
        return _sparse_sum(_chi_term, X, Z)
    totals = X + Z
    totals.data = 1 / totals.data
    return (X - Z).power(2).multiply(totals).sum(axis=1)


def _chi_term(x: Floats, z: Floats) -> Matrix:
    total = x + z
    return (x - z) ** 2 / np.where(total > 0, total, 1.0)


def _sparse_sum(term: Callable[[Matrix, Matrix], Matrix], X: Matrix, Z: Matrix) -> Matrix:
    """sum_d term(x_d, z_d), for a symmetric term >= 0 with term(0, 0) = 0.

    It is the sum over each row against zero, corrected in the columns that both rows fill.
    """

    def alone(values: Matrix) -> Matrix:
        return np.asarray(term(values, 0.0), dtype=float)

    def sums(M: Matrix) -> Matrix:
        rows = np.repeat(np.arange(M.shape[0]), np.diff(M.indptr))
        return np.bincount(rows, alone(M.data), M.shape[0]).astype(float)

    out, by_column = sums(X)[:, None] + sums(Z), Z.tocsc()
    for i, row in enumerate(out):
        filled = slice(X.indptr[i], X.indptr[i + 1])
        shared = by_column[:, X.indices[filled]]
        x, z = np.repeat(X.data[filled], np.diff(shared.indptr)), shared.data
        row += np.bincount(shared.indices, term(x, z) - alone(x) - alone(z), len(row))
    return np.maximum(out, 0)
