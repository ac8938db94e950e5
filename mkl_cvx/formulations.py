"""The published programs of two-stage MKL, in plain cvxpy on arrays.

This file imports nothing from the package, so it can be read, checked and copied on its own. Each
function returns a `cvxpy.Problem`; after ``problem.solve()``, the weights are
``problem.var_dict["mu"].value``. Everywhere, K has shape (n, n, p), y has n labels,
z_ij = K[i, j] holds the p kernel values of a pair, and s_ij is +1 within a class and -1 otherwise.

References
----------
A. Kumar, A. Niculescu-Mizil, K. Kavukcuoglu and H. Daumé III, "A binary classification framework
for two-stage multiple kernel learning", ICML, 2012.

Examples
--------
>>> x, y = np.array([1.0, 2.0, -1.0, -2.0]), np.array([0, 0, 1, 1])
>>> K = np.dstack([np.outer(x, x), np.ones((4, 4))])
>>> problem = l1(pair_rows(K, y), lam=0.1)
>>> round(float(problem.solve()), 6)
0.05
"""

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Labels = NDArray[np.generic]


def pair_rows(K: Array, y: Labels) -> Array:
    """The rows a_t = s_ij z_ij of the pairs i < j, shape (n (n - 1) / 2, p)."""
    return _signed(K, y)[np.triu_indices(len(y), 1)]


def l2(A: Array, lam: float) -> cp.Problem:
    """Minimise (lam / 2) ||mu||_2^2 + mean_t max(0, 1 - a_t.mu) over mu >= 0.

    A holds the rows a_t: all of `pair_rows`, or a sample of them.
    """
    mu = cp.Variable(A.shape[1], nonneg=True, name="mu")
    return cp.Problem(cp.Minimize(lam / 2 * cp.sum_squares(mu) + cp.mean(cp.pos(1 - A @ mu))))


def l1(A: Array, lam: float) -> cp.Problem:
    """Minimise (lam / 2) ||mu||_1 + mean_t max(0, 1 - a_t.mu) over mu >= 0."""
    mu = cp.Variable(A.shape[1], nonneg=True, name="mu")
    return cp.Problem(cp.Minimize(lam / 2 * cp.sum(mu) + cp.mean(cp.pos(1 - A @ mu))))


def weighted(K: Array, y: Labels, w: Array, lam: float, norm: int = 2) -> cp.Problem:
    """Minimise penalty(mu) + mean_(i != j) max(0, 1 - s_ij w_j z_ij.mu) over mu >= 0.

    The point weights w, shape (n,), are given. The penalty is that of `l1` or of `l2`, by ``norm``.
    """
    A = (_signed(K, y) * w[None, :, None])[~np.eye(len(y), dtype=bool)]
    return {1: l1, 2: l2}[norm](A, lam)


def lifted(K: Array, y: Labels, lam: float, norm: int = 2) -> cp.Problem:
    """Minimise penalty(mu) + mean_(i != j) max(0, 1 - s_ij z_ij.V_j) over 0 <= V_jk <= mu_k.

    V_jk stands for w_j mu_k, so this is a convex relaxation of learning 0 <= w <= 1 with mu.
    """
    (n, _, p), A = K.shape, _signed(K, y)
    mu, V = cp.Variable(p, name="mu"), cp.Variable((n, p), nonneg=True, name="V")
    margins = cp.hstack([np.delete(A[:, j], j, axis=0) @ V[j] for j in range(n)])
    penalty = lam / 2 * {1: cp.sum, 2: cp.sum_squares}[norm](mu)
    return cp.Problem(cp.Minimize(penalty + cp.mean(cp.pos(1 - margins))), [row <= mu for row in V])


def _signed(K: Array, y: Labels) -> Array:
    """s_ij z_ij for every i and j, shape (n, n, p)."""
    y = np.asarray(y)
    return np.where(y[:, None] == y, 1.0, -1.0)[:, :, None] * K
