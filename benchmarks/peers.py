"""The solvers that a user could pick in our place. Each returns seconds and weights."""

import resource
import time

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

from common import in_new_process

# Without a cap, HiGHS can take the whole machine's memory on the wide workloads.
HIGHS_BYTES = 16 * 2**30


def rows(K, y):
    i, j = np.triu_indices(len(y), 1)
    return np.where(y[i] == y[j], 1.0, -1.0)[:, None] * K[i, j]


def objective(A, mu, penalty, lam):
    mu = np.maximum(mu, 0)
    return lam / 2 * (mu @ mu if penalty == "L2" else mu.sum()) + np.maximum(1 - A @ mu, 0).mean()


def hand_written(K, y, penalty, lam):
    """What a cvxpy user would write, from the Gram matrices."""
    start = time.perf_counter()
    A = rows(K, y)
    mu = cp.Variable(A.shape[1], nonneg=True)
    size = cp.sum_squares(mu) if penalty == "L2" else cp.sum(mu)
    cp.Problem(cp.Minimize(lam / 2 * size + cp.sum(cp.pos(1 - A @ mu)) / len(A))).solve(cp.CLARABEL)
    return time.perf_counter() - start, mu.value


def rehline(A, lam, optimum, timeout):
    """Double ReHLine's passes until it is within 1e-6 of the optimum, or out of time.

    It has no clock of its own, so it is credited with the time of the last run that fell short.
    """
    from rehline import ReHLine_solver

    m, p = A.shape
    scale, A = np.full((1, m), 1 / (lam * m)), np.ascontiguousarray(A)
    short = 0.0
    for passes in 2 ** np.arange(1, 30):
        start = time.perf_counter()
        options = {"A": np.eye(p), "b": np.zeros(p), "max_iter": int(passes), "tol": 1e-9}
        mu = np.array(ReHLine_solver(A, -scale, scale, verbose=0, **options).beta)
        seconds = time.perf_counter() - start
        if objective(A, mu, "L2", lam) - optimum <= 1e-6:
            return short or seconds, mu
        if (short := seconds) > timeout:
            break
    return short, mu


def highs(A, lam, timeout):
    """The faster of HiGHS' dual simplex and interior-point methods, on the dual LP.

    If neither answers, it is credited with the shorter of the two times.
    """
    runs = [in_new_process(_highs, A, lam, method, timeout) for method in ("highs-ds", "highs-ipm")]
    return min(runs, key=lambda run: (run[1] is None, run[0]))


def _highs(A, lam, method, timeout):
    resource.setrlimit(resource.RLIMIT_AS, (HIGHS_BYTES, HIGHS_BYTES))
    m, p = A.shape
    limits = {"A_ub": A.T, "b_ub": np.full(p, lam / 2 * m), "bounds": (0, 1)}
    start = time.perf_counter()
    try:
        result = linprog(-np.ones(m), method=method, options={"time_limit": timeout}, **limits)
    except MemoryError:
        result = None
    mu = -result.ineqlin.marginals if result and result.success else None
    return time.perf_counter() - start, mu
