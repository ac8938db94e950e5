"""The last digits for the primal-dual method, on the hinge with a quadratic penalty.

First-order steps soon find which kernels and rows matter, but on a linear program they then
converge very slowly. On those kernels and rows alone, the program is

    minimise  l2.x^2 / 2 + q.x + sum_t c_t max(0, k_t - a_t.x)   over x >= 0,

which Mehrotra's interior-point method solves in about a dozen dense factorisations.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from mkl_cvx._typing import Bools, Floats
from mkl_cvx.execution import Deadline
from mkl_cvx.solvers.problem import Problem
from mkl_cvx.solvers.risks.pairs import RowRisk
from mkl_cvx.solvers.risks.row_bounds import Listed
from mkl_cvx.solvers.terms import QuadraticTerms

_ROUNDS, _MOST_STEPS = 4, 40
# Beside the kernels in use and the rows on the kink, it takes this share more of the nearest.
_EXTRA = 0.25


def cost(kernels: int, rows: int) -> float:
    """About the multiplications of a polish with so many kernels in use, and rows on the kink."""
    small, large = sorted((1 + _EXTRA) * size for size in (kernels, rows))
    return 15 * (small**2 * large / 2 + small**3 / 6)


def polish(problem: Problem, x: Floats, margins: Floats, u: Floats, g: Floats) -> None:
    """From a point and multipliers u with g = A'(c u), hand the certificate nearly exact ones."""
    terms, certificate, (risk,) = problem.terms, problem.certificate, problem.risks
    assert isinstance(terms, QuadraticTerms) and isinstance(risk, RowRisk)  # noqa: PT018
    weight, kink, scale = problem.statement.risks[0].weight, risk.pieces.kinks[0], terms.scale
    weights = weight * np.concatenate([block.weights for _, block in risk.blocks()])
    kernels, rows = x > 0, (u > 0) & (u < 1)
    for number in range(_ROUNDS):
        costs = terms.reduced_costs(x, g)
        crossed = np.where(margins < kink, u == 0, (u == 1) & (margins > kink))
        share = _EXTRA if number == 0 else _EXTRA / 5
        kernels, rows = (
            _grown(kernels | (costs < 0), costs, share),
            _grown(rows | crossed, np.abs(margins - kink), share),
        )
        rows &= weights > 0
        w, m = int(kernels.sum()), int(rows.sum())
        if not (w and m) or 8 * (2 * m * w + min(m, w) ** 2) > risk.memory or min(m, w) > 4500:
            return
        columns = np.flatnonzero(kernels)
        parts = [b.cells(np.flatnonzero(rows[span]), columns) for span, b in risk.blocks()]
        A, c = np.concatenate(parts) / scale[columns], weights[rows]
        del parts
        start = x[columns] * scale[columns]
        # The rows that are left out keep their multipliers, and so add to the linear term.
        l2 = terms.l2[columns] / scale[columns] ** 2
        q = costs[columns] - l2 * start + (c * u[rows]) @ A
        kinks = kink - margins[rows] + A @ start
        goal, deadline = problem.limits.tol / 1e4, problem.limits.deadline
        found, alpha = _interior_point(A, kinks, c, l2, q, start, c * u[rows], goal, deadline)
        x, u = np.zeros(len(x)), u.copy()
        x[columns], u[rows] = found / scale[columns], np.clip(alpha / c, 1e-300, 1 - 1e-16)
        margins = np.concatenate([block.margins(x) for _, block in risk.blocks()])
        certificate.add_point(x, preferred=True)
        g = weight * certificate.add_multipliers([Listed(u, margins)], x)[0].g
        if certificate.done:
            return


def _grown(chosen: Bools, distance: Floats, share: float) -> Bools:
    """With a share more, the nearest first."""
    count = min(int((1 + share) * chosen.sum()) + 30, len(chosen))
    grown = np.zeros(len(chosen), bool)
    grown[np.argpartition(np.where(chosen, -np.inf, distance), count - 1)[:count]] = True
    return grown


def _interior_point(
    A: Floats,
    kinks: Floats,
    c: Floats,
    l2: Floats,
    q: Floats,
    x: Floats,
    alpha: Floats,
    goal: float,
    deadline: Deadline,
) -> tuple[Floats, Floats]:
    """The weights, exactly 0 where unused, and the rows' multipliers; from a guess at both.

    The slacks s are x and each row's surplus and shortfall. Their multipliers z are the reduced
    costs, alpha and c - alpha.
    """
    (m, w), size = A.shape, float(np.median(x[x > 0])) if x.any() else 1.0
    slack, alpha = kinks - A @ x, np.clip(alpha, 0.05 * c, 0.95 * c)
    product = 0.05 * float(np.median(c)) * max(float(np.median(np.abs(slack))), 0.03)
    x = np.maximum(x, 0.1 * size)
    s = np.r_[
        x, np.maximum(-slack, 0) + product / alpha, np.maximum(slack, 0) + product / (c - alpha)
    ]
    z = np.r_[np.maximum(l2 * x + q - alpha @ A, product / x), alpha, c - alpha]
    left = 1.0
    for _ in range(_MOST_STEPS):
        if ((gap := float(s @ z)) < goal and left < 1e-9) or deadline.remaining <= 0:
            break
        (x, surplus, shortfall), ratios = np.split(s, [w, w + m]), s / z
        dual, primal = l2 * x + q - z[w : w + m] @ A - z[:w], kinks - A @ x + surplus - shortfall
        D, E = l2 + 1 / ratios[:w], ratios[w : w + m] + ratios[w + m :]
        B = A / np.sqrt(D) if m < w else A.T / np.sqrt(E)  # the smaller of the two normal matrices
        M = B @ B.T
        M.flat[:: len(M) + 1] = (M.diagonal() + (E if m < w else D)) * (1 + 1e-14)
        try:
            factor = cho_factor(M.T, overwrite_a=True, check_finite=False)
        except LinAlgError:
            break
        ds = dz = np.zeros(len(s))
        target = 0.0
        for _ in ("predictor", "corrector"):
            wanted = (target - ds * dz) / z - s  # ds = wanted - ratios dz
            f, h = wanted[:w] / ratios[:w] - dual, primal + wanted[w : w + m] - wanted[w + m :]
            if m < w:
                dalpha = cho_solve(factor, h - A @ (f / D), check_finite=False)
                dx = (f + dalpha @ A) / D
            else:
                dx = cho_solve(factor, f + (h / E) @ A, check_finite=False)
                dalpha = (h - A @ dx) / E
            dz = np.r_[(wanted[:w] - dx) / ratios[:w], dalpha, -dalpha]
            ds = wanted - ratios * dz
            t = 1 / max(1.0, -(ds / s).min(), -(dz / z).min())
            target = ((s + t * ds) @ (z + t * dz) / gap) ** 2 * gap / len(s)
        t *= 0.95 + 0.045 * t
        s, z, left = s + t * ds, z + t * dz, left * (1 - t)
    return np.where(s[:w] / size > z[:w] / (np.abs(q).mean() + 1e-300), s[:w], 0.0), z[w : w + m]
