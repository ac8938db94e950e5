"""Small dense quadratic programs over the non-negative orthant."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dposv, dpotrf
from scipy.optimize import nnls

from mkl_cvx._typing import Floats


def nonnegative_qp(H: Floats, gradient: Floats, x: Floats) -> Floats:
    """Minimise gradient.d + d'Hd / 2 over x + d >= 0, for positive definite H; return x + d."""
    # Swapping whole sets of variables usually ends in a step or two, but it can cycle.
    free = (x > 0) | (gradient < 0)
    for _ in range(6):
        d = -x
        if free.any():
            rows = H[free]
            _, d[free], failed = dposv(rows[:, free], -gradient[free] - rows[:, ~free] @ d[~free])
            if failed:
                break
        wrong = np.where(free, x + d < 0, gradient + H @ d < 0)
        if not wrong.any():
            return x + d
        free ^= wrong
    R, failed = dpotrf(H)
    if failed:  # definite only before rounding
        R, _ = dpotrf(H + 1e-12 * np.trace(H) * np.eye(len(H)))
    target = R @ x - solve_triangular(R, gradient, trans="T")
    return np.asarray(nnls(R, target, maxiter=30 * len(x))[0])
