"""The default solver: choose the fast method from what the loss offers."""

import numpy as np

from mkl_cvx.execution import OutOfTime, serial_blas
from mkl_cvx.solvers.core.feasibility import first_point
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.direct import solve_direct
from mkl_cvx.solvers.hinge.working_set import solve_hinge
from mkl_cvx.solvers.smooth.newton import solve_smooth
from mkl_cvx.solvers.solution import Solution


def solve_auto(job: Job) -> Solution:
    """Solve, starting from what the job's memo holds."""
    loss, start = job.program.loss, job.memo.x
    if loss.kink is None and not loss.smooth:
        return solve_direct(job)  # nothing is known of a user's loss, not even that it separates
    with serial_blas():
        origin = first_point(job)
        if not origin.any():
            job.evaluate(origin)
        x = origin if start is None else start
        try:
            if loss.smooth:
                solve_smooth(job, x)
            else:
                solve_hinge(job, x, warm=start is not None)
        except OutOfTime:
            if job.objective == np.inf:
                job.evaluate(x, urgent=True)
    job.memo.x = job.x
    return job.solution("auto", job.stop or "inaccurate")
