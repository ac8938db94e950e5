"""The weighted variant, in which a weight function w is learned along with mu."""

import warnings
from dataclasses import replace

import numpy as np

from mkl_cvx._checks import choice
from mkl_cvx.errors import ZeroWeightsWarning
from mkl_cvx.execution import progress
from mkl_cvx.kspace import KSpace
from mkl_cvx.model import Program
from mkl_cvx.solvers.api import SOLVERS, warn_if_zero
from mkl_cvx.solvers.auto import solve_auto
from mkl_cvx.solvers.core.job import Job, Memo
from mkl_cvx.solvers.solution import Solution
from mkl_cvx.solvers.weighted.lifted import check_lifted, solve_lifted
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
        rises, and the status is "stationary" once a round gains less than ``tol``.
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
    choice("solver", solver, SOLVERS)
    job = Job(program, space, tol, max_iter, time_limit)
    if space.info.weighted:
        raise ValueError("solve_weighted learns w itself; pass the space without .weighted(w).")
    lifting = method == "lifted" or lifted_bound
    if solver != "auto" and not lifting:
        raise ValueError('solver chooses how to solve the lifted program; use method="lifted".')
    if not lifting:
        return warn_if_zero(_warn_if_class_vanished(_alternate(job), space))

    ones = space.weighted(np.ones(space.n_points))
    relaxed = Job(program, ones, tol, max_iter if method == "lifted" else None, time_limit)
    merging = solver == "auto" and program.loss.kink is not None
    check_lifted(relaxed, solver, merging)
    if method == "lifted":
        job.max_iter = 3  # only a start for the merging
        return warn_if_zero(solve_lifted(relaxed, solver, _alternate(job) if merging else None))
    found = _alternate(job)
    bound = solve_lifted(relaxed, solver, found if merging else None)
    found = replace(
        found,
        lower_bound=min(bound.lower_bound, found.objective),
        certificate=bound.certificate,
        timings=found.timings | {"lifted": bound.seconds - found.seconds, "total": bound.seconds},
    )
    return warn_if_zero(_warn_if_class_vanished(found, space))


def _alternate(job: Job) -> Solution:
    """The job keeps the record. Its bound stays trivial, as the half-steps' bounds assume a w."""
    space, program = job.space, job.program
    job.max_iter = job.max_iter or _ROUNDS
    w, start, stop = np.ones(space.n_points), None, None
    with progress(job.max_iter, "alternating", unit="round") as bar:
        while stop is None:
            before = job.objective
            half = Job(
                job.stated,
                space.weighted(w) if job.iterations else space,
                job.tol,
                memo=Memo(start),
            )
            half.watch.deadline = job.watch.deadline
            with job.timing("mu"):
                solve_auto(half)
            job.offer(half.x, half.risk)
            job.record()
            start = job.x
            if job.watch.remaining > 0:
                with job.timing("w"):
                    mu, intercept = start[: job.p], job.intercept(start)
                    trial = best_point_weights(program, space, mu, intercept)
                    risk = program._risk(space.weighted(trial), mu, intercept)
                if risk < job.risk:
                    w = trial
                    job.offer(start, risk)
            job.iterations += 1
            bar.update()
            stop = (
                "stationary"
                if before - job.objective < job.tol and job.watch.remaining > 0
                else job.stop
            )
    return replace(job.solution("alternate"), status=stop, w=w, pairs=space.weighted(w).info)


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
