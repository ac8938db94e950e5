"""Cheap proofs that a matrix is no kernel: not finite, not symmetric, or indefinite."""

import warnings
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.pairwise import ROUNDING, refuse_distances, spaced
from mkl_cvx.errors import IndefiniteKernelWarning
from mkl_cvx.execution import spans
from mkl_cvx.kernels.grams.base import Grams, StoredGrams

MOVE_AXIS = "If the stack is (p, n, n), pass np.moveaxis(K, 0, -1) or list(K)."
# This many values are still in cache when they are read a second time.
_STRIP = 2**17
# The relative error of values that were ever in single precision.
_SINGLE = 1e-6


def check_symmetric(grams: StoredGrams) -> None:
    """Require finite values and K v = K'v for a random v, which one pass over K decides."""
    n, p, matrices = grams.shape[0], len(grams.names), grams.matrices
    rng = np.random.default_rng(0)
    v = rng.uniform(1, 2, n) * rng.choice([-1, 1], n)
    with np.errstate(invalid="ignore", over="ignore"):
        if grams.interleaved:
            left, right = _both_products(np.moveaxis(matrices, 0, -1), v)
        elif isinstance(matrices, np.ndarray) and n * n <= _STRIP:
            left, right = np.zeros((2, p, n))
            for part in spans(p, _STRIP // n**2):
                some = np.asarray(matrices[part], dtype=float)
                left[part], right[part] = v @ some, some @ v
        else:
            left, right = np.hstack([_both_products(matrix[..., None], v) for matrix in matrices])
    check_finite(grams.names, left + right)
    size = np.maximum(np.abs(grams.diagonal(np.arange(n))), np.abs(left) / n).max(axis=1)
    # Values that were ever in single precision may differ from their mirror in the last digit.
    allowed = 3e-7 * np.sqrt(n) * size
    if (lopsided := np.abs(left - right).max(axis=1) > allowed).any():
        name = grams.names[lopsided.argmax()]
        raise ValueError(
            f"Kernel {name} is not symmetric. Replace its matrix by (K + K.T) / 2."
            + (f" {MOVE_AXIS}" if n == p else "")
        )


def _both_products(K: Any, v: Floats) -> Floats:
    """K'v and K v for each kernel of an (n, n, p) stack, as (2, p, n), reading each tile once."""
    n, _, p = K.shape
    left, right = products = np.zeros((2, n, p))
    height = max(8, _STRIP // (n * p))  # with fewer rows, adding to K'v costs as much as reading
    for rows, cols in product(spans(n, height), spans(n, max(1, _STRIP // (height * p)))):
        tile = np.asarray(K[rows, cols], dtype=float)
        left[cols] += (v[rows] @ tile.reshape(len(tile), -1)).reshape(-1, p)
        right[rows] += v[cols] @ tile if p > 1 else tile[..., 0] @ v[cols, None]
    return products.swapaxes(1, 2)


def check_finite(names: list[str], sums: Floats) -> None:
    """Require finite sums, shape (p, any), of the kernels' values."""
    if (bad := ~np.isfinite(sums).all(axis=1)).any():
        raise ValueError(
            f"Kernel {names[bad.argmax()]} contains NaN or infinity, or masked cells. "
            "Drop the kernel or the points that cause it."
        )


def probe_points(n: int, p: int) -> Ints:
    """Evenly spaced points, as many as p Cholesky factors can afford in a few milliseconds."""
    return spaced(n, max(32, int((4e7 / p) ** (1 / 3))))


def indefinite(matrices: Floats, rounding: Floats | float = _SINGLE) -> Bools:
    """Which of some (k, m, m) matrices have an eigenvalue that is negative beyond rounding."""
    k, m, _ = matrices.shape
    found, rounding = np.zeros(k, bool), np.broadcast_to(rounding, k)
    for part in spans(k, max(8, _STRIP // m**2)):
        work = np.array(matrices[part], order="C")
        flat = work.reshape(len(work), -1)
        slack = rounding[part] * np.sqrt(m) * np.maximum(flat.max(axis=1), -flat.min(axis=1))
        flat[:, :: m + 1] += slack[:, None]
        failed = [dpotrf(K.T, lower=True, overwrite_a=True, clean=False)[1] > 0 for K in work]
        found[part] = failed & (slack > 0)
    return found


def _beyond_rounding(matrices: Floats, rounding: Floats) -> tuple[Bools, Floats]:
    """`indefinite`, with more slack for matrices that were written as text; and the slack used."""
    found, rounding = indefinite(matrices, rounding), rounding.copy()
    for k in np.flatnonzero(found & (rounding < ROUNDING)):
        if all(float(f"{value:.7g}") == value for value in matrices[k, :4].flat):
            rounding[k] = ROUNDING
            found[k] = indefinite(matrices[k, None], ROUNDING)[0]
    return found, rounding


def refuse_any_distances(matrices: Floats, names: list[str], suspects: Bools) -> None:
    """Refuse those of some indefinite (k, m, m) matrices that look like distances."""
    for k in np.flatnonzero(suspects):
        K = matrices[k]
        refuse_distances(K.diagonal(), K.min(), K.max(), f"Kernel {names[k]}")


def screen(grams: Grams) -> list[str]:
    """Warn of the kernels that a principal submatrix proves indefinite, and return their names."""
    points = probe_points(grams.shape[0], len(grams.names))
    K = grams.block(points, points)
    found = _beyond_rounding(K, np.full(len(K), _SINGLE))[0]
    refuse_any_distances(K, grams.names, found)
    return warn_indefinite([name for name, bad in zip(grams.names, found, strict=True) if bad])


def screen_some(raw: Grams, unknown: Ints, given: Bools, center: bool) -> list[str]:
    """`screen` for some of a bank's kernels, which may not even be symmetric.

    ``given`` marks the kernels on Gram and distance views, which are symmetric but for rounding.
    """
    points = probe_points(raw.shape[0], max(len(unknown), 1))
    names: list[str] = []
    for part in spans(len(unknown), 2**21 // len(points) ** 2):
        kernels = unknown[part]
        K, named = raw.block(points, points, kernels), [raw.names[k] for k in kernels]
        rounded = given[kernels]
        K[rounded] = (K[rounded] + K[rounded].swapaxes(1, 2)) / 2
        check_symmetric(StoredGrams(K, named, square=True))
        found, rounding = _beyond_rounding(K, np.where(rounded, 10 * ROUNDING, _SINGLE))
        refuse_any_distances(K, named, found)
        for t in np.flatnonzero(found):
            has = slice(None) if raw.present is None else raw.present[kernels[t], points]
            centred = K[t][has][:, has]
            centred = centred - centred.mean(axis=0)
            centred -= centred.mean(axis=1, keepdims=True)
            # Centring mends a kernel such as minus a squared distance.
            if not center or indefinite(centred[None], rounding[t])[0]:
                names.append(named[t])
    return warn_indefinite(names)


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
