"""Seeded problems, and solvers written without the package."""

import warnings

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Custom, Linear, Polynomial

KERNELS = [RBF(0.05), RBF(0.5), RBF(0.5, columns=[0]), Linear(), Polynomial(2)]


def blobs(n=40, classes=2, seed=0, shift=1.2, d=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % classes)
    X = rng.normal(size=(n, d))
    X[:, 0] += shift * y
    return X, y


def stack(n=40, classes=2, seed=0, shift=1.2):
    X, y = blobs(n, classes, seed, shift)
    return mkl.KernelBank(KERNELS).fit_transform(X), y


def space(n=40, classes=2, seed=0, **options):
    return mkl.KSpace.from_grams(*stack(n, classes, seed), **options)


def watched_space(on_call, **options):
    def useless(A, B):
        on_call(len(A) * len(B))
        return np.zeros((len(A), len(B)))

    bank = mkl.KernelBank([*KERNELS, Custom(useless, vectorized=True)])
    return mkl.KSpace.from_data(*blobs(400), bank, memory=2e6, tile=50, **options)


def plain_rows(K, y):
    i, j = np.triu_indices(len(y), 1)
    return np.where(y[i] == y[j], 1.0, -1.0)[:, None] * K[i, j]


def plain_objective(A, mu, penalty, lam):
    size = mu @ mu if penalty is mkl.L2 else mu.sum()
    return lam / 2 * size + np.maximum(1 - A @ mu, 0).mean()


def highs_l1(A, lam):
    """The L1 optimum, from the dual linear program."""
    m, p = A.shape
    result = linprog(-np.ones(m), A_ub=A.T, b_ub=np.full(p, lam / 2 * m), bounds=(0, 1))
    return -result.fun / m


def by_hand(objective, constraints=(), tol=1e-10):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    with np.errstate(divide="ignore", invalid="ignore"), warnings.catch_warnings():
        # Clarabel may stop just short of so small a tol; the caller's comparison is the check.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        problem.solve(solver=cp.CLARABEL, tol_gap_abs=tol, tol_gap_rel=tol, tol_feas=tol)
    return problem.solution.opt_val  # `value` can be infinite where a weight is 0


def one_stage(K, y, mu, loss=lambda m: cp.pos(1 - m), costs=1.0, targets=None):
    """The objective of one-stage MKL, on explicit features of each kernel."""
    total = 0
    roots = [V[:, e > 1e-11] * np.sqrt(e[e > 1e-11]) for e, V in map(np.linalg.eigh, K.T)]
    classes = [None] if y is None else np.unique(y)[int(len(set(y)) == 2) :]
    for label in classes:
        w = [cp.Variable(root.shape[1]) for root in roots]
        f = sum(root @ w[k] for k, root in enumerate(roots)) + cp.Variable()
        margins = 1 + f - targets if y is None else cp.multiply(np.where(y == label, 1, -1), f)
        total += sum(cp.quad_over_lin(w[k], mu[k]) for k in range(len(roots))) / 2
        total += cp.sum(cp.multiply(costs, loss(margins)))
    return total
