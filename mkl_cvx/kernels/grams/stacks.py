"""Read and check the Gram matrices that a user computed."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.names import distinct
from mkl_cvx.errors import IndefiniteKernelWarning
from mkl_cvx.execution import spans
from mkl_cvx.kernels.grams.base import Grams, StoredGrams

_MOVE_AXIS = "If the stack is (p, n, n), pass np.moveaxis(K, 0, -1) or list(K)."


def read_square(K: Any, names: Sequence[str] | None = None) -> StoredGrams:
    """Wrap an (n, n, p) stack, a list of p (n, n) matrices or one matrix, without a copy."""
    matrices = _matrices(K)
    p, (a, b) = len(matrices), matrices[0].shape
    if a != b:
        if b != p:
            read_cross(K, [f"K{k}" for k in range(p)], b)  # NaN is the more telling complaint
        hint = _MOVE_AXIS if b == p else "Pass the kernels between the training points."
        raise ValueError(
            f"K must be square in its first two axes, (n, n, p); got {(a, b, p)}. {hint}"
        )
    given = [f"K{k}" for k in range(p)] if names is None else [str(name) for name in names]
    if len(given) != p:
        raise ValueError(f"names has {len(given)} entries for {p} kernels; give one for each.")
    grams = StoredGrams(matrices, distinct(given), square=True)
    check_symmetric(grams)
    return grams


def read_cross(K: Any, names: list[str], n_train: int) -> StoredGrams:
    """Wrap an (n_new, n_train, p) stack of kernels between new and training points."""
    matrices = _matrices(K)
    shape = (*matrices[0].shape, len(matrices))
    if shape[1:] != (n_train, len(names)):
        raise ValueError(
            f"The stack must have shape (n_new, {n_train}, {len(names)}): new points, training "
            f"points, and the p = {len(names)} kernels used in training. Got {shape}."
        )
    grams = StoredGrams(matrices, names, square=False)
    with np.errstate(invalid="ignore", over="ignore"):
        _check_finite(grams, np.array([[matrix.sum(dtype=float)] for matrix in matrices]))
    return grams


def check_symmetric(grams: StoredGrams) -> None:
    """Require finite values and K v = K'v for a random v, which one pass over K decides."""
    n, p, matrices = grams.shape[0], len(grams.names), grams.matrices
    rng = np.random.default_rng(0)
    v = rng.uniform(1, 2, n) * rng.choice([-1, 1], n)
    left, right = np.zeros((p, n)), np.zeros((p, n))
    with np.errstate(invalid="ignore", over="ignore"):
        if isinstance(matrices, np.ndarray) and matrices.strides[0] == matrices.itemsize:
            for rows in spans(n, max(1, 2**16 // (n * p))):
                strip = np.asarray(np.moveaxis(matrices[:, rows], 0, -1), dtype=float)
                left += np.dot(v[rows], strip.reshape(-1, n * p)).reshape(n, p).T
                right[:, rows] = (v @ strip).T
        else:
            for k, matrix in enumerate(matrices):
                for rows in spans(n, max(1, 2**16 // n)):
                    strip = np.asarray(matrix[rows], dtype=float)
                    left[k] += v[rows] @ strip
                    right[k, rows] = strip @ v
    _check_finite(grams, left + right)
    size = np.maximum(np.abs(grams.diagonal(np.arange(n))), np.abs(left) / n).max(axis=1)
    # Values that were ever in single precision may differ from their mirror in the last digit.
    allowed = 3e-7 * np.sqrt(n) * size
    if (lopsided := np.abs(left - right).max(axis=1) > allowed).any():
        name = grams.names[lopsided.argmax()]
        raise ValueError(
            f"Kernel {name} is not symmetric. Replace its matrix by (K + K.T) / 2."
            + (f" {_MOVE_AXIS}" if n == p else "")
        )


def probe_points(n: int, p: int) -> Ints:
    """Evenly spaced points, as many as p Cholesky factors can afford in a few milliseconds."""
    return np.linspace(0, n - 1, min(n, max(32, int((4e7 / p) ** (1 / 3))))).astype(np.intp)


def indefinite(matrices: Floats) -> Bools:
    """Which of some (k, m, m) matrices have an eigenvalue that is negative beyond rounding."""
    m = matrices.shape[1]
    slack = 1e-6 * np.sqrt(m) * np.abs(matrices).max(axis=(1, 2))
    eye = np.eye(m)
    return np.array(
        [s > 0 and dpotrf(K + s * eye)[1] > 0 for K, s in zip(matrices, slack, strict=True)], bool
    )


def screen(grams: Grams) -> list[str]:
    """Warn of the kernels that a principal submatrix proves indefinite, and return their names."""
    points = probe_points(grams.shape[0], len(grams.names))
    found = indefinite(grams.block(points, points))
    return warn_indefinite([name for name, bad in zip(grams.names, found, strict=True) if bad])


def warn_indefinite(names: list[str]) -> list[str]:
    """Warn about the named kernels, if there are any."""
    if names:
        warnings.warn(
            f"Indefinite kernel (not positive semi-definite): {listing(names)}. The weights are "
            "still exact, but an SVM on them is not convex and the guarantees do not apply. "
            "Drop the kernel, or clip its negative eigenvalues.",
            IndefiniteKernelWarning,
            stacklevel=4,
        )
    return names


def _matrices(K: Any) -> Any:
    """A (p, a, b) view of an array, or the list of matrices itself."""
    listed = isinstance(K, list | tuple) and len(K) > 0
    if sparse.issparse(K) or (listed and any(sparse.issparse(matrix) for matrix in K)):
        raise TypeError("K is sparse, but Gram matrices must be dense; use .toarray().")
    if listed and np.ndim(K[0]) == 2:
        matrices = [_real(matrix) for matrix in K]
        for k, matrix in enumerate(matrices):
            if matrix.shape != matrices[0].shape:
                raise ValueError(
                    f"Gram matrix {k} has shape {matrix.shape} and matrix 0 has shape "
                    f"{matrices[0].shape}; compute them all on the same points."
                )
        return matrices
    stack = _real(K)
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


def _real(values: Any) -> Any:
    array = values if isinstance(values, np.memmap) else np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported; a Gram matrix must be real.")
    return array if array.dtype.kind in "fiub" else array.astype(float)


def _check_finite(grams: StoredGrams, sums: Floats) -> None:
    if (bad := ~np.isfinite(sums).all(axis=1)).any():
        raise ValueError(
            f"Kernel {grams.names[bad.argmax()]} contains NaN or infinity. "
            "Drop the kernel or the points that cause it."
        )
