"""Feasible points, and the errors for programs that have no minimum."""

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import InfeasibleError, UnboundedError
from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.job import Job


def first_point(job: Job) -> Floats:
    """Zero if it is feasible, else a feasible point near it. Raises if there is none."""
    x = _nearest(job, np.zeros(job.size))
    if not job.feasible(x):
        terms = list(job.stated.constraints) or f"the domain of the penalty {job.stated.penalty!r}"
        raise InfeasibleError(
            f"The program is infeasible: no weights mu >= 0 satisfy {terms}. "
            "Loosen or drop a constraint."
        )
    job.magnitude, job.extent = max(1.0, abs(job.penalty(x))), max(1.0, float(x.max()))
    return x


def repaired(job: Job, x: Floats) -> Floats:
    """A feasible point in place of a solver's iterate; that iterate, if it is one."""
    x = _nearest(job, x)
    return x if job.feasible(x) else first_point(job)


def diverged(job: Job, x: Floats, objective: float) -> bool:
    """Whether Newton's method has run off after an objective that has no floor."""
    return objective < -1e6 * job.magnitude and bool(np.abs(x * job.scale).max() > 1e6)


def unbounded(job: Job) -> UnboundedError:
    """The error for a program whose objective has no floor."""
    return UnboundedError(
        f"The program is unbounded: the loss {job.stated.loss!r} with the penalty "
        f"{job.stated.penalty!r} falls without limit. Add a penalty that grows, or a constraint."
    )


def _nearest(job: Job, x: Floats) -> Floats:
    if job.feasible(x):
        return x
    mu = cp.Variable(job.p, nonneg=True)
    distance = cp.norm(mu - x[: job.p], 1)
    if job.penalty(x) == np.inf:  # the penalty itself keeps the point inside its domain
        distance += job.program.penalty.expression(mu)
    conic.minimize(cp.Problem(cp.Minimize(distance), job.program._constraints(mu)), 1e-12)
    return np.concatenate([np.asarray(mu.value), x[job.p :]])
