"""Newton's method for smooth losses, which merge poorly. Each step is one sweep."""

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.solvers.core.feasibility import diverged, unbounded
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.restricted import snap
from mkl_cvx.solvers.core.step import newton_step
from mkl_cvx.solvers.core.table import Table

_MOST_STEPS = 100
_RIDGE = 1e-11


def solve_smooth(job: Job, x: Floats) -> None:
    """Improve the job until it is certified or meets a limit."""
    risk, g, H = _expand(job, x)
    for _ in range(_MOST_STEPS):
        job.iterations += 1
        with job.timing("newton"):
            y, gain, model_gap = _step(job, x, g, H)
        value = job.penalty(x) + risk
        if gain < job.tol:
            _certify(job, x, y, model_gap)
        job.record()
        if job.certified or job.stop or np.array_equal(x, y):
            break
        for t in 0.25 ** np.arange(20):
            z = y if t == 1 else x + t * (y - x)
            risk, g_z, H_z = _expand(job, z)
            if job.penalty(z) + risk <= value - 0.01 * t * gain + job.tol / 100:
                break
        x, g, H = z, g_z, H_z
    if not job.certified and diverged(job, job.x, job.objective):
        raise unbounded(job)
    if job.quadratic is None and not job.stop:
        job.evaluate(snap(job, job.x, job.evaluate))


def _step(job: Job, x: Floats, g: Floats, H: Floats) -> tuple[Floats, float, float]:
    """The minimiser of the model at x, the gain that it promises, and Clarabel's gap on it."""

    def model(y: Floats) -> float:
        return job.penalty(y) + float((y - x) @ (H @ (y - x) / 2 - g))

    y, gap = newton_step(job, x, g, lambda columns: H[np.ix_(columns, columns)], _RIDGE)
    return y, model(x) - model(y), gap


def _expand(job: Job, x: Floats) -> tuple[float, Floats, Floats]:
    """The risk, minus its gradient, and its Hessian. Offers the point and its multipliers."""
    loss = job.program.loss

    def terms(table: Table) -> tuple[float, Floats, Floats]:
        margins, c = table.margins(x), table.weights
        root = np.sqrt(c * loss.curvature(margins))
        rows = table.values * (root if table.factors is None else root * table.factors)[:, None]
        return float(c @ loss.value(margins)), table.pull(c * loss.pressure(margins)), rows.T @ rows

    risk, g, H = 0.0, np.zeros(job.size), np.zeros((job.size, job.size))
    with job.timing("sweeps"):
        for part in job.sweep(terms, "newton"):
            risk, g, H = risk + part[0], g + part[1], H + part[2]
    job.offer(x, risk)
    job.offer_multipliers(risk + float(g @ x), g)  # at u = -f'(m), dual(u) = f(m) + u m
    return risk, g, H


def _certify(job: Job, x: Floats, y: Floats, model_gap: float) -> None:
    """Offer y with the multipliers that the model at x predicts there.

    Those make y stationary exactly, so the bound errs by the square of the step, where the true
    multipliers at y would lose in proportion to it.
    """
    loss = job.program.loss

    def terms(table: Table) -> Floats:
        before, after, c = table.margins(x), table.margins(y), table.weights
        predicted = loss.pressure(before) - loss.curvature(before) * (after - before)
        u = np.clip(predicted, *loss.pressure_range)
        totals = [c @ loss.value(after), c @ loss.dual(u), c @ np.abs(u - predicted)]
        return np.concatenate([totals, table.pull(c * u)])

    with job.timing("sweeps"):
        total = np.sum(list(job.sweep(terms, "certificate")), axis=0)
    (risk, dual, clipped), g = total[:3], total[3:]
    job.offer(y, risk)
    job.offer_multipliers(dual, g)
    if clipped <= 1e-10:
        # Clarabel showed that y minimises penalty - g.y, to within its gap.
        job.offer_clarabel_bound(dual + job.penalty(y) - float(g @ y) - model_gap)
