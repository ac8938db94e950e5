"""The Newton step: minimise the penalty plus a quadratic model of the risk."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.core.feasibility import repaired
from mkl_cvx.solvers.core.job import CLEARANCE, Job
from mkl_cvx.solvers.core.qp import nonnegative_qp

Hessian = Callable[[Ints], Floats]


def newton_step(
    job: Job, x: Floats, g: Floats, hessian: Hessian, ridge: float
) -> tuple[Floats, float]:
    """Minimise penalty(y) - g.(y - x) + (y - x)'H(y - x) / 2 over feasible y.

    ``hessian(columns)`` gives H on some columns. Returns y and Clarabel's gap on the model, which
    is infinite if the step did not need Clarabel.
    """
    if job.quadratic is None:
        return _conic_step(job, x, g, hessian(np.arange(job.size)), ridge)
    slopes = reduced_costs(job, x, g)
    columns = working_kernels(x, slopes, limit=0.0)
    y = np.zeros_like(x)
    if len(columns):
        scale = job.scale[columns]
        H = hessian(columns) / np.outer(scale, scale)
        H.flat[:: len(H) + 1] += job.quadratic.l2 / scale**2 + ridge
        y[columns] = nonnegative_qp(H, slopes[columns], x[columns] * scale) / scale
    return y, np.inf


def reduced_costs(job: Job, x: Floats, g: Floats, clearance: float = CLEARANCE) -> Floats:
    """The slope of the objective along each weight, in the job's units."""
    assert job.quadratic is not None
    return (job.quadratic.l2 * x + job.quadratic.linear - g - clearance * job.spread) / job.scale


def working_kernels(x: Floats, slopes: Floats, limit: float) -> Ints:
    """The kernels in use, and as many again of those whose slope is lowest and below a limit."""
    used = np.flatnonzero(x)
    wanting = np.flatnonzero((x == 0) & (slopes < limit))
    keenest = wanting[np.argsort(slopes[wanting])[: max(12, len(used))]]
    return np.sort(np.concatenate([used, keenest]))


def scaled_variable(job: Job, scale: Floats, columns: Ints | None = None) -> tuple[Any, Any, Any]:
    """A cvxpy vector for (scale x)[columns]; mu, and its non-negative variable."""
    kernels = np.arange(job.p) if columns is None else columns[columns < job.p]
    z = cp.Variable(len(kernels), nonneg=True)
    where = (kernels, np.arange(len(kernels)))
    mu = sparse.csc_array((1 / scale[kernels], where), shape=(job.p, len(kernels))) @ z
    return (cp.hstack([z, cp.Variable(1)]) if job.program.intercept else z), mu, z


def _conic_step(job: Job, x: Floats, g: Floats, H: Floats, ridge: float) -> tuple[Floats, float]:
    z, mu, _ = scaled_variable(job, job.scale)
    H = H / np.outer(job.scale, job.scale) + ridge * np.eye(job.size)
    step = z - x * job.scale
    model = cp.quad_form(step, cp.psd_wrap((H + H.T) / 4)) - (g / job.scale) @ step
    objective = cp.Minimize(job.program.penalty.expression(mu) + model)
    problem = cp.Problem(objective, job.program._constraints(mu))
    outcome = job.minimize(problem)
    if outcome.unbounded:  # the ridge rules that out, so the model is too ill-conditioned to use
        return x, np.inf
    y = z.value / job.scale
    return (y, outcome.gap) if job.feasible(y) else (repaired(job, y), np.inf)
