"""Solve the program on a table of rows with cvxpy and Clarabel, and certify the result."""

from collections.abc import Callable

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.feasibility import repaired, unbounded
from mkl_cvx.solvers.core.job import CLEARANCE, Job
from mkl_cvx.solvers.core.step import reduced_costs, scaled_variable
from mkl_cvx.solvers.core.table import Table

_POLISHED_ROWS = 2000


def solve_table(
    job: Job, table: Table, columns: Ints | None = None, max_iter: int | None = None
) -> tuple[Floats, Floats | None, conic.Outcome]:
    """Solve on a table that is the whole space, merged or not, and offer the job its bounds.

    Only ``columns`` may be non-zero. Returns the point, g = A'alpha if the loss has multipliers,
    and how Clarabel ended.
    """
    gain = gain_for(table)
    x, _, outcome = first = _attempt(job, table, columns, job.scale, gain, max_iter)
    value, stretch = job.value_on(table, x), np.maximum(np.abs(x) * job.scale, 1)
    if value - job.bound <= job.tol / 2 or outcome.stop != "inaccurate":
        return first
    # Clarabel sometimes stalls on a scaled objective, and loses digits of very large variables.
    if outcome.gap > gain * job.tol:
        second = _attempt(job, table, columns, job.scale, 1.0, max_iter)
    elif stretch.max() > 100:
        second = _attempt(job, table, columns, job.scale / stretch, gain, max_iter)
    else:
        return first
    return second if job.value_on(table, second[0]) <= value else first


def _attempt(
    job: Job, table: Table, columns: Ints | None, scale: Floats, gain: float, max_iter: int | None
) -> tuple[Floats, Floats | None, conic.Outcome]:
    chosen = np.arange(job.size) if columns is None else columns
    z, mu, _ = scaled_variable(job, scale, columns)
    margins = (table.rows[:, chosen] / scale[chosen]) @ z
    statement = job.program._state(mu, margins, table.weights, gain)
    outcome = job.minimize(statement.problem, max_iter)
    if outcome.unbounded and job.lower == -np.inf:
        raise unbounded(job)
    x = np.zeros(job.size)
    x[chosen] = z.value / scale[chosen]
    x = snap(job, repaired(job, x), lambda y: job.value_on(table, y))
    if columns is None:
        job.offer_clarabel_bound(outcome.dual / gain)
    if statement.hinge is not None:
        u = statement.hinge.dual_value / np.maximum(gain * table.weights, 1e-300)
        return x, certify(job, table, x, u), outcome
    if job.program.loss.has_dual:
        return x, job.offer_pressure(table, job.program.loss.pressure(table.margins(x))), outcome
    return x, None, outcome


def gain_for(table: Table) -> float:
    """A factor on the objective that brings pair weights near 1, for Clarabel's tolerances."""
    return 1 / max(float(np.median(table.weights)), 1e-5)


def snap(job: Job, x: Floats, objective: Callable[[Floats], float]) -> Floats:
    """Zero the weights that an interior-point method leaves just above zero, if that is free."""
    sizes = x[: job.p] * job.scale[: job.p]
    allowed = objective(x) + job.accuracy
    violation, tried = max(job.program._violation(x[: job.p]), 1e-11), None
    for level in (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10):
        small = np.flatnonzero((sizes > 0) & (sizes < max(level * sizes.max(), level / 100)))
        if len(small) in (0, tried):
            continue
        y, tried = x.copy(), len(small)
        y[small] = 0
        if y[: job.p].any() and job.program._violation(y[: job.p]) > violation:
            y[: job.p] *= x[: job.p].sum() / y[: job.p].sum()  # a simplex wants its weight back
        if job.program._violation(y[: job.p]) <= violation and objective(y) <= allowed:
            return y
    return x


def certify(job: Job, table: Table, x: Floats, u: Floats) -> Floats:
    """Offer the hinge's multipliers, polished so that the reduced costs of x vanish; return g.

    A solver leaves errors near 1e-10 in g, and the L1 bound divides them by lam. The least change
    to the multipliers that are strictly inside [0, 1] removes them.
    """
    u = np.clip(u, 0, 1)
    g = job.offer_pressure(table, u)
    if job.quadratic is not None:
        goal = job.value_on(table, x) - job.tol / 100
        _polish(job, table, x, u.copy(), g, goal, CLEARANCE)
        if job.lower < goal - job.tol / 10:
            # At a degenerate vertex there is no room for clearance: the multipliers must be exact.
            u = np.where(u * (1 - u) < 1e-6, u.round(), u)
            _polish(job, table, x, u, job.offer_pressure(table, u), goal, 0.0)
    return g


def _polish(
    job: Job, table: Table, x: Floats, u: Floats, g: Floats, goal: float, clearance: float
) -> None:
    tight = x > 0
    for _ in range(4):
        room = table.weights * u * (1 - u)
        free = np.flatnonzero(room > 0)
        slopes = reduced_costs(job, x, g, clearance)
        tight |= slopes < 0
        if job.lower >= goal or len(free) == 0 or not tight.any():
            return
        free = free[np.argsort(-room[free])[:_POLISHED_ROWS]]
        root = np.sqrt(room[free])
        system = (table.take(free).rows[:, tight] / job.scale[tight] * root[:, None]).T
        change = root * np.linalg.lstsq(system, slopes[tight], rcond=1e-12)[0]
        u[free] = np.clip(u[free] + change / table.weights[free], 0, 1)
        g = job.offer_pressure(table, u)
