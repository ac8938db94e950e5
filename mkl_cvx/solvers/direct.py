"""The direct solver: every row goes to Clarabel."""

import numpy as np

from mkl_cvx.errors import InfeasibleError
from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.feasibility import first_point
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.restricted import solve_table
from mkl_cvx.solvers.solution import Solution


def solve_direct(job: Job) -> Solution:
    """Solve the problem of `Program.to_cvxpy`, with its columns and objective rescaled."""
    remedy = "Sample the pairs with space.sample(...)"
    remedy += (
        ', or use solver="auto".' if job.program.loss.has_dual else ", or use a built-in loss."
    )
    conic.check_size(job.space.n_rows, job.p, "A direct solve", remedy)
    origin = first_point(job)
    with job.timing("rows"):
        table = job.table(job.space.blocks())
    with job.timing("clarabel"):
        x, _, outcome = solve_table(job, table, max_iter=job.max_iter)
    job.iterations = outcome.iterations
    job.offer(x, job.risk_on(table, x))
    if not job.certified:  # an early iterate can be worse than no weights at all
        job.offer(origin, job.risk_on(table, origin))
    if job.objective == np.inf:
        raise InfeasibleError(
            f"No weights were found that keep every margin in the domain of the loss "
            f"{job.stated.loss!r}; the program is infeasible, or the solve stopped too early."
        )
    return job.solution("direct", outcome.stop)
