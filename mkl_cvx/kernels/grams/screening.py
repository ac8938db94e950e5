"""Cheap proofs that a matrix is no kernel: not finite, not symmetric, or indefinite."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.matrices import entries_at, probe_symmetry, refuse_distances, spaced
from mkl_cvx.errors import IndefiniteKernelWarning
from mkl_cvx.execution import spans
from mkl_cvx.kernels.grams.base import Grams

# This many values are still in cache when they are read a second time.
_STRIP = 2**17
# The relative error of values that were ever in single precision, or written with few digits.
_SINGLE, _TEXT = 1e-6, 1e-3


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


def screen(
    grams: Grams, kernels: Ints | None = None, center: bool = False, origins: Sequence[str] = ()
) -> list[str]:
    """Warn of the kernels that a principal submatrix proves indefinite, and return their names.

    ``kernels`` are those not known to be positive semi-definite. With ``center``, what centring
    mends is let pass. ``origins`` says of each of the p whether it is a "matrix" that is checked
    already, as by default; "derived" from such, and so from rounded values; or a "function".
    """
    kernels = np.arange(len(grams.names)) if kernels is None else kernels
    origin = np.array(origins or ["matrix"] * len(grams.names))
    points = probe_points(grams.shape[0], max(len(kernels), 1))
    names: list[str] = []
    for part in spans(len(kernels), 2**21 // len(points) ** 2):
        chosen = kernels[part]
        K = grams.block(points, points, None if len(chosen) == len(grams.names) else chosen)
        rounding = np.where(origin[chosen] == "derived", _TEXT, _SINGLE)
        if (functions := origin[chosen] == "function").any():
            _require_symmetric(K[functions], [grams.names[k] for k in chosen[functions]])
        for t in np.flatnonzero(indefinite(K, rounding)):
            has = slice(None) if grams.present is None else grams.present[chosen[t], points]
            if _stays_indefinite(K[t][has][:, has], rounding[t], center, grams.names[chosen[t]]):
                names.append(grams.names[chosen[t]])
    return _warn_indefinite(names)


def _require_symmetric(K: Floats, names: list[str]) -> None:
    every = np.arange(K.shape[1])
    finite, asymmetric = probe_symmetry(K, every, every, entries_at(K, every, every))
    if not finite.all():
        raise ValueError(f"Kernel {names[finite.argmin()]} gave NaN or infinity; correct it.")
    if asymmetric.any():
        raise ValueError(
            f"Kernel {names[asymmetric.argmax()]} is not symmetric. Use (k(x, z) + k(z, x)) / 2."
        )


def _stays_indefinite(K: Floats, rounding: float, center: bool, name: str) -> bool:
    if all(float(f"{value:.7g}") == value for value in K[:4].flat):  # it was written as text
        rounding = _TEXT
    if not indefinite(K[None], rounding)[0]:
        return False
    refuse_distances(K.diagonal(), K.min(), K.max(), f"Kernel {name}")
    if center:  # which mends a kernel such as minus a squared distance
        K = K - K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
    return not center or bool(indefinite(K[None], rounding)[0])


def _warn_indefinite(names: list[str]) -> list[str]:
    if names:
        warnings.warn(
            f"Indefinite kernel (not positive semi-definite): {listing(names)}. The weights are "
            "still exact, but an SVM on them is not convex and the guarantees do not apply. "
            "Drop the kernel, or clip its negative eigenvalues.",
            IndefiniteKernelWarning,
            stacklevel=4,
        )
    return names
