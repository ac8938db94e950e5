"""The weighted variant, in which a weight function w is learned along with mu."""

import warnings
from dataclasses import replace

import numpy as np

from mkl_cvx._checks import choice
from mkl_cvx.errors import ZeroWeightsWarning
from mkl_cvx.execution import progress
from mkl_cvx.kspace import KSpace
from mkl_cvx.model import Program
from mkl_cvx.model.loss import is_elementwise
from mkl_cvx.model.program import frozen_program
from mkl_cvx.model.risk import check_space
from mkl_cvx.solvers import auto
from mkl_cvx.solvers.api import CHECKED, warn
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.problem import ProgramProblem
from mkl_cvx.solvers.solution import Proof, Solution, solution_of, token_of
from mkl_cvx.solvers.weighted.lifted import LiftedProblem
from mkl_cvx.solvers.weighted.point_weights import best_point_weights

_ROUNDS = 100


def solve_weighted(
    program: Program,
    space: KSpace,
    method: str = "alternate",
    tol: float = 1e-7,
    *,
    solver: str = "auto",
    lifted_bound: bool = False,
    max_iter: int | None = None,
    time_limit: float | None = None,
) -> Solution:
    """Minimise penalty(mu) + sum_(i != j) c_ij loss(w_j a_ij.mu) over mu >= 0 and 0 <= w <= 1.

    The problem is bilinear, so neither method proves a joint optimum. They bracket it:
    lifted <= joint optimum <= alternating <= plain. For a given w, solve on ``space.weighted(w)``.

    Parameters
    ----------
    program : Program
    space : KSpace
    method : {"alternate", "lifted"}
        "alternate" solves exactly for mu and for w in turn, from w = 1. The objective never
        rises, and the status is "stationary" once a round gains less than ``tol``; or
        "inaccurate" if that round's step in mu was not proved.
        "lifted" solves the convex relaxation with V_jk in place of w_j mu_k; its objective and
        gap are the relaxation's, and its ``w`` is the best one for its mu.
    tol : float, default 1e-7
    solver : {"auto", "direct", "subgradient"}
        How the lifted program is solved.
    lifted_bound : bool, default False
        With "alternate": solve the relaxation too, and report it as ``lower_bound``, so that
        ``gap`` bounds the distance to the joint optimum.
    max_iter : int, optional
        Rounds; 100 by default for "alternate".
    time_limit : float, optional
        Seconds.

    Returns
    -------
    Solution
        With ``w`` of shape (n,), and for "lifted" also ``V`` of shape (n, p).
    """
    choice("method", method, ("alternate", "lifted"))
    choice("solver", solver, CHECKED)
    check_space(space)
    program, limits = frozen_program(program, space), Limits(tol, max_iter, time_limit)
    if space.info.weighted:
        raise ValueError("solve_weighted learns w itself; pass the space without .weighted(w).")
    if not is_elementwise(program.loss):
        raise ValueError("The weighted variant needs a loss that returns a value for each margin.")
    space.weighted(np.ones(space.n_points))  # it refuses rows that are no pairs
    if method == "alternate" and not lifted_bound:
        if solver != "auto":
            raise ValueError('solver chooses how to solve the lifted program; use method="lifted".')
        return warn(_warn_if_class_vanished(_alternate(program, space, limits), space))
    relaxed = LiftedProblem(program, space, limits.part(max_iter if method == "lifted" else None))
    one = None if solver == "auto" else auto.named(solver, relaxed)
    if method == "lifted":
        return warn(relaxed.solution(auto.run(relaxed, one)))
    found = _alternate(program, space, limits)
    lifted = relaxed.solution(auto.run(relaxed, one))
    found = replace(
        found,
        lower_bound=min(lifted.lower_bound, found.objective),
        certificate=lifted.certificate,
        timings=found.timings | {"lifted": limits.seconds - found.seconds, "total": limits.seconds},
        _proof=lifted._proof,
    )
    return warn(_warn_if_class_vanished(found, space))


def _alternate(program: Program, space: KSpace, limits: Limits) -> Solution:
    """Exact steps in mu and in w. A step in mu is proved for its w alone, so no bound is kept."""
    limits.default_to(_ROUNDS)
    w, start, best, status, history = np.ones(space.n_points), None, None, None, []
    with progress(limits.max_iter or 0, "alternating", unit="round") as bar:
        while status is None:
            before = np.inf if best is None else best.objective
            half = ProgramProblem(
                program, space if best is None else space.weighted(w), limits.part()
            )
            with limits.timing("mu"):
                found = solution_of(half, auto.run(half, None, start))
            if best is None or found.objective <= before:
                best, start = replace(found, w=w), half.certificate.best.x
            if limits.deadline.remaining > 0:
                with limits.timing("w"):
                    trial = best_point_weights(program, space, best.mu, best.intercept)
                    risk = program.risk(space.weighted(trial), best.mu, best.intercept)
                if risk < best.risk:
                    objective, w = best.objective - best.risk + risk, trial
                    best = replace(best, w=w, risk=risk, objective=objective)
            limits.count()
            floor = 0.0 if half.statement.nonnegative else -np.inf
            history.append((limits.iterations, limits.seconds, best.objective, floor))
            bar.update()
            status = limits.reached
            if before - best.objective < limits.tol and limits.deadline.remaining > 0:
                # Standing still means nothing unless the last step in mu was proved.
                status = "stationary" if found.status == "optimal" else found.status
    assert best is not None
    return replace(
        best,
        lower_bound=floor,
        status=status,
        certificate="trivial" if floor == 0 else "none",
        solver="alternate",
        pairs=space.weighted(w).info,
        iterations=limits.iterations,
        timings=limits.timings | {"total": limits.seconds},
        history=np.array(history),
        reduced_costs=None,
        constraint_duals=None,
        _proof=Proof(token_of(space), None),
    )


def _warn_if_class_vanished(solution: Solution, space: KSpace) -> Solution:
    labels = space.labels
    if labels is not None and solution.w is not None:
        for code in np.flatnonzero(np.bincount(labels, solution.w) == 0):
            warnings.warn(
                f"Every point weight of the class of point {np.argmax(labels == code)} is zero, so "
                "that class is never a reference. This happens with unbalanced classes; even them "
                "out with point_weights or balanced=True when building the space.",
                ZeroWeightsWarning,
                stacklevel=3,
            )
    return solution
