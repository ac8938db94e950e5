"""Solve a hinge program on rows in memory: Newton's method to get near, then Clarabel."""

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.errors import UnboundedError
from mkl_cvx.solvers.core.feasibility import diverged, unbounded
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.restricted import certify, solve_table
from mkl_cvx.solvers.core.step import reduced_costs, working_kernels
from mkl_cvx.solvers.core.table import Table
from mkl_cvx.solvers.hinge.merging import MOST_POINTS, condense, radius_for
from mkl_cvx.solvers.hinge.smoothing import huber_pressure, sharpen

_BAND = 60
_MOST_ROWS = 5000
# Clarabel's last digits are worth a few milliseconds, which is about this many entries.
_CHEAP = 10_000


def solve_band(job: Job, table: Table, x: Floats, width: float, warm: bool) -> Floats:
    """Solve a table that is the whole space, merged or not, well inside the tolerance."""
    with job.timing("newton"):
        band = _BAND + 2 * job.size if job.quadratic is None else 0 if warm else _BAND
        x, width = sharpen(job, table, x, width, band)
        margins = table.margins(x)
        near = condense(table, job.kink, [x], width, margins)
        g = certify(job, near, x, huber_pressure(job.kink - near.margins(x), width))
    best = job.penalty(x) + job.program._risk_at(margins, table.weights)
    if diverged(job, x, best):
        raise unbounded(job)
    keep = 2 * min(int(np.sum(np.abs(margins - job.kink) < width)), _BAND + 2 * job.size) + 30
    if best - job.bound <= job.tol / 2 and (warm or keep * np.count_nonzero(x) > _CHEAP):
        return x
    with job.timing("clarabel"):
        return _finish(job, table, x, best, g, keep)


def _finish(job: Job, table: Table, x: Floats, best: float, g: Floats, keep: int) -> Floats:
    """Solve small problems, adding rows and kernels until the gap closes."""
    others: list[Floats] = []
    columns: Ints | None = None
    if job.quadratic is not None:
        columns = working_kernels(x, reduced_costs(job, x, g), np.inf)
    for attempt in range(MOST_POINTS):
        if job.stop:
            break
        if attempt == 1:
            table = table.distinct()
        margins = table.margins(x)
        radius = radius_for(margins, job.kink, keep)
        small = condense(table, job.kink, [x, *others], radius, margins, capacity=keep + 1)
        job.iterations += 1
        try:
            y, pulled, _ = solve_table(job, small, columns)
        except UnboundedError:  # perhaps only because rows were merged
            if keep >= len(table):
                raise
            keep *= 8
            continue
        value = job.value_on(table, y)
        complete = value - job.value_on(small, y) <= job.tol / 100
        if columns is not None and pulled is not None:
            grown = np.union1d(columns, working_kernels(y, reduced_costs(job, y, pulled), 0))
            complete &= len(grown) == len(columns)
            columns = grown
        # Only steps in NumPy give exact zeros, so otherwise Clarabel's point wins a tie.
        if value < best + (job.tol / 100 if job.quadratic is None else 0):
            x, y, best = y, x, value
        if complete or best - job.bound <= job.tol / 2:
            break
        others.append(y)
        keep = min(2 * keep, _MOST_ROWS)
    return x
