"""Which guarantees hold for a given result, and what they are worth."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import vector
from mkl_cvx.bounds import statements
from mkl_cvx.bounds.balls import log_odds
from mkl_cvx.bounds.guarantee import Report
from mkl_cvx.bounds.subject import Subject, ball_of
from mkl_cvx.solvers import Solution


def report(
    result: Any,
    kappa: ArrayLike | None = None,
    delta: float = 0.05,
    *,
    held_out: Any = None,
    grid_size: int | None = None,
) -> Report:
    """Each bound for a result, its assumptions, whether they hold, and whether it is vacuous.

    Parameters
    ----------
    result : Solution, or a fitted MKLClassifier
    kappa : float or array of shape (p,), optional
        sup |K_k| over the whole domain, after centring and normalising. It is known for bounded
        kernels, and asked for otherwise: the largest value in a sample is not a bound.
    delta : float in (0, 1), default 0.05
    held_out : optional
        Fresh points: ``KSpace.from_data(X_new, y_new, fitted_bank)`` for a Solution, and
        ``(X_new, y_new)`` for a classifier.
    grid_size : int, optional
        For a Solution: how many values, fixed beforehand, you picked lam from.

    Returns
    -------
    Report
        It prints as text, and has the numbers in ``guarantees``.

    Raises
    ------
    ValueError
        For signed weights and for regression. Also for a Solution on targets, pair weights,
        neighbours, triplets, given rows or a concatenation, unless ``held_out`` is given: the
        held-out certificate does not depend on how the weights were found.
    """
    log_odds(delta)
    subject = Subject.of(result, grid_size)
    p, info, solution = len(subject.mu), subject.info, subject.solution
    if isinstance(result, Solution) and not info.plain and held_out is None:
        raise ValueError(
            f"The theorems are for labelled pairs, all or sampled, and do not cover {info}. "
            "Pass held_out= for the certificate on fresh points, which holds for any weights."
        )
    holds: bool | None = None
    if kappa is None:
        bounds, holds = np.full(p, np.inf) if info.kappa is None else info.kappa, True
    else:
        bounds = vector("kappa", np.full(p, kappa) if np.ndim(kappa) == 0 else kappa, p)
        # The hinge is within the largest margin of 1, so a risk further off refutes kappa.
        if solution is not None and info.plain and ball_of(solution):
            largest = info.w_max * (solution.mu @ bounds)
            holds = False if abs(solution.risk - 1) > largest + 1e-9 else None
    valid = {"kappa bounds the kernels on the whole domain": holds}

    uniform = statements.uniform(subject, bounds, valid, delta)
    certificate = statements.held_out(subject, result, held_out, bounds, valid, delta)
    goodness = statements.goodness(subject, uniform if held_out is None else certificate, bounds)
    return Report({"uniform": uniform, "held_out": certificate, "goodness": goodness}, delta)
