"""Row sums in time linear in n, for the kernels that have a short feature map.

With u(x) = (sqrt(gamma) x, sqrt(coef0)), K(x, z) = (u(x).u(z))^q is the inner product of the q-th
tensor powers of u(x) and u(z). So the sum over z needs only the sum of those powers.

On one column, exp(-gamma (x - z)^2) is the integral over t of u_t(x) u_t(z), where u_t(x) is
(4 gamma / pi)^(1/4) exp(-2 gamma (x - t)^2). The trapezoidal rule gives it to rounding error.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from mkl_cvx._typing import Floats
from mkl_cvx.data.points import Points
from mkl_cvx.data.view import Matrix
from mkl_cvx.execution import spans
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.standard import RBF, Linear, Polynomial
from mkl_cvx.kernels.functions.tile import Tile

# With fewer points, a kernel's values cost little more than the calls made here.
_FROM_POINTS = 1000
# Tensor powers are formed this many entries at a time.
_ENTRIES = 2**17
# In units of gamma^(-1/2): the step of the rule, and how far its nodes reach beyond the points.
# The errors are exp(-(pi / (2 step))^2) and exp(-4 reach^2), both below 1e-17.
_STEP, _REACH = 0.25, 3.2


def has_few_moments(kernel: Kernel, points: Points) -> bool:
    """Whether a kernel has fewer moments than there are points."""
    n, kind = len(points), type(kernel)
    if n < _FROM_POINTS or kind not in (Linear, Polynomial, RBF):
        return False
    if issparse(_columns(kernel, points.take(slice(1)))):
        return False
    if isinstance(kernel, RBF):
        return len(kernel.positions) == 1 and _in_steps(kernel, points).max() <= min(n / 32, 200)
    # If it is positive semi-definite then its diagonal, which is checked, bounds every value.
    return kernel.psd and (len(kernel.positions) + 1) ** getattr(kernel, "degree", 1) <= n


def summed_by_moments(points: Points, kernel: Kernel) -> Floats:
    """sum_j K(x_i, x_j), shape (n,), for a kernel that `has_few_moments`."""
    if isinstance(kernel, RBF):
        x = _in_steps(kernel, points)
        nodes = np.arange(np.floor(-_REACH / _STEP), x.max() + _REACH / _STEP + 1)
        U = np.exp(-2 * (_STEP * (x[:, None] - nodes)) ** 2)
        return np.asarray(U @ U.sum(axis=0) * (2 * _STEP / np.sqrt(np.pi)))
    X = _columns(kernel, points)
    if not isinstance(kernel, Polynomial):
        return np.asarray(X @ X.sum(axis=0))
    gamma = kernel.gamma or 1 / X.shape[1]
    U = np.column_stack([np.sqrt(gamma) * X, np.full(len(X), np.sqrt(kernel.coef0))])
    moments = sum(power.T @ part for part, power in _powers(U, kernel.degree - 1))
    return np.concatenate(
        [((power @ moments) * part).sum(axis=1) for part, power in _powers(U, kernel.degree - 1)]
    )


def _in_steps(kernel: RBF, points: Points) -> Floats:
    x = _columns(kernel, points)[:, 0]
    return np.asarray((x - x.min()) * (np.sqrt(kernel.gamma or 1.0) / _STEP))


def _columns(kernel: Kernel, points: Points) -> Matrix:
    return kernel.own_tile(Tile(points, points)).left.columns(kernel.positions)


def _powers(U: Floats, degree: int) -> Iterator[tuple[Floats, Floats]]:
    """Some rows of U at a time, with their flattened tensor powers."""
    for rows in spans(len(U), max(1, _ENTRIES // U.shape[1] ** degree)):
        part = U[rows]
        power = np.ones((len(part), 1))
        for _ in range(degree):
            power = (power[:, :, None] * part[:, None]).reshape(len(part), -1)
        yield part, power
