"""Dense quadratic programs over the non-negative orthant."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dposv, dpotrf
from scipy.optimize import nnls

from mkl_cvx._typing import Bools, Floats
from mkl_cvx.execution import Deadline
from mkl_cvx.solvers.conic import interior
from mkl_cvx.solvers.conic.forms import ConicForm

# NNLS adds one variable at a time, and cannot be interrupted.
_MOST_FOR_NNLS = 200


def nonnegative_qp(H: Floats, gradient: Floats, x: Floats) -> Floats:
    """Minimise gradient.d + d'Hd / 2 over x + d >= 0, for positive definite H; return x + d."""
    if (y := _by_swapping(H, gradient, x, (x > 0) | (gradient < 0))) is not None:
        return y
    if len(x) > _MOST_FOR_NNLS and (near := _by_interior_point(H, gradient - H @ x)) is not None:
        return near if (y := _by_swapping(H, gradient, x, near > 0)) is None else y
    R, failed = dpotrf(H)
    if failed:  # definite only before rounding
        R, _ = dpotrf(H + 1e-12 * np.trace(H) * np.eye(len(H)))
    target = R @ x - solve_triangular(R, gradient, trans="T", check_finite=False)
    return np.asarray(nnls(R, target, maxiter=30 * len(x))[0])


def _by_swapping(H: Floats, gradient: Floats, x: Floats, free: Bools) -> Floats | None:
    """Swapping whole sets of variables usually ends in a step or two, but it can cycle."""
    for _ in range(4):
        d = np.where(free, 0.0, -x)
        if free.any():
            _, d[free], failed = dposv(H[free][:, free], -(gradient + H @ d)[free])
            if failed:
                return None
        wrong = np.where(free, x + d < 0, gradient + H @ d < 0)
        if not wrong.any():
            return x + d
        free = free ^ wrong
    return None


def _by_interior_point(H: Floats, linear: Floats) -> Floats | None:
    """Nearly minimise linear.y + y'Hy / 2 over y >= 0."""
    roots = np.sqrt(H.diagonal())
    size = float(np.abs(linear / roots).max())
    form = ConicForm.orthant(0.0, linear / (roots * size), 0.0)
    scaled, every = H / np.outer(roots, roots), np.arange(len(H))
    end = interior.WarmStarted().minimize(form, every, scaled, 1e-13, None, 0.0, Deadline())
    return None if end is None else np.where(end.s > end.y, end.s * size / roots, 0.0)
