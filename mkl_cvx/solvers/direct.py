"""The direct solver: every row goes to Clarabel."""

from contextlib import suppress

import numpy as np

from mkl_cvx.errors import InfeasibleError
from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.merged import descended
from mkl_cvx.solvers.core.points import refutations_checked
from mkl_cvx.solvers.core.reduced import solve_table
from mkl_cvx.solvers.core.room import TooWide
from mkl_cvx.solvers.smooth import newton
from mkl_cvx.solvers.solution import Solution, solution_of


def solve_direct(job: Job) -> Solution:
    """Solve the problem of `Program.to_cvxpy`, with its columns and objective rescaled."""
    loss = job.program.loss
    remedy = "Sample the pairs with space.sample(...)"
    if loss.separable:
        remedy += ', or use solver="auto".'
    else:
        remedy += (
            f". The loss {loss!r} needs this solver because it couples the margins, treats them "
            "differently, or is not finite everywhere."
        )
    conic.check_size(len(job.rows), job.program.p, "A direct solve", remedy)
    with refutations_checked(job):
        stop = _solve(job)
    return solution_of(job, "direct", stop)


def _solve(job: Job) -> str:
    """Solve on all rows, and return why Clarabel stopped."""
    loss, ledger = job.program.loss, job.ledger
    end = solve_whole(job)
    if ledger.objective == np.inf and not loss.separable:  # a separable one has only overflowed
        raise InfeasibleError(
            f"No weights were found that keep every margin in the domain of the loss {loss!r}; "
            "the program is infeasible, or the solve stopped too early."
        )
    if not ledger.certified and end.stop == "inaccurate" and loss.separable and loss.kink is None:
        # Clarabel can stall on many curved cones, a few of Newton's steps short of a proof.
        with suppress(TooWide):
            newton.finish(job, newton.on_table(job.rows.table()), ledger.x)
    return end.stop


def solve_whole(job: Job) -> conic.Iterate:
    """Offer the ledger Clarabel's solution on all rows; return how it ended."""
    program, limits, ledger = job.program, job.limits, job.ledger
    with limits.timing("rows"):
        table = job.rows.table()
    if not program.loss.separable:  # it may count on the order of the rows
        order = np.arange(len(table))[job.space.sweeps.order()]
        table = descended(table.take(order), np.argsort(order))
    ledger.offer_point(job.origin, program.risk(table, job.origin))
    near = ledger.x if ledger.objective < np.inf else job.origin
    with limits.timing("clarabel"):
        found = solve_table(job, table, near, max_iter=limits.max_iter)
    limits.count(found.end.iterations)
    ledger.offer_point(found.x, program.risk(table, found.x))
    return found.end
