"""The Newton step: minimise the penalty plus a quadratic model of the risk."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.core.certificates import reduced_costs
from mkl_cvx.solvers.core.conic import Iterate
from mkl_cvx.solvers.core.feasibility import signed
from mkl_cvx.solvers.core.forms import ConicForm
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.points import check_ray, repaired
from mkl_cvx.solvers.core.qp import nonnegative_qp
from mkl_cvx.solvers.core.room import check_newton
from mkl_cvx.solvers.core.scaling import Scaling

Hessian = Callable[[Ints], Floats]


@dataclass(frozen=True)
class ConicStep:
    """A step's end; and for a proof, the model in the step from ``start``, and its iterate."""

    point: Floats
    start: Floats
    model: ConicForm
    scaling: Scaling
    end: Iterate


def newton_step(job: Job, x: Floats, g: Floats, hessian: Hessian, ridge: float) -> Floats:
    """Minimise penalty(y) - g.(y - x) + (y - x)'H(y - x) / 2 over feasible y.

    ``hessian(columns)`` gives H on some columns, and ``ridge`` is added to it in the job's units.
    """
    if (form := job.program.quadratic) is None:
        check_newton(job, len(g))
        return conic_step(job, x, g, hessian(np.arange(len(g))), ridge).point
    slopes = reduced_costs(job, x, g)
    columns = working_kernels(x, slopes, limit=0.0)
    check_newton(job, len(columns))
    y = np.zeros_like(x)
    if len(columns):
        scale = job.units.scale[columns]
        H = hessian(columns) / np.outer(scale, scale)
        H.flat[:: len(H) + 1] += form.l2 / scale**2 + ridge
        y[columns] = nonnegative_qp(H, slopes[columns], x[columns] * scale) / scale
    return y


def proximal_step(job: Job, x: Floats, g: Floats, stiffness: Floats) -> Floats:
    """`newton_step` for H = diag(stiffness), which suits any number of kernels."""
    if (form := job.program.quadratic) is not None:
        return np.maximum(stiffness * x + g - form.linear, 0) / (stiffness + form.l2)
    start = np.r_[x, np.zeros(len(job.form.q) - len(x))]
    model = job.form.shifted(start).plus(sparse.diags_array(stiffness), -g)
    # The units are those of the step, not of the point, so that a short step is exact too.
    end = Scaling.of(model, (stiffness * len(g)) ** -0.5, 1.0).solve(model, job.limits, 1.0)
    if end.unbounded:
        check_ray(job, end.v)
    return x if end.unbounded or end.infeasible else signed(job.program, x + end.v[: len(x)])


def working_kernels(x: Floats, slopes: Floats, limit: float) -> Ints:
    """The kernels in use, and as many again of those whose slope is lowest and below a limit."""
    used = np.flatnonzero(x)
    wanting = np.flatnonzero((x == 0) & (slopes < limit))
    keenest = wanting[np.argsort(slopes[wanting])[: max(12, len(used))]]
    return np.sort(np.concatenate([used, keenest]))


def conic_step(job: Job, x: Floats, g: Floats, H: Floats, ridge: float) -> ConicStep:
    """`newton_step` by Clarabel, for any penalty and constraints."""
    program, units = job.program, job.units.at(x)
    magnitude = max(1.0, abs(program.penalty(x)), abs(float(g @ x[: len(g)])))
    start = np.r_[x, np.zeros(len(job.form.q) - len(x))]
    model = job.form.shifted(start).plus(H, -g)
    scaling = Scaling.of(model, units, magnitude)
    damped = model.plus(np.diag(ridge * magnitude / units**2), np.zeros(0))
    end = scaling.solve(damped, job.limits, magnitude)
    if end.unbounded:  # the ridge holds all but the user's own variables
        check_ray(job, end.v)
    failed = end.unbounded or end.infeasible
    return ConicStep(
        x if failed else repaired(job, x + end.v[: len(x)]), start, model, scaling, end
    )
