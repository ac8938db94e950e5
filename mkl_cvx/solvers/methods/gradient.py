"""The reference solver on points: proximal gradient steps on the machine's optimum J(mu).

Its machines are fitted by libsvm and by SciPy, so it is independent of Newton's method. It needs no
matrix of kernels by kernels, and so also takes over when thousands of them are in use.
"""

import warnings

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from mkl_cvx._typing import Floats
from mkl_cvx.solvers.problem import Outcome, Problem, Solver
from mkl_cvx.solvers.risks.points import Coefficients, PointRisk

_STEPS = 300
_PROVE_EVERY = 5


def run(problem: Problem, start: Floats | None) -> Outcome:
    """Barzilai and Borwein's steps, cut until the objective is below its recent values."""
    terms, certificate, limits, (risk,) = (
        problem.terms,
        problem.certificate,
        problem.limits,
        problem.risks,
    )
    assert isinstance(risk, PointRisk)
    p, weight = len(risk.K), problem.statement.risks[0].weight

    def visit(x: Floats, quick: bool = True) -> tuple[float, Floats]:
        """The objective at x, and minus the slope of J there."""
        K = risk.combined(x[:p])
        fit = _smooth_machine if risk.loss.kink is None else _svm
        columns, biases = zip(*(fit(risk, K, signs) for signs in risk.signs.T), strict=True)
        beta = np.column_stack(columns)
        found = risk.evaluate_with(x[:p], beta, np.array(biases))
        objective = certificate.add_point(x, [found], preferred=True).objective
        margins = risk.signs * (K @ beta + biases) + risk.offsets[:, None]
        (line,) = certificate.add_multipliers([Coefficients(beta, margins)], x, quick=quick)
        return objective, weight * line.g

    x = terms.repaired(np.append(risk.guess(), terms.origin[p:])) if start is None else start
    (objective, g), units = visit(x), terms.units(x)
    stiffness, recent = float(np.linalg.norm(g * units)) * p**0.5 or 1.0, [objective]
    limits.default_to(limits.iterations + _STEPS)
    while not certificate.done:
        limits.count()
        step = terms.proximal(x, g, stiffness / units**2, certificate.tol / limits.tol)
        certificate.add_ray(step.ray)
        y = terms.repaired(x + step.d)
        objective, slope = visit(
            y, quick=bool(limits.iterations % _PROVE_EVERY and not limits.reached)
        )
        certificate.record()
        moved = float(np.sum(((y - x)[:p] / units) ** 2))
        if not objective <= max(recent[-8:]):
            stiffness *= 3
        elif moved:
            stiffness = max(float((g - slope) @ (y - x)[:p]) / moved, stiffness / 10)
            x, g, recent = y, slope, [*recent, objective]
    problem.snap(visit)
    return Outcome.DONE


def _svm(risk: PointRisk, K: Floats, signs: Floats) -> tuple[Floats, float]:
    beta, kink = np.zeros(len(K)), risk.loss.kink or 1.0
    # Without a limit on its steps, libsvm can take minutes under a large C.
    svc = SVC(C=1 / kink, kernel="precomputed", tol=1e-7, max_iter=2000 * len(K))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svc.fit(K, signs, sample_weight=risk.costs)
    beta[svc.support_] = kink * svc.dual_coef_[0]
    return beta, kink * float(svc.intercept_[0])


def _smooth_machine(risk: PointRisk, K: Floats, signs: Floats) -> tuple[Floats, float]:
    """L-BFGS on the coordinates of f in the eigenvectors of K, each in a unit of its own."""
    values, vectors = np.linalg.eigh(K)
    values = np.maximum(values, 0)
    units = (1 + risk.costs.mean() * values) ** -0.5
    design = np.column_stack(
        [vectors * np.sqrt(values) * units, np.full(len(K), risk.costs.sum() ** -0.5)]
    )
    ridge = np.append(units**2, 0)

    def coefficients(w: Floats) -> Floats:
        return -risk.costs * signs * risk.pieces.slopes(signs * (design @ w) + risk.offsets)

    def objective(w: Floats) -> tuple[float, Floats]:
        losses = risk.loss.value(signs * (design @ w) + risk.offsets)
        return ridge @ w**2 / 2 + risk.costs @ losses, ridge * w - coefficients(w) @ design

    options = {"ftol": 1e-16, "gtol": 1e-10, "maxiter": 1000}
    w = minimize(objective, 0 * ridge, jac=True, method="L-BFGS-B", options=options).x
    return coefficients(w), float(w[-1] * design[0, -1])


def _refusal(problem: Problem) -> str | None:
    risk = problem.risks[0]
    if not (problem.statement.has_one_plain_risk and isinstance(risk, PointRisk)):
        return "this problem: on points, it takes one risk of a variable, added to the objective"
    if risk.loss.kink is None and not (risk.loss.separable and not len(risk.pieces.kinks)):
        return f"the loss {risk.loss!r}: it takes the hinge or a smooth loss"
    return None


GRADIENT = Solver("subgradient", run, _refusal, warm_starts=True)
